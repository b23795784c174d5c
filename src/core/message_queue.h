// The queue through which other threads and signal handlers reach a loop.
//
// A message to a loop that is awake costs one atomic operation. Only the first sender to find the
// loop asleep makes a system call. Everything but posting belongs to the loop's thread.
#ifndef GY_CORE_MESSAGE_QUEUE_H
#define GY_CORE_MESSAGE_QUEUE_H

#include "base/mpsc_queue.h"
#include "core/posted_tasks.h"

struct gy_core_s;

typedef struct gy_message_type_s {
  // Called in the loop's poll phase.
  void (*deliver)(gy_message_t* message);
} gy_message_type_t;

typedef struct {
  gy_link_t drained;     // Taken from `posted`, for the next poll phase.
  gy_link_t delivering;  // The remainder of the current poll phase's messages.
  bool is_parked;
  uint32_t started_wakeup_count;  // Senders that have found the loop asleep.
  gy_posted_tasks_t tasks;

  char padding_before[CACHE_LINE_PADDING];
  gy_mpsc_queue_t posted;          // Parked while the loop sleeps.
  uint32_t finished_wakeup_count;  // Atomic: those of the senders that are done with the loop.
  uint32_t pending_wakeup_count;   // Atomic: wake-ups that one worker makes for all workers.
  char padding_after[CACHE_LINE_PADDING];
} gy_message_queue_t;

void gy_message_queue_init(gy_message_queue_t* queue);

// Waits for senders that are still waking the loop.
void gy_message_queue_close(gy_message_queue_t* queue);

// In the child of a fork: stops waiting for senders, which exist only in the parent.
void gy_message_queue_after_fork(gy_message_queue_t* queue);

// Wakes the loop of `core`, for a sender whose push found it parked. Its last access to the loop.
void gy_message_queue_wake(struct gy_core_s* core);

// Makes the loop of `core` deliver `message`. Any thread, and signal handlers.
void gy_message_post(struct gy_core_s* core, gy_message_t* message);

// As gy_message_post, but combines the wake-ups of concurrent callers. Only for a thread that
// cannot be cancelled, such as a worker.
void gy_message_post_completion(struct gy_core_s* core, gy_message_t* message);

// Makes the next sender wake the poller. Returns false if there is a message or a posted task.
bool gy_message_queue_park(gy_message_queue_t* queue);

// Undoes gy_message_queue_park, if that succeeded.
void gy_message_queue_unpark(gy_message_queue_t* queue);

// Moves new messages to `drained`, where list_remove can withdraw them. Tasks are drained second,
// so that none is missed whose sender went on to post one of those messages.
static inline void gy_message_queue_drain(gy_message_queue_t* queue) {
  mpsc_drain(&queue->posted, &queue->drained);
  if (UNLIKELY(gy_posted_tasks_has_items(&queue->tasks)))
    gy_posted_tasks_drain(&queue->tasks);
}

static inline bool gy_message_queue_has_items(gy_message_queue_t* queue) {
  return !list_is_empty(&queue->drained) || mpsc_has_items(&queue->posted) ||
         gy_posted_tasks_has_items(&queue->tasks);
}

#endif
