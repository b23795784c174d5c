// uv_poll_t: readiness events of a descriptor that the program owns. Loop thread only.
#include "os/poll.h"

#include "core/callback.h"
#include "core/handle.h"

enum { KNOWN_EVENTS = UV_READABLE | UV_WRITABLE | UV_DISCONNECT | UV_PRIORITIZED };

static void close_poll(uv_handle_t* handle) {
  uv_poll_stop((uv_poll_t*)handle);
}

static gy_io_t* get_io(uv_handle_t* handle) {
  return &((uv_poll_t*)handle)->io_watcher;
}

static const gy_handle_ops_t poll_ops = {.close = close_poll, .get_io = get_io};

int uv_poll_init_socket(uv_loop_t* loop, uv_poll_t* poll, uv_os_sock_t socket) {
  int error = gy_os_poll_init(loop, poll, socket);
  if (error < 0)
    return error;
  gy_handle_init(loop, AS_HANDLE(poll), UV_POLL, &poll_ops);
  poll->poll_cb = NULL;
  poll->socket = socket;
  return 0;
}

int uv_poll_init(uv_loop_t* loop, uv_poll_t* poll, int fd) {
  return uv_poll_init_socket(loop, poll, (uv_os_sock_t)uv_get_osfhandle(fd));
}

int uv_poll_start(uv_poll_t* poll, int events, uv_poll_cb callback) {
  if ((events & ~KNOWN_EVENTS) || gy_handle_is_closing(AS_HANDLE(poll)))
    return UV_EINVAL;
  if (events == 0)
    return uv_poll_stop(poll);
  int error = callback == NULL ? UV_EINVAL : gy_os_poll_set_interest(poll, events);
  if (error < 0)
    return error;
  poll->poll_cb = callback;
  gy_handle_activate(AS_HANDLE(poll));
  return 0;
}

int uv_poll_stop(uv_poll_t* poll) {
  gy_os_poll_set_interest(poll, 0);
  gy_handle_deactivate(AS_HANDLE(poll));
  return 0;
}

void gy_poll_on_event(uv_poll_t* poll, int events) {
  if (events >= 0) {
    INVOKE_CALLBACK(poll->loop, poll->poll_cb, poll, 0, events);
    return;
  }
  uv_poll_stop(poll);
  INVOKE_CALLBACK(poll->loop, poll->poll_cb, poll, events, 0);
}
