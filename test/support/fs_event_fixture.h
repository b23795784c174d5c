// Fixture for uv_fs_event_t tests: modifies files, and records the events that are reported.
#ifndef TEST_SUPPORT_FS_EVENT_FIXTURE_H
#define TEST_SUPPORT_FS_EVENT_FIXTURE_H

#include "support/harness.h"

// Appends one byte to the file at `path`, creating the file if it does not exist.
void append_byte(const char* path);

// Creates an empty file, which generates exactly one event.
void create_empty_file(const char* path);

// Creates each entry of the space-separated list `paths`: a directory if the entry ends in "/", and
// otherwise an empty file.
void create_tree(const char* paths);

// Records "NAME:R" for UV_RENAME, "NAME:C" for UV_CHANGE, "NAME:RC" for both, or "NAME:ERROR". A
// NULL `name` is recorded as "?". `handle->data`, unless NULL, is a string that prefixes the
// record.
void record_fs_event(uv_fs_event_t* handle, const char* name, int events, int status);

// Initializes `handle` and starts it with record_fs_event as its callback.
void watch_path(uv_fs_event_t* handle, const char* path, unsigned flags);

// Runs the loop and returns the space-separated records since the previous call. Does not block,
// because the kernel queues an event before the modifying system call returns.
const char* drain_fs_events(void);
#define assert_fs_events(expected) assert_string_equal(drain_fs_events(), expected)

// Returns the number of inotify watches in this process.
int count_kernel_watches(void);

// Returns the descriptor of the only inotify instance that has a watch.
int find_inotify_descriptor(void);

// Overflows the inotify queue by writing to the files "0" and "1" in the working directory, which
// must be watched. Their events are not recorded. Skips the test if max_queued_events is too large.
void overflow_event_queue(void);

#endif
