// Implements os/poll.h on POSIX systems. Loop thread only.
#include "os/poll.h"

#include "unix/core/io.h"
#include "unix/core/loop.h"
#include "unix/system/descriptor.h"

static void on_poll_event(gy_io_t* io, int events) {
  uv_poll_t* poll = CONTAINER_OF(io, uv_poll_t, io_watcher);
  // Files under /sys signal a change with POLLERR and POLLPRI together, which is not an error.
  if (events > 0 && (events & IO_ERROR) && !(events & IO_URGENT))
    events = UV_EBADF;
  // A hang-up is reported by every poll, so it is delivered as the events that the program
  // requested.
  else if (events > 0 && (events & IO_HANGUP))
    events = io->interest;
  gy_poll_on_event(poll, events < 0 ? events : events & io->interest);
}

int gy_os_poll_init(uv_loop_t* loop, uv_poll_t* poll, uv_os_sock_t socket) {
  if (gy_io_is_watched(loop, socket))
    return UV_EEXIST;
  // A stopped watcher may still be registered for `socket`, and gy_poller_check_pollable would
  // remove that registration without updating the watcher.
  gy_os_loop_t* os = loop->core->os;
  if ((size_t)socket < os->watcher_capacity && os->watchers[socket] != NULL)
    gy_io_unregister(loop, os->watchers[socket]);
  int error = gy_poller_check_pollable(os->poller, socket);
  if (error < 0)
    return error;
  gy_io_init(&poll->io_watcher, on_poll_event);
  error = gy_io_open(loop, &poll->io_watcher, socket);
  // A kqueue descriptor has no blocking mode to set, but can be polled.
  return error == UV_ENOTTY ? gy_io_attach(loop, &poll->io_watcher, socket) : error;
}

int gy_os_poll_set_interest(uv_poll_t* poll, int events) {
  if (events == 0)
    gy_io_unregister(poll->loop, &poll->io_watcher);
  else if (poll->io_watcher.interest == 0 && gy_io_is_watched(poll->loop, poll->io_watcher.fd))
    return UV_EEXIST;
  else
    gy_io_set_interest(poll->loop, &poll->io_watcher, events);
  return 0;
}
