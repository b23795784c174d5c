// Platform interface for file change notifications. Loop thread only.
#ifndef GY_OS_FS_EVENT_H
#define GY_OS_FS_EVENT_H

#include <stdbool.h>

#include "uv.h"

// Starts watching `handle->path`, and stores the backend's state in `handle->watcher`. Runs no
// callback. After an error, gy_os_fs_event_stop must not be called.
int gy_os_fs_event_start(uv_fs_event_t* handle, bool is_recursive);

// Stops the watch, after which no event is reported. May be called from any callback.
void gy_os_fs_event_stop(uv_fs_event_t* handle);

// Portable functions that a backend calls. The first three run the user's callback synchronously,
// so they are for the poll phase. The callback may stop, restart or close any handle.

// Reports `events`, a mask of UV_RENAME and UV_CHANGE, for the entry `name`.
void gy_fs_event_on_change(uv_fs_event_t* handle, const char* name, int events);

// Reports that events were lost, as a callback with a NULL name.
void gy_fs_event_on_loss(uv_fs_event_t* handle);

// Reports that `name`, which may be NULL, is not being watched because of `error`.
void gy_fs_event_on_error(uv_fs_event_t* handle, const char* name, int error);

// Schedules a callback with `error`, for a caller that must not run callbacks.
void gy_fs_event_defer_error(uv_fs_event_t* handle, int error);

#endif
