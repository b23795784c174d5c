// The stream driver for sockets. Loop thread only.
//
// Data is transferred with non-blocking calls, so an idle connection pins no buffer, and a write
// that fits in the send buffer costs no completion packet. Overlapped calls are used only to wait.
#include "base/memory.h"
#include "stream/stream.h"
#include "win/stream/listener.h"
#include "win/stream/tcp.h"
#include "win/system/descriptor.h"
#include "win/system/error.h"
#include "win/system/socket.h"

enum { ACCEPTOR_COUNT = 16, MAX_BUFFERS_PER_SEND = 64 };

// If the send buffer has any free space, Windows accepts a whole send of any size. This limit
// preserves back-pressure.
enum { MAX_BYTES_PER_SEND = 1024 * 1024 };

static void start_read_wait(uv_stream_t* stream) {
  gy_io_t* io = &stream->io_watcher;
  WSABUF empty_buffer = {0};
  DWORD flags = 0;
  if (gy_operation_prepare_io(&io->read_operation, io)) {
    int result = WSARecv(gy_io_get_socket(io), &empty_buffer, 1, NULL, &flags,
                         &io->read_operation.overlapped, NULL);
    gy_operation_on_submit(&io->read_operation, result == 0);
  }
}

static ssize_t read_socket(uv_stream_t* stream, const uv_buf_t* buf) {
  int count =
      recv(gy_io_get_socket(&stream->io_watcher), buf->base, (int)min_u64(buf->len, INT32_MAX), 0);
  if (count == SOCKET_ERROR)
    return gy_get_last_error();
  return count == 0 ? UV_EOF : count;
}

static DWORD gather_buffers(const gy_write_attempt_t* attempt,
                            WSABUF buffers[MAX_BUFFERS_PER_SEND]) {
  ULONG remaining_size = MAX_BYTES_PER_SEND;
  DWORD count = 0;
  for (; count < attempt->buf_count && count < MAX_BUFFERS_PER_SEND && remaining_size > 0;
       count++) {
    const uv_buf_t* buf = &attempt->bufs[count];
    buffers[count] = (WSABUF){.len = (ULONG)min_u64(buf->len, remaining_size), .buf = buf->base};
    remaining_size -= buffers[count].len;
  }
  return count;
}

static ssize_t send_and_wait(uv_stream_t* stream, WSABUF* buffers, DWORD count) {
  OVERLAPPED overlapped;
  int error = gy_overlapped_init_blocking(stream->loop, &overlapped);
  if (error < 0)
    return error;
  int result =
      WSASend(gy_io_get_socket(&stream->io_watcher), buffers, count, NULL, 0, &overlapped, NULL);
  return gy_overlapped_wait(&overlapped, stream->io_watcher.handle, result == 0);
}

static ssize_t write_socket(uv_stream_t* stream, const gy_write_attempt_t* attempt) {
  gy_io_t* io = &stream->io_watcher;
  if (attempt->send_handle != NULL)
    return UV_ENOTSUP;  // Only a pipe identifies its peer process.
  WSABUF buffers[MAX_BUFFERS_PER_SEND];
  DWORD count = gather_buffers(attempt, buffers);
  DWORD sent_size = 0;
  if (WSASend(gy_io_get_socket(io), buffers, count, &sent_size, 0, NULL, NULL) == 0)
    return (ssize_t)sent_size;
  int error = gy_get_last_error();
  if (error == UV_EAGAIN && (stream->flags & HANDLE_BLOCKING_WRITES))
    return send_and_wait(stream, buffers, count);
  if (error != UV_EAGAIN || attempt->request == NULL)
    return error;

  // WSASend copies the WSABUF array, but not the data, before it returns.
  if (gy_operation_prepare_io(&io->write_operation, io)) {
    int result = WSASend(gy_io_get_socket(io), buffers, count, NULL, 0,
                         &io->write_operation.overlapped, NULL);
    gy_operation_on_submit(&io->write_operation, result == 0);
  }
  return WRITE_PENDING;
}

static int shut_down_socket(uv_stream_t* stream) {
  return gy_check_success(shutdown(gy_io_get_socket(&stream->io_watcher), SD_SEND) == 0);
}

static void close_socket(uv_stream_t* stream) {
  if (gy_io_is_standard(&stream->io_watcher))
    return;
  gy_fd_detach_handle(stream->io_watcher.fd);
  gy_os_socket_close_unowned(gy_io_get_socket(&stream->io_watcher));
}

static void free_deferred_options(uv_stream_t* stream) {
  gy_free(stream->io_watcher.state);
}

// Connecting.

int gy_os_stream_connect(uv_stream_t* stream, const struct sockaddr* address, socklen_t size) {
  gy_io_t* io = &stream->io_watcher;
  SOCKET socket = gy_io_get_socket(io);
  if (!gy_operation_is_idle(&io->write_operation))
    return UV_EISCONN;
  LPFN_CONNECTEX connect_ex = NULL;
  GUID function_id = WSAID_CONNECTEX;
  int error = gy_socket_ensure_bound(socket);
  if (error == 0) {
    error = gy_socket_ioctl(socket, SIO_GET_EXTENSION_FUNCTION_POINTER, &function_id,
                            sizeof function_id, &connect_ex, sizeof connect_ex);
  }
  if (error != 0)
    return error;
  if (gy_operation_prepare_io(&io->write_operation, io)) {
    BOOL succeeded =
        connect_ex(socket, address, size, NULL, 0, NULL, &io->write_operation.overlapped);
    gy_operation_on_submit(&io->write_operation, succeeded);
  }
  return 0;
}

// Until SO_UPDATE_CONNECT_CONTEXT is set, Winsock treats the socket as unconnected and rejects some
// calls.
static int finish_connect(uv_stream_t* stream) {
  int error = gy_translate_win32_error(
      gy_socket_get_operation_error(&stream->io_watcher, &stream->io_watcher.write_operation));
  if (error == 0) {
    error = gy_socket_set_raw_option(gy_io_get_socket(&stream->io_watcher), SOL_SOCKET,
                                     SO_UPDATE_CONNECT_CONTEXT, NULL, 0);
  }
  gy_tcp_apply_deferred_options(stream);
  return error;
}

// Listening.

// Winsock accepts a backlog above 200 only as a negative number (SOMAXCONN_HINT).
static int encode_backlog(int backlog) {
  return backlog > 200 ? -(int)min_u64(backlog, UINT16_MAX) : backlog < 0 ? SOMAXCONN : backlog;
}

int gy_tcp_listen(uv_stream_t* stream, int backlog) {
  SOCKET socket = gy_io_get_socket(&stream->io_watcher);
  // The process that sent this socket deferred its bind error.
  if ((stream->flags & HANDLE_BOUND) && !gy_socket_is_bound(socket))
    return UV_EADDRINUSE;
  int error = gy_socket_ensure_bound(socket);
  if (error < 0)
    return error;
  // Winsock tracks the state of a socket in each process, and the kernel rejects a second listen on
  // a shared socket with WSAEINVAL.
  return gy_check_success(listen(socket, encode_backlog(backlog)) == 0 ||
                          WSAGetLastError() == WSAEINVAL);
}

static int start_listening(uv_stream_t* stream, int backlog) {
  int error = gy_tcp_listen(stream, backlog);
  return error < 0
             ? error
             : gy_listener_start(stream, stream->flags & STREAM_SINGLE_ACCEPT ? 1 : ACCEPTOR_COUNT);
}

static void start_accept(uv_stream_t* stream, gy_acceptor_t* acceptor) {
  gy_operation_t* operation = &acceptor->operation;
  SOCKET listener = gy_io_get_socket(&stream->io_watcher);
  SOCKET socket = INVALID_SOCKET;
  LPFN_ACCEPTEX accept_ex = NULL;
  GUID function_id = WSAID_ACCEPTEX;
  int error = gy_socket_ioctl(listener, SIO_GET_EXTENSION_FUNCTION_POINTER, &function_id,
                              sizeof function_id, &accept_ex, sizeof accept_ex);
  if (error == 0)
    error = gy_socket_create(gy_socket_get_family(listener), SOCK_STREAM, &socket);
  acceptor->connection = (HANDLE)socket;
  if (error < 0) {
    gy_operation_complete(operation, error == UV_EMFILE ? WSAEMFILE : WSAENOBUFS, 0);
  } else if (gy_operation_prepare_io(operation, &stream->io_watcher)) {
    BOOL succeeded = accept_ex(listener, socket, acceptor->addresses, 0, ACCEPT_ADDRESS_SIZE,
                               ACCEPT_ADDRESS_SIZE, &operation->size, &operation->overlapped);
    gy_operation_on_submit(operation, succeeded);
  }
}

static int finish_accept(uv_stream_t* stream, gy_acceptor_t* acceptor) {
  SOCKET listener = gy_io_get_socket(&stream->io_watcher);
  SOCKET socket = (SOCKET)acceptor->connection;
  int error = gy_translate_win32_error(
      gy_socket_get_operation_error(&stream->io_watcher, &acceptor->operation));
  if (error < 0)
    return error;
  error = gy_socket_set_raw_option(socket, SOL_SOCKET, SO_UPDATE_ACCEPT_CONTEXT, &listener,
                                   sizeof listener);
  return error < 0 ? UV_ECONNABORTED : 0;
}

static const gy_driver_t socket_driver = {
    .start_read_wait = start_read_wait,
    .read = read_socket,
    .write = write_socket,
    .get_error = gy_socket_get_operation_error,
    .shutdown = shut_down_socket,
    .close = close_socket,
    .release = free_deferred_options,
    .finish_connect = finish_connect,
    .listen = start_listening,
    .start_accept = start_accept,
    .finish_accept = finish_accept,
};

void gy_tcp_attach(uv_stream_t* stream, SOCKET socket) {
  gy_stream_attach(stream, &socket_driver, (HANDLE)socket, NULL);
}

int gy_os_stream_create(uv_stream_t* stream, int family) {
  SOCKET socket = INVALID_SOCKET;
  int error = gy_socket_create(family, SOCK_STREAM, &socket);
  if (error == 0)
    gy_tcp_attach(stream, socket);
  return error;
}

uv_handle_type gy_os_socket_get_handle_type(uv_os_sock_t socket) {
  int type = 0;
  gy_socket_get_option(socket, SOL_SOCKET, SO_TYPE, &type);
  if (type == SOCK_STREAM)
    return UV_TCP;
  return type == SOCK_DGRAM ? UV_UDP : UV_UNKNOWN_HANDLE;
}
