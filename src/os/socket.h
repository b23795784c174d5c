// Platform interface: the socket operations that TCP, UDP and pipe handles share. Loop thread only.
#ifndef GY_OS_SOCKET_H
#define GY_OS_SOCKET_H

#include <stdbool.h>

#include "uv.h"

typedef enum { SOCKET_LOCAL, SOCKET_PEER } gy_socket_endpoint_t;
typedef enum { SOCKET_SEND_BUFFER, SOCKET_RECEIVE_BUFFER } gy_socket_buffer_t;

typedef union {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
} gy_ip_address_t;

// Stores the descriptor of `io` in `*fd`. Returns UV_EBADF if `io` has none.
int gy_os_get_fileno(const gy_io_t* io, uv_os_fd_t* fd);

// Stores the local or peer address in `address`. `*size` is the buffer size in bytes on input, and
// the address length on output. Returns UV_EBADF if `io` has no descriptor.
int gy_os_socket_get_address(const gy_io_t* io, gy_socket_endpoint_t endpoint,
                             struct sockaddr* address, int* size);

// Sets SO_SNDBUF or SO_RCVBUF to `*size`. If `*size` is 0, stores the option's value there instead.
int gy_os_socket_get_or_set_buffer_size(const gy_io_t* io, gy_socket_buffer_t buffer, int* size);

// Allows several sockets that all enable this option to bind one port, with the kernel balancing
// the load between them. Returns UV_ENOTSUP if the kernel does not balance the load.
int gy_os_socket_enable_reuseport(const gy_io_t* io);

// Closes a socket that no handle owns.
void gy_os_socket_close_unowned(uv_os_sock_t socket);

// Returns the size in bytes of an IPv4 or IPv6 address, or 0 for NULL and for other families.
static inline socklen_t gy_get_ip_address_size(const struct sockaddr* address) {
  if (address != NULL && address->sa_family == AF_INET)
    return sizeof(struct sockaddr_in);
  if (address != NULL && address->sa_family == AF_INET6)
    return sizeof(struct sockaddr_in6);
  return 0;
}

#endif
