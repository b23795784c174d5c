// The life cycle that all handle types share, from initialization to the close callback.
// Loop thread only.
#include "core/handle.h"

#include "core/callback.h"
#include "os/socket.h"

void gy_handle_init(uv_loop_t* loop, uv_handle_t* handle, uv_handle_type type,
                    const gy_handle_ops_t* ops) {
  handle->loop = loop;
  handle->type = type;
  handle->pending_operation_count = 0;
  handle->close_cb = NULL;
  handle->ops = ops;
  handle->extra = (gy_handle_extra_t){{NULL, NULL}};
  handle->flags = HANDLE_REFERENCED;
  list_init(&handle->node.deferred_link);
  list_append(&loop->core->handles, &handle->loop_link);
}

void gy_handle_undo_init(uv_handle_t* handle) {
  INVARIANT(!(handle->flags & HANDLE_ACTIVE));
  list_remove(&handle->loop_link);
}

void gy_handle_mark_internal(uv_handle_t* handle) {
  uv_unref(handle);
  list_remove(&handle->loop_link);
}

void gy_handle_defer(uv_handle_t* handle) {
  if (list_is_linked(&handle->node.deferred_link) || gy_handle_is_closing(handle))
    return;
  list_append(&handle->loop->core->deferred, &handle->node.deferred_link);
  gy_loop_notify_embedder(handle->loop->core);
}

void gy_run_deferred(gy_core_t* core) {
  gy_enter_phase(core, GYRE_PHASE_PENDING);
  list_append_all(&core->deferred_batch, &core->deferred);
  for (gy_link_t* link; (link = list_pop(&core->deferred_batch)) != NULL;) {
    uv_handle_t* handle = CONTAINER_OF(link, uv_handle_t, node.deferred_link);
    handle->ops->run_deferred(handle);
  }
}

void gy_handle_begin_operation(uv_handle_t* handle) {
  if (handle->pending_operation_count++ == 0 && gy_handle_is_closing(handle)) {
    list_remove(&handle->node.closing_link);
    handle->loop->core->delayed_close_count++;
  }
}

void gy_handle_end_operation(uv_handle_t* handle) {
  INVARIANT(handle->pending_operation_count > 0);
  if (--handle->pending_operation_count > 0 || !gy_handle_is_closing(handle))
    return;
  gy_core_t* core = handle->loop->core;
  core->delayed_close_count--;
  list_prepend(&core->closing, &handle->node.closing_link);
  gy_loop_notify_embedder(core);
}

static void begin_close(uv_handle_t* handle) {
  handle->flags |= HANDLE_CLOSING;
  list_remove(&handle->node.deferred_link);
  if (handle->ops->close != NULL)
    handle->ops->close(handle);
  gy_handle_deactivate(handle);
}

void uv_close(uv_handle_t* handle, uv_close_cb callback) {
  if (gy_handle_is_closing(handle))
    return;
  // This operation keeps the count above 0 while `ops->close` begins and ends others.
  gy_handle_begin_operation(handle);
  handle->loop->core->delayed_close_count++;
  handle->close_cb = callback;
  begin_close(handle);
  gy_handle_end_operation(handle);
}

void gy_handle_close_internal(uv_handle_t* handle) {
  INVARIANT(handle->pending_operation_count == 0 && !gy_handle_is_closing(handle));
  begin_close(handle);
}

void gy_run_closing(gy_core_t* core) {
  gy_enter_phase(core, GYRE_PHASE_CLOSE);
  list_append_all(&core->closing_batch, &core->closing);
  while (!list_is_empty(&core->closing_batch)) {
    // It stays in the batch during its requests' callbacks, so that a nested uv_run can finish it.
    uv_handle_t* handle = CONTAINER_OF(core->closing_batch.next, uv_handle_t, node.closing_link);
    if (handle->ops->finish_close != NULL && handle->ops->finish_close(handle))
      continue;
    list_remove(&handle->node.closing_link);
    handle->flags &= ~(unsigned)HANDLE_REFERENCED;
    list_remove(&handle->loop_link);
    if (gy_has_labels(core))
      gy_end_label(core, handle);
    if (handle->close_cb != NULL)
      INVOKE_CALLBACK(handle->loop, handle->close_cb, handle);
  }
}

void uv_ref(uv_handle_t* handle) {
  if (handle->flags & HANDLE_REFERENCED)
    return;
  handle->flags |= HANDLE_REFERENCED;
  if (handle->flags & HANDLE_ACTIVE) {
    handle->loop->active_handles++;
    gy_loop_notify_embedder(handle->loop->core);
  }
}

void uv_unref(uv_handle_t* handle) {
  if (!(handle->flags & HANDLE_REFERENCED))
    return;
  handle->flags &= ~(unsigned)HANDLE_REFERENCED;
  if (handle->flags & HANDLE_ACTIVE) {
    handle->loop->active_handles--;
    gy_loop_notify_embedder(handle->loop->core);
  }
}

int uv_has_ref(const uv_handle_t* handle) {
  return (handle->flags & HANDLE_REFERENCED) != 0;
}

int uv_is_active(const uv_handle_t* handle) {
  return (handle->flags & HANDLE_ACTIVE) != 0;
}

int uv_is_closing(const uv_handle_t* handle) {
  return gy_handle_is_closing(handle);
}

int uv_fileno(const uv_handle_t* handle, uv_os_fd_t* fd) {
  if (handle->ops == NULL || handle->ops->get_io == NULL || fd == NULL)
    return UV_EINVAL;
  if (gy_handle_is_closing(handle))
    return UV_EBADF;
  return gy_os_get_fileno(handle->ops->get_io((uv_handle_t*)handle), fd);
}

static int access_buffer_size(uv_handle_t* handle, gy_socket_buffer_t buffer, int* size) {
  if (handle == NULL || size == NULL || *size < 0)
    return UV_EINVAL;
  if (handle->type != UV_TCP && handle->type != UV_UDP && handle->type != UV_NAMED_PIPE)
    return UV_ENOTSUP;
  return gy_os_socket_get_or_set_buffer_size(handle->ops->get_io(handle), buffer, size);
}

int uv_send_buffer_size(uv_handle_t* handle, int* size) {
  return access_buffer_size(handle, SOCKET_SEND_BUFFER, size);
}

int uv_recv_buffer_size(uv_handle_t* handle, int* size) {
  return access_buffer_size(handle, SOCKET_RECEIVE_BUFFER, size);
}

uv_handle_type uv_handle_get_type(const uv_handle_t* handle) {
  return handle->type;
}

uv_loop_t* uv_handle_get_loop(const uv_handle_t* handle) {
  return handle->loop;
}

void* uv_handle_get_data(const uv_handle_t* handle) {
  return handle->data;
}

void uv_handle_set_data(uv_handle_t* handle, void* data) {
  handle->data = data;
}
