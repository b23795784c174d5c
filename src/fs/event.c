// The portable part of uv_fs_event_t: argument checks, handle state and callback invocation. `path`
// and `watcher` are non-NULL exactly while the handle is active. Loop thread only.
#include "os/fs_event.h"

#include "base/memory.h"
#include "core/callback.h"
#include "core/handle.h"
#include "os/thread.h"
#include "system/string_result.h"

void gy_fs_event_on_change(uv_fs_event_t* handle, const char* name, int events) {
  INVOKE_CALLBACK(handle->loop, handle->callback, handle, name, events, 0);
}

// The status is 0 because the watch continues, and Node.js closes a watcher that reports an error.
void gy_fs_event_on_loss(uv_fs_event_t* handle) {
  INVOKE_CALLBACK(handle->loop, handle->callback, handle, NULL, UV_RENAME | UV_CHANGE, 0);
}

void gy_fs_event_on_error(uv_fs_event_t* handle, const char* name, int error) {
  INVOKE_CALLBACK(handle->loop, handle->callback, handle, name, 0, error);
}

void gy_fs_event_defer_error(uv_fs_event_t* handle, int error) {
  handle->deferred_error = error;
  gy_handle_defer(AS_HANDLE(handle));
}

static void report_deferred_error(uv_handle_t* base) {
  uv_fs_event_t* handle = (uv_fs_event_t*)base;
  int error = handle->deferred_error;
  handle->deferred_error = 0;
  if (error < 0)
    gy_fs_event_on_error(handle, NULL, error);
}

static void close_fs_event(uv_handle_t* handle) {
  uv_fs_event_stop((uv_fs_event_t*)handle);
}

static const gy_handle_ops_t fs_event_ops = {.close = close_fs_event,
                                             .run_deferred = report_deferred_error};

int uv_fs_event_init(uv_loop_t* loop, uv_fs_event_t* handle) {
  gy_handle_init(loop, AS_HANDLE(handle), UV_FS_EVENT, &fs_event_ops);
  handle->path = NULL;
  handle->callback = NULL;
  handle->watcher = NULL;
  handle->deferred_error = 0;
  return 0;
}

static void free_path(uv_fs_event_t* handle) {
  gy_free(handle->path);
  handle->path = NULL;
}

int uv_fs_event_start(uv_fs_event_t* handle, uv_fs_event_cb callback, const char* path,
                      unsigned int flags) {
  if (callback == NULL || path == NULL || (handle->flags & (HANDLE_ACTIVE | HANDLE_CLOSING)))
    return UV_EINVAL;
  handle->path = gy_strdup(path);
  if (handle->path == NULL)
    return UV_ENOMEM;
  int error = 0;
  WITHOUT_CANCELLATION(error = gy_os_fs_event_start(handle, (flags & UV_FS_EVENT_RECURSIVE) != 0));
  if (error < 0) {
    free_path(handle);
    return error;
  }
  handle->callback = callback;
  gy_handle_activate(AS_HANDLE(handle));
  return 0;
}

int uv_fs_event_stop(uv_fs_event_t* handle) {
  if (!(handle->flags & HANDLE_ACTIVE))
    return 0;
  gy_os_fs_event_stop(handle);
  free_path(handle);
  handle->deferred_error = 0;
  gy_handle_deactivate(AS_HANDLE(handle));
  return 0;
}

int uv_fs_event_getpath(uv_fs_event_t* handle, char* buffer, size_t* size) {
  return gy_return_watched_path(handle->path, buffer, size);
}
