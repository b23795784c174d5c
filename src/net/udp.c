// UDP handles: initialization, opening, connecting and closing. The socket is created lazily, when
// its address family is first known. Loop thread only.
#include <string.h>

#include "net/udp_internal.h"
#include "os/socket.h"

enum { FAMILY_MASK = 0xff };

void gy_udp_on_failed(uv_udp_t* udp, int error) {
  gy_udp_fail_receiving(udp, error);
  gy_udp_fail_sends(udp, error);
}

static void close_udp(uv_handle_t* handle) {
  handle->flags &= ~(unsigned)HANDLE_READING;
  gy_os_udp_close((uv_udp_t*)handle);
}

static gy_io_t* get_io_watcher(uv_handle_t* handle) {
  return &((uv_udp_t*)handle)->io_watcher;
}

static bool get_family(const uv_udp_t* udp, gy_socket_endpoint_t endpoint, uint16_t* family) {
  struct sockaddr_storage address = {0};
  int size = sizeof address;
  int error =
      gy_os_socket_get_address(&udp->io_watcher, endpoint, (struct sockaddr*)&address, &size);
  *family = address.ss_family;
  return error == 0;
}

// Sets `udp->family` and `udp->is_connected` from a socket that was created elsewhere, which may
// have any family and may already be connected.
static void load_socket_state(uv_udp_t* udp) {
  uint16_t peer_family = 0;
  get_family(udp, SOCKET_LOCAL, &udp->family);
  udp->is_connected = get_family(udp, SOCKET_PEER, &peer_family);
}

static int adopt_socket(uv_handle_t* handle, uv_os_sock_t socket) {
  uv_udp_t* udp = (uv_udp_t*)handle;
  int error = gy_os_udp_is_open(udp) ? UV_EBUSY : gy_os_udp_adopt(udp, socket);
  if (error == 0)
    load_socket_state(udp);
  return error;
}

static const gy_handle_ops_t udp_ops = {
    .close = close_udp,
    .finish_close = gy_udp_finish_close,
    .run_deferred = gy_udp_run_deferred,
    .get_io = get_io_watcher,
    .adopt = adopt_socket,
};

int uv_udp_init(uv_loop_t* loop, uv_udp_t* udp) {
  *udp = (uv_udp_t){.data = udp->data, .family = AF_UNSPEC, .send_state = SEND_READY};
  gy_handle_init(loop, AS_HANDLE(udp), UV_UDP, &udp_ops);
  memset(&udp->extra, 0, sizeof udp->extra);
  list_init(&udp->sends);
  list_init(&udp->finished_sends);
  gy_os_udp_init(udp);
  return 0;
}

int uv_udp_init_ex(uv_loop_t* loop, uv_udp_t* udp, unsigned int flags) {
  int family = (int)(flags & FAMILY_MASK);
  if (flags & ~(unsigned)(FAMILY_MASK | UV_UDP_RECVMMSG))
    return UV_EINVAL;
  if (family != AF_UNSPEC && family != AF_INET && family != AF_INET6)
    return UV_EINVAL;
  uv_udp_init(loop, udp);
  udp->is_recvmmsg_enabled = (flags & UV_UDP_RECVMMSG) && gy_os_udp_has_recvmmsg();
  int error = family == AF_UNSPEC ? 0 : gy_udp_create_socket(udp, family);
  if (error < 0)
    gy_handle_undo_init(AS_HANDLE(udp));
  return error;
}

int uv_udp_open_ex(uv_udp_t* udp, uv_os_sock_t socket, unsigned int flags) {
  if (gy_udp_is_closing(udp) || (flags & ~(unsigned)UDP_REUSE_FLAGS))
    return UV_EINVAL;
  int error = gy_os_udp_is_open(udp) ? UV_EBUSY : gy_os_udp_open(udp, socket, flags);
  if (error == 0)
    load_socket_state(udp);
  return error;
}

int uv_udp_open(uv_udp_t* udp, uv_os_sock_t socket) {
  return uv_udp_open_ex(udp, socket, UV_UDP_REUSEADDR);
}

int uv_udp_connect(uv_udp_t* udp, const struct sockaddr* address) {
  bool should_connect = address != NULL;
  if (gy_udp_is_closing(udp) || (should_connect && gy_os_udp_get_address_size(address) == 0))
    return UV_EINVAL;
  if (should_connect == udp->is_connected)
    return should_connect ? UV_EISCONN : UV_ENOTCONN;
  int error = should_connect ? gy_udp_ensure_socket(udp, address->sa_family, 0) : 0;
  if (error < 0)
    return error;

  // Queued datagrams are addressed to the current peer, so send them before it changes.
  gy_udp_flush_sends(udp);
  error = gy_os_udp_connect(udp, address);
  // Invalidate the cached local and peer addresses.
  udp->extra.udp.port = 0;
  if (error == 0)
    udp->is_connected = should_connect;
  return error;
}

int uv_udp_getsockname(const uv_udp_t* udp, struct sockaddr* address, int* size) {
  return gy_os_socket_get_address(&udp->io_watcher, SOCKET_LOCAL, address, size);
}

int uv_udp_getpeername(const uv_udp_t* udp, struct sockaddr* address, int* size) {
  return gy_os_socket_get_address(&udp->io_watcher, SOCKET_PEER, address, size);
}
