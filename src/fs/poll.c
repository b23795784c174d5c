// uv_fs_poll_t: alternates a uv_fs_stat on the thread pool with an internal interval timer. Loop
// thread only.
//
// Each uv_fs_poll_start allocates a context. If the handle is stopped while a stat is in progress,
// the context stays allocated, and the handle's close callback is delayed, until that stat
// completes.
#include <string.h>

#include "base/memory.h"
#include "core/callback.h"
#include "core/handle.h"
#include "fs/fs.h"
#include "pool/job.h"
#include "system/string_result.h"

typedef struct gy_fs_poll_context_s {
  uv_fs_poll_t* handle;  // The handle points back to this context until uv_fs_poll_stop.
  uv_fs_poll_cb callback;
  uint64_t interval_ms;
  uint64_t stat_start_ms;
  bool has_result;
  int last_status;
  uv_stat_t last_stat;
  uv_timer_t interval_timer;  // Active exactly while no stat is in progress.
  uv_fs_t request;
  char path[];
} poll_context_t;

static void on_interval_timer(uv_timer_t* timer);

static void free_context(poll_context_t* context) {
  gy_handle_close_internal(AS_HANDLE(&context->interval_timer));
  gy_free(context);
}

static bool is_same_time(uv_timespec_t a, uv_timespec_t b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

// st_atim is ignored, because a read is not a modification.
static bool is_unchanged(const uv_stat_t* a, const uv_stat_t* b) {
  bool is_same_file = a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_gen == b->st_gen &&
                      is_same_time(a->st_birthtim, b->st_birthtim);
  bool has_same_contents = a->st_size == b->st_size && is_same_time(a->st_mtim, b->st_mtim);
  bool has_same_attributes = a->st_mode == b->st_mode && a->st_uid == b->st_uid &&
                             a->st_gid == b->st_gid && a->st_flags == b->st_flags &&
                             is_same_time(a->st_ctim, b->st_ctim);
  return is_same_file && has_same_contents && has_same_attributes;
}

// Handles the `status` of a stat and schedules the next one. The callback runs last, because it may
// free `context`.
static void process_result(poll_context_t* context, int status) {
  uv_stat_t previous = context->last_stat;
  uv_stat_t current = {0};
  bool has_changed = status != context->last_status;
  if (status == 0) {
    current = context->last_stat = context->request.statbuf;
    has_changed |= context->has_result && !is_unchanged(&previous, &current);
  }
  context->has_result = true;
  context->last_status = status;

  // The next stat starts at a multiple of `interval_ms` after the previous start, so a slow stat
  // neither shifts the schedule nor causes a burst.
  uint64_t elapsed_ms = uv_now(context->handle->loop) - context->stat_start_ms;
  uv_timer_start(&context->interval_timer, on_interval_timer,
                 context->interval_ms - elapsed_ms % context->interval_ms, 0);
  if (has_changed)
    INVOKE_CALLBACK(context->handle->loop, context->callback, context->handle, status, &previous,
                    &current);
}

static void on_stat(uv_fs_t* request) {
  poll_context_t* context = CONTAINER_OF(request, poll_context_t, request);
  int status = (int)request->result;
  uv_fs_req_cleanup(request);
  gy_handle_end_operation(AS_HANDLE(context->handle));
  if (context->handle->context != context)
    free_context(context);
  else if (status == UV_ECANCELED)
    // A fork cancelled the stat, which says nothing about the file, so it is repeated.
    on_interval_timer(&context->interval_timer);
  else
    process_result(context, status);
}

static int start_stat(poll_context_t* context) {
  uv_loop_t* loop = context->handle->loop;
  context->stat_start_ms = uv_now(loop);
  int error = uv_fs_stat(loop, &context->request, context->path, on_stat);
  if (error < 0)
    uv_fs_req_cleanup(&context->request);
  else
    gy_handle_begin_operation(AS_HANDLE(context->handle));
  return error;
}

static void on_interval_timer(uv_timer_t* timer) {
  poll_context_t* context = CONTAINER_OF(timer, poll_context_t, interval_timer);
  int error = start_stat(context);
  if (error < 0)
    process_result(context, error);
}

static void close_fs_poll(uv_handle_t* handle) {
  uv_fs_poll_stop((uv_fs_poll_t*)handle);
}

static const gy_handle_ops_t fs_poll_ops = {.close = close_fs_poll};

int uv_fs_poll_init(uv_loop_t* loop, uv_fs_poll_t* handle) {
  gy_handle_init(loop, AS_HANDLE(handle), UV_FS_POLL, &fs_poll_ops);
  handle->context = NULL;
  return 0;
}

int uv_fs_poll_start(uv_fs_poll_t* handle, uv_fs_poll_cb callback, const char* path,
                     unsigned int interval_ms) {
  if (callback == NULL || path == NULL || gy_handle_is_closing(AS_HANDLE(handle)))
    return UV_EINVAL;
  if (handle->context != NULL)
    return 0;
  size_t path_size = strlen(path) + 1;
  poll_context_t* context = gy_calloc(1, sizeof *context + path_size);
  if (context == NULL)
    return UV_ENOMEM;
  context->handle = handle;
  context->callback = callback;
  context->interval_ms = interval_ms > 0 ? interval_ms : 1;
  memcpy(context->path, path, path_size);
  uv_timer_init(handle->loop, &context->interval_timer);
  gy_handle_mark_internal(AS_HANDLE(&context->interval_timer));

  int error = start_stat(context);
  if (error < 0) {
    free_context(context);
    return error;
  }
  handle->context = context;
  gy_handle_activate(AS_HANDLE(handle));
  return 0;
}

int uv_fs_poll_stop(uv_fs_poll_t* handle) {
  poll_context_t* context = handle->context;
  if (context == NULL)
    return 0;
  handle->context = NULL;
  gy_handle_deactivate(AS_HANDLE(handle));
  if (uv_is_active(AS_HANDLE(&context->interval_timer)))
    free_context(context);
  else
    gy_job_cancel((uv_req_t*)&context->request);
  return 0;
}

uv_fs_poll_cb gy_fs_poll_get_callback(const uv_fs_poll_t* handle) {
  return handle->context->callback;
}

int uv_fs_poll_getpath(uv_fs_poll_t* handle, char* buffer, size_t* size) {
  return gy_return_watched_path(handle->context != NULL ? handle->context->path : NULL, buffer,
                                size);
}
