// Idle, prepare and check handles, which differ only in when they run. Loop thread only.
#include "core/phase.h"

#include "core/callback.h"
#include "core/handle.h"

// The three types have one layout.
typedef uv_idle_t phase_handle_t;

static int stop_phase_handle(phase_handle_t* handle) {
  list_remove(&handle->entry.link);
  gy_handle_deactivate(AS_HANDLE(handle));
  gy_loop_notify_embedder(handle->loop->core);
  return 0;
}

static void close_phase_handle(uv_handle_t* handle) {
  stop_phase_handle((phase_handle_t*)handle);
}

static const gy_handle_ops_t phase_ops = {.close = close_phase_handle};

static int init_phase_handle(uv_loop_t* loop, phase_handle_t* handle, uv_handle_type type) {
  gy_handle_init(loop, AS_HANDLE(handle), type, &phase_ops);
  list_init(&handle->entry.link);
  return 0;
}

static int start_phase_handle(phase_handle_t* handle, int phase, gy_phase_entry_t entry) {
  if (handle->flags & HANDLE_ACTIVE)
    return 0;
  if (entry.callback.idle == NULL || gy_handle_is_closing(AS_HANDLE(handle)))
    return UV_EINVAL;
  handle->entry.callback = entry.callback;
  list_prepend(&handle->loop->core->phases[phase], &handle->entry.link);
  gy_handle_activate(AS_HANDLE(handle));
  return 0;
}

void gy_run_phase_handles(gy_core_t* core, int phase) {
  gy_link_t batch;
  list_take_all(&batch, &core->phases[phase]);
  for (gy_link_t* link; (link = list_pop(&batch)) != NULL;) {
    list_append(&core->phases[phase], link);
    phase_handle_t* handle = CONTAINER_OF(link, phase_handle_t, entry.link);
    if (phase == PHASE_IDLE)
      INVOKE_CALLBACK(handle->loop, handle->entry.callback.idle, handle);
    else if (phase == PHASE_PREPARE)
      INVOKE_CALLBACK(handle->loop, handle->entry.callback.prepare, (uv_prepare_t*)handle);
    else
      INVOKE_CALLBACK(handle->loop, handle->entry.callback.check, (uv_check_t*)handle);
  }
}

int uv_idle_init(uv_loop_t* loop, uv_idle_t* idle) {
  return init_phase_handle(loop, idle, UV_IDLE);
}

int uv_idle_start(uv_idle_t* idle, uv_idle_cb callback) {
  return start_phase_handle(idle, PHASE_IDLE, (gy_phase_entry_t){.callback.idle = callback});
}

int uv_idle_stop(uv_idle_t* idle) {
  return stop_phase_handle(idle);
}

int uv_prepare_init(uv_loop_t* loop, uv_prepare_t* prepare) {
  return init_phase_handle(loop, (phase_handle_t*)prepare, UV_PREPARE);
}

int uv_prepare_start(uv_prepare_t* prepare, uv_prepare_cb callback) {
  return start_phase_handle((phase_handle_t*)prepare, PHASE_PREPARE,
                            (gy_phase_entry_t){.callback.prepare = callback});
}

int uv_prepare_stop(uv_prepare_t* prepare) {
  return stop_phase_handle((phase_handle_t*)prepare);
}

int uv_check_init(uv_loop_t* loop, uv_check_t* check) {
  return init_phase_handle(loop, (phase_handle_t*)check, UV_CHECK);
}

int uv_check_start(uv_check_t* check, uv_check_cb callback) {
  return start_phase_handle((phase_handle_t*)check, PHASE_CHECK,
                            (gy_phase_entry_t){.callback.check = callback});
}

int uv_check_stop(uv_check_t* check) {
  return stop_phase_handle((phase_handle_t*)check);
}
