// Implements os/socket.h on POSIX systems. Loop thread only.
#include "os/socket.h"

#include "unix/system/descriptor.h"

int gy_os_get_fileno(const gy_io_t* io, uv_os_fd_t* fd) {
  if (io->fd == -1)
    return UV_EBADF;
  *fd = io->fd;
  return 0;
}

int gy_os_socket_get_address(const gy_io_t* io, gy_socket_endpoint_t endpoint,
                             struct sockaddr* address, int* size) {
  if (io->fd == -1)
    return UV_EBADF;
  if (address == NULL || size == NULL || *size < 0)
    return UV_EINVAL;
  socklen_t length = (socklen_t)*size;
  int result = endpoint == SOCKET_PEER ? getpeername(io->fd, address, &length)
                                       : getsockname(io->fd, address, &length);
  if (result == -1)
    return gy_get_last_error();
  *size = (int)length;
  return 0;
}

int gy_os_socket_get_or_set_buffer_size(const gy_io_t* io, gy_socket_buffer_t buffer, int* size) {
  int name = buffer == SOCKET_SEND_BUFFER ? SO_SNDBUF : SO_RCVBUF;
  return *size == 0 ? gy_socket_get_option(io->fd, SOL_SOCKET, name, size)
                    : gy_socket_set_option(io->fd, SOL_SOCKET, name, *size);
}

int gy_os_socket_enable_reuseport(const gy_io_t* io) {
  if (REUSE_PORT_OPTION == 0)
    return UV_ENOTSUP;
  return gy_socket_set_option(io->fd, SOL_SOCKET, REUSE_PORT_OPTION, 1);
}

void gy_os_socket_close_unowned(uv_os_sock_t socket) {
  gy_fd_close(socket);
}
