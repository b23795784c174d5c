// A loop's state on POSIX systems. Loop thread only.
#ifndef GY_UNIX_CORE_LOOP_H
#define GY_UNIX_CORE_LOOP_H

#include "core/state.h"
#include "unix/core/poller.h"

typedef struct gy_os_loop_s {
  gy_poller_t* poller;
  bool should_block_sigprof;

  // Indexed by descriptor: the watcher that has an interest in it, or is still registered for it.
  gy_io_t** watchers;
  size_t watcher_capacity;
  size_t registered_count;
  uint32_t last_generation;

  gy_link_t changed_watchers;  // Watchers whose interest has not been submitted to the poller.
  // Watchers whose registration failed. They are dispatched with the current batch.
  gy_link_t failed_watchers;
  // The batch of a simulated loop. Each watcher has its events in `registration_error`. A change of
  // interest removes it, and the next poll reports it again.
  gy_link_t ready_watchers;

  // If set, an event without a matching watcher may be for a descriptor that was just removed.
  bool has_removal_since_poll;
} gy_os_loop_t;

// Submits the pending interest changes to the poller. Returns the number that failed.
unsigned gy_io_flush_changes(gy_os_loop_t* os);

// Makes the next gy_io_flush_changes register every watcher again, after the poller was replaced or
// reset.
void gy_io_invalidate_registrations(gy_os_loop_t* os);

// Called in a forked child. Sets IO_BORROWED on the watchers that have IO_NOT_INHERITED, so that
// their descriptor numbers, which may be reused, are not closed.
void gy_io_disown_uninherited(gy_os_loop_t* os);

// Records a registration error that the poller reported asynchronously, in a batch of events.
void gy_io_fail_registration(gy_os_loop_t* os, gy_io_t* io, int error);

// Calls `on_event` for each watcher in `failed_watchers`. After UV_EPERM the descriptor is reported
// as ready, and after any other error the watcher receives that error.
void gy_io_dispatch_failures(gy_os_loop_t* os);

#endif
