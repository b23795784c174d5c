// Creates and binds a UDP handle's socket, and updates the events that it waits for. Loop thread
// only.
#include "net/udp_internal.h"
#include "os/socket.h"

int gy_udp_create_socket(uv_udp_t* udp, int family) {
  int error = gy_os_udp_create(udp, family);
  if (error == 0)
    udp->family = (uint16_t)family;
  return error;
}

int uv_udp_bind(uv_udp_t* udp, const struct sockaddr* address, unsigned int flags) {
  if (gy_udp_is_closing(udp) || gy_get_ip_address_size(address) == 0)
    return UV_EINVAL;
  unsigned allowed_flags = UDP_REUSE_FLAGS | UV_UDP_LINUX_RECVERR |
                           (address->sa_family == AF_INET6 ? UV_UDP_IPV6ONLY : 0);
  if (flags & ~allowed_flags)
    return UV_EINVAL;

  bool had_socket = gy_os_udp_is_open(udp);
  int error = had_socket ? 0 : gy_udp_create_socket(udp, address->sa_family);
  if (error == 0)
    error = gy_os_udp_bind(udp, address, flags);
  if (error == 0)
    udp->flags |= HANDLE_BOUND;
  else if (!had_socket)
    gy_os_udp_close(udp);  // The next bind may use a different family or different flags.
  return error == UV_EAFNOSUPPORT && had_socket ? UV_EINVAL : error;
}

int gy_udp_ensure_socket(uv_udp_t* udp, int family, unsigned flags) {
  if (gy_os_udp_is_open(udp))
    return 0;
  struct sockaddr_storage wildcard = {0};
  wildcard.ss_family = (unsigned char)family;  // ss_family is one byte on the BSDs.
  return uv_udp_bind(udp, (struct sockaddr*)&wildcard, flags);
}

void gy_udp_update_interest(uv_udp_t* udp) {
  if (gy_udp_is_closing(udp))
    return;
  bool is_receiving = (udp->flags & HANDLE_READING) != 0;
  if (is_receiving || udp->send_queue_count > 0)
    gy_handle_activate(AS_HANDLE(udp));
  else
    gy_handle_deactivate(AS_HANDLE(udp));
  gy_os_udp_set_interest(udp, is_receiving, udp->send_state == SEND_WOULD_BLOCK);
}
