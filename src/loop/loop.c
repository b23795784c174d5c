// Initializing, configuring, forking and closing loops. Loop thread only.
#include "os/loop.h"

#include <stdarg.h>
#include <string.h>

#include "base/memory.h"
#include "core/handle.h"
#include "core/registry.h"
#include "diagnostics/environment_options.h"
#include "loop/run.h"
#include "pool/job.h"

static uv_loop_t default_loop;

// Preserves `data`, and `posted_tasks`, which senders may read while the loop is closed.
static void clear_loop(uv_loop_t* loop) {
  size_t start = offsetof(uv_loop_t, active_handles);
  memset((char*)loop + start, 0, offsetof(uv_loop_t, posted_tasks) - start);
  memset(loop->reserved_5, 0, sizeof loop->reserved_5);
}

int uv_loop_init(uv_loop_t* loop) {
  gy_core_t* core = gy_malloc(sizeof *core);
  if (core == NULL)
    return UV_ENOMEM;
  memset(core, 0, offsetof(gy_core_t, timers));
  int error = gy_register_loop(core);
  if (error == 0 && (error = gy_os_loop_init(core)) < 0)
    gy_unregister_loop(core);
  if (error < 0) {
    gy_free(core);
    return error;
  }

  clear_loop(loop);
  loop->core = core;
  core->loop = loop;
  list_init(&core->handles);
  list_init(&core->deferred);
  list_init(&core->closing);
  list_init(&core->deferred_batch);
  list_init(&core->closing_batch);
  list_init(&core->immediate_batch);
  list_init(&core->paused_listeners);
  for (int phase = 0; phase < PHASE_COUNT; phase++)
    list_init(&core->phases[phase]);
  for (int kind = 0; kind < TASK_KIND_COUNT; kind++)
    list_init(&core->tasks.queues[kind]);
  list_init(&core->jobs.in_flight);
  gy_message_queue_init(&core->messages);
  gy_posted_tasks_open(&core->messages.tasks, loop);
  gy_loop_set_time(core, uv_hrtime());
  gy_wheel_init(&core->timers, core->now_ns);
  uv_timer_init(loop, &core->accept_retry_timer);
  gy_handle_mark_internal(AS_HANDLE(&core->accept_retry_timer));
  gy_apply_environment_options(loop);
  return 0;
}

int uv_loop_close(uv_loop_t* loop) {
  gy_core_t* core = loop->core;
  if (core == NULL)
    return 0;
  gy_end_abandoned_run(core);
  if (loop->active_reqs.count > 0 || core->delayed_close_count > 0 ||
      !list_is_empty(&core->handles) || !list_is_empty(&core->closing) ||
      !list_is_empty(&core->closing_batch))
    return UV_EBUSY;
  // This test is the last, because from its success on gyre_loop_post_task fails.
  if (!gy_posted_tasks_close(&core->messages.tasks))
    return UV_EBUSY;

  ATOMIC_STORE_RELAXED(&core->embedder.is_waiting, false);
  for (int i = 0; i < EXTENSION_COUNT; i++)
    gy_replace_extension(core, i, NULL);
  gy_message_queue_close(&core->messages);
  gy_os_loop_close(core);
  loop->core = NULL;
  gy_unregister_loop(core);
  gy_free(core);
  return 0;
}

uv_loop_t* uv_default_loop(void) {
  if (default_loop.core == NULL && uv_loop_init(&default_loop) < 0)
    return NULL;
  return &default_loop;
}

uv_loop_t* uv_loop_new(void) {
  uv_loop_t* loop = gy_calloc(1, sizeof *loop);
  if (loop != NULL && uv_loop_init(loop) < 0) {
    gy_free(loop);
    return NULL;
  }
  return loop;
}

void uv_loop_delete(uv_loop_t* loop) {
  if (uv_loop_close(loop) == 0 && loop != &default_loop)
    gy_free(loop);
}

int uv_loop_configure(uv_loop_t* loop, uv_loop_option option, ...) {
  switch (option) {
    case UV_LOOP_BLOCK_SIGNAL: {
      va_list arguments;
      va_start(arguments, option);
      int signal = va_arg(arguments, int);
      va_end(arguments);
      return gy_os_loop_block_signal(loop->core, signal);
    }
    case UV_METRICS_IDLE_TIME:
      loop->core->metrics.counts_idle_time = true;
      return 0;
    case UV_LOOP_USE_IO_URING_SQPOLL:
      return 0;
  }
  return UV_ENOSYS;
}

static int run_fork_hooks(gy_core_t* core) {
  for (int i = EXTENSION_COUNT - 1; i >= 0; i--) {
    gy_extension_t* extension = core->extensions[i];
    int error =
        extension != NULL && extension->after_fork != NULL ? extension->after_fork(extension) : 0;
    if (error < 0)
      return error;
  }
  LIST_FOR_EACH (link, &core->handles) {
    uv_handle_t* handle = CONTAINER_OF(link, uv_handle_t, loop_link);
    if (handle->ops->after_fork == NULL || gy_handle_is_closing(handle))
      continue;
    int error = handle->ops->after_fork(handle);
    if (error < 0)
      return error;
  }
  return 0;
}

int uv_loop_fork(uv_loop_t* loop) {
  gy_core_t* core = loop->core;
  // The backend descriptor belongs to the parent, so an embedder must call uv_backend_fd again.
  core->embedder.is_present = false;
  ATOMIC_STORE_RELAXED(&core->embedder.is_waiting, false);
  gy_message_queue_after_fork(&core->messages);
  gy_job_cancel_inherited(core);
  int error = gy_os_loop_after_fork(core);
  return error < 0 ? error : run_fork_hooks(core);
}

void uv_walk(uv_loop_t* loop, uv_walk_cb callback, void* argument) {
  gy_link_t unvisited;
  list_take_all(&unvisited, &loop->core->handles);
  for (gy_link_t* link; (link = list_pop(&unvisited)) != NULL;) {
    list_append(&loop->core->handles, link);
    callback(CONTAINER_OF(link, uv_handle_t, loop_link), argument);
  }
}

size_t uv_loop_size(void) {
  return sizeof(uv_loop_t);
}

void* uv_loop_get_data(const uv_loop_t* loop) {
  return loop->data;
}

void uv_loop_set_data(uv_loop_t* loop, void* data) {
  loop->data = data;
}
