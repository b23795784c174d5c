// Accepts connections on sockets and pipes. Loop thread only.
//
// An acceptor is either pending or in the `completed` list. It restarts only after its connection
// has been accepted, so if the program does not accept, further connections stay in the kernel's
// backlog.
#include "win/stream/listener.h"

#include "base/memory.h"
#include "os/socket.h"
#include "stream/stream.h"
#include "win/system/error.h"

typedef struct gy_listener_s {
  gy_link_t acceptors;
  gy_link_t completed;  // Oldest first.
} gy_listener_t;

static void discard_connection(gy_acceptor_t* acceptor) {
  if (acceptor->connection != INVALID_HANDLE_VALUE)
    gy_os_socket_close_unowned((uv_os_sock_t)acceptor->connection);
  acceptor->connection = INVALID_HANDLE_VALUE;
}

static void on_accept_completed(gy_operation_t* operation) {
  gy_acceptor_t* acceptor = CONTAINER_OF(operation, gy_acceptor_t, operation);
  uv_stream_t* stream = AS_STREAM(operation->owner);
  if (stream->io_watcher.listener == NULL) {
    gy_free(acceptor);
    return;
  }
  list_append(&stream->io_watcher.listener->completed, &acceptor->completed_link);
  if (stream->io_watcher.interest & UV_READABLE)
    gy_stream_on_readable(stream);
}

static bool add_acceptor(uv_stream_t* stream) {
  gy_acceptor_t* acceptor = gy_malloc(sizeof *acceptor);
  if (acceptor == NULL)
    return false;
  gy_operation_init(&acceptor->operation, stream->loop, AS_HANDLE(stream), on_accept_completed);
  acceptor->is_initial_accept = list_is_empty(&stream->io_watcher.listener->acceptors);
  list_append(&stream->io_watcher.listener->acceptors, &acceptor->listener_link);
  stream->io_watcher.driver->start_accept(stream, acceptor);
  return true;
}

int gy_listener_start(uv_stream_t* stream, unsigned count) {
  if (stream->io_watcher.listener != NULL)
    return 0;
  gy_listener_t* listener = gy_malloc(sizeof *listener);
  if (listener == NULL)
    return UV_ENOMEM;
  list_init(&listener->acceptors);
  list_init(&listener->completed);
  stream->io_watcher.listener = listener;
  while (count > 0 && add_acceptor(stream))
    count--;
  if (!list_is_empty(&listener->acceptors))
    return 0;  // Fewer acceptors than requested only reduce throughput.
  gy_listener_close(stream);
  return UV_ENOMEM;
}

bool gy_listener_has_connection(const uv_stream_t* stream) {
  return stream->io_watcher.listener != NULL &&
         !list_is_empty(&stream->io_watcher.listener->completed);
}

void gy_listener_close(uv_stream_t* stream) {
  gy_listener_t* listener = stream->io_watcher.listener;
  if (listener == NULL)
    return;
  for (gy_link_t* link; (link = list_pop(&listener->acceptors)) != NULL;) {
    gy_acceptor_t* acceptor = CONTAINER_OF(link, gy_acceptor_t, listener_link);
    gy_operation_cancel(&acceptor->operation);
    if (acceptor->connection == stream->io_watcher.handle)
      // The handle of a pipe server is borrowed from this acceptor.
      stream->io_watcher.handle = INVALID_HANDLE_VALUE;
    discard_connection(acceptor);
    if (gy_operation_is_idle(&acceptor->operation))
      gy_free(acceptor);
  }
  gy_free(listener);
  stream->io_watcher.listener = NULL;
}

int gy_os_stream_listen(uv_stream_t* stream, int backlog) {
  const gy_driver_t* driver = stream->io_watcher.driver;
  return driver->listen != NULL ? driver->listen(stream, backlog) : UV_EINVAL;
}

int gy_os_stream_accept(uv_stream_t* stream, uv_os_sock_t* socket) {
  gy_link_t* link = list_pop(&stream->io_watcher.listener->completed);
  if (link == NULL)
    return UV_EAGAIN;
  gy_acceptor_t* acceptor = CONTAINER_OF(link, gy_acceptor_t, completed_link);
  const gy_driver_t* driver = stream->io_watcher.driver;
  HANDLE connection = acceptor->connection;
  int error = driver->finish_accept(stream, acceptor);
  // Restart immediately: a pipe name exists only as long as one of its instances does.
  driver->start_accept(stream, acceptor);
  *socket = (uv_os_sock_t)connection;
  if (error < 0 && connection != INVALID_HANDLE_VALUE)
    gy_os_socket_close_unowned(*socket);
  // These errors do not affect the listener: a client aborted, or the thread that started the
  // accept has exited.
  bool is_transient = error == UV_ECONNRESET || error == UV_ECONNABORTED || error == UV_ECANCELED;
  return is_transient ? UV_EAGAIN : error;
}
