// Implements the socket management and options of os/udp.h on POSIX systems. Loop thread only.
#include "unix/net/udp.h"

#include <string.h>
#include <sys/un.h>

#include "base/base.h"
#include "os/socket.h"
#include "unix/core/io.h"
#include "unix/system/descriptor.h"

static void on_io_event(gy_io_t* io, int events) {
  uv_udp_t* udp = CONTAINER_OF(io, uv_udp_t, io_watcher);
  if (events < 0) {
    gy_udp_on_failed(udp, events);
    return;
  }
  if (events & IO_READABLE)
    gy_udp_on_readable(udp, (events & IO_ERROR) != 0);
  if (events & io->interest & IO_WRITABLE)
    gy_udp_on_writable(udp);
}

socklen_t gy_os_udp_get_address_size(const struct sockaddr* address) {
  return address->sa_family == AF_UNIX ? sizeof(struct sockaddr_un)
                                       : gy_get_ip_address_size(address);
}

void gy_os_udp_init(uv_udp_t* udp) {
  gy_io_init(&udp->io_watcher, on_io_event);
  udp->max_segment_size = MAX_SEGMENT_SIZE_UNKNOWN;
}

bool gy_os_udp_is_open(const uv_udp_t* udp) {
  return udp->io_watcher.fd != -1;
}

int gy_os_udp_adopt(uv_udp_t* udp, uv_os_sock_t socket) {
  return gy_io_attach(udp->loop, &udp->io_watcher, socket);
}

int gy_os_udp_create(uv_udp_t* udp, int family) {
  int fd = gy_socket_create(family, SOCK_DGRAM);
  if (fd < 0)
    return fd;
  int error = gy_os_udp_adopt(udp, fd);
  if (error < 0)
    gy_fd_close(fd);
  return error;
}

static int set_reuse_options(int fd, unsigned flags) {
  int error =
      flags & UV_UDP_REUSEADDR ? gy_socket_set_option(fd, SOL_SOCKET, REUSE_ADDRESS_OPTION, 1) : 0;
  if (error == 0 && (flags & UV_UDP_REUSEPORT))
    error = gy_os_socket_enable_reuseport(&(gy_io_t){.fd = fd});
  return error;
}

int gy_os_udp_open(uv_udp_t* udp, uv_os_sock_t socket, unsigned flags) {
  if (gy_io_is_watched(udp->loop, socket))
    return UV_EEXIST;
  // Any socket type is accepted: SO_TYPE is read only to detect a descriptor that is not a socket.
  int type = 0;
  int error = gy_socket_get_option(socket, SOL_SOCKET, SO_TYPE, &type);
  if (error != UV_ENOTSOCK)
    error = set_reuse_options(socket, flags);
  return error < 0 ? error : gy_io_open(udp->loop, &udp->io_watcher, socket);
}

void gy_os_udp_close(uv_udp_t* udp) {
  gy_io_close(udp->loop, &udp->io_watcher);
}

void gy_os_udp_set_interest(uv_udp_t* udp, bool is_reading, bool is_writing) {
  gy_io_set_interest(udp->loop, &udp->io_watcher,
                     (is_reading ? IO_READABLE : 0) | (is_writing ? IO_WRITABLE : 0));
}

int gy_os_udp_bind(uv_udp_t* udp, const struct sockaddr* address, unsigned flags) {
  if (address->sa_family != udp->family)
    return UV_EAFNOSUPPORT;
  int fd = udp->io_watcher.fd;
  int error = set_reuse_options(fd, flags);
  if (error == 0 && (flags & UV_UDP_LINUX_RECVERR))
    error = gy_udp_enable_error_queue(udp);
  if (error == 0 && (flags & UV_UDP_IPV6ONLY))
    error = gy_socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  return error < 0 ? error : gy_check_success(bind(fd, address, gy_get_ip_address_size(address)));
}

int gy_os_udp_connect(uv_udp_t* udp, const struct sockaddr* address) {
  struct sockaddr unspecified = {.sa_family = AF_UNSPEC};
  socklen_t size = address != NULL ? gy_os_udp_get_address_size(address) : sizeof unspecified;
  int result = 0;
  RETRY_ON_EINTR(result,
                 connect(udp->io_watcher.fd, address != NULL ? address : &unspecified, size));
  // With AF_UNSPEC, macOS and the BSDs disconnect the socket and then reject the address.
  if (ON_BSD && result == -1 && address == NULL && (errno == EAFNOSUPPORT || errno == EINVAL))
    return 0;
  return gy_check_success(result);
}

int gy_os_udp_set_option(uv_udp_t* udp, int level, int name, const void* value, socklen_t size) {
  // These two options were originally one byte in size, and some systems reject an int.
  if (!ON_LINUX && level == IPPROTO_IP && (name == IP_MULTICAST_TTL || name == IP_MULTICAST_LOOP)) {
    unsigned char byte = (unsigned char)*(const int*)value;
    return gy_check_success(setsockopt(udp->io_watcher.fd, level, name, &byte, sizeof byte));
  }
  return gy_check_success(setsockopt(udp->io_watcher.fd, level, name, value, size));
}
