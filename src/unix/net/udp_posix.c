// Sends and receives one datagram per system call, with POSIX calls only. There is no GRO and no
// error queue. Loop thread only.
#include "unix/net/udp.h"
#include "unix/system/descriptor.h"
#include "unix/system/iovec.h"

bool gy_os_udp_has_recvmmsg(void) {
  return false;
}

int gy_os_udp_send(uv_udp_t* udp, const gy_outgoing_datagram_t datagrams[], unsigned) {
  return gy_udp_send_one(udp->io_watcher.fd, datagrams);
}

int gy_os_udp_receive(uv_udp_t* udp, char* buffer, size_t buffer_size,
                      gy_incoming_datagram_t datagrams[], unsigned) {
  struct iovec iovec = {.iov_base = buffer, .iov_len = gy_clamp_io_size(buffer_size)};
  struct msghdr message = {.msg_name = &datagrams->sender,
                           .msg_namelen = sizeof datagrams->sender,
                           .msg_iov = &iovec,
                           .msg_iovlen = 1};
  gy_cmsg_buffer_t control;
  if (gy_udp_needs_packet_info(udp)) {
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
  }
  ssize_t size = 0;
  RETRY_ON_EINTR(size, recvmsg(udp->io_watcher.fd, &message, MSG_DONTWAIT));
  if (size == -1)
    return gy_get_last_error();
  datagrams->size = (size_t)size;
  datagrams->is_truncated = (message.msg_flags & MSG_TRUNC) != 0;
  gy_udp_pad_address(&datagrams->sender, message.msg_namelen);
  if (gy_udp_needs_packet_info(udp))
    gy_udp_parse_cmsgs(&message, -1, datagrams);
  return 1;
}

void gy_os_udp_enable_gro(uv_udp_t*) {
}

int gy_udp_enable_error_queue(const uv_udp_t*) {
  return 0;
}

bool gy_os_udp_read_error_queue(uv_udp_t*, int*, struct sockaddr_storage*) {
  return false;
}
