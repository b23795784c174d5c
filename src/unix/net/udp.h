// Declarations and helpers shared by the POSIX UDP source files. Loop thread only.
#ifndef GY_UNIX_NET_UDP_H
#define GY_UNIX_NET_UDP_H

#include <string.h>

#include "os/socket.h"
#include "os/udp.h"
#include "unix/system/descriptor.h"

// The value of `udp->max_segment_size` until UDP_SEGMENT support has been probed.
enum { MAX_SEGMENT_SIZE_UNKNOWN = -1 };

// Sets IP_RECVERR or IPV6_RECVERR, for UV_UDP_LINUX_RECVERR. Does nothing on other systems than
// Linux.
int gy_udp_enable_error_queue(const uv_udp_t* udp);

// Helpers for sending and receiving.

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };

// Storage for the control messages (cmsgs) of one datagram: its packet info, a segment size, and
// one or two that the program has enabled on the socket.
typedef union {
  size_t alignment;
  char bytes[256];
} gy_cmsg_buffer_t;

// These two functions append cmsgs to `control`, and update `message->msg_control` and
// `message->msg_controllen`. The latter is 0 before the first cmsg.
void gy_udp_add_cmsg(struct msghdr* message, gy_cmsg_buffer_t* control, int level, int type,
                     const void* value, socklen_t size);
void gy_udp_add_packet_info(struct msghdr* message, gy_cmsg_buffer_t* control,
                            const gy_packet_info_t* packet_info);

// Sets `datagram->packet_info` from the cmsgs of `message`, and `datagram->segment_size` from the
// one that has the level IPPROTO_UDP and the type `gro_cmsg_type`, if any.
void gy_udp_parse_cmsgs(struct msghdr* message, int gro_cmsg_type,
                        gy_incoming_datagram_t* datagram);

static inline struct msghdr gy_udp_make_msghdr(const gy_outgoing_datagram_t* datagram) {
  return (struct msghdr){.msg_name = (void*)datagram->address,
                         .msg_namelen = datagram->address_size,
                         .msg_iov = (struct iovec*)datagram->bufs,
                         .msg_iovlen = AS_MSG_IOVLEN(datagram->buf_count)};
}

// Translates errno after a send. ENOBUFS means that the device queue is full, which is transient
// like a full socket buffer.
static inline int gy_udp_get_send_error(void) {
  return errno == ENOBUFS ? UV_EAGAIN : gy_get_last_error();
}

// Sends one datagram, with sendto if possible and otherwise with sendmsg. Returns 1 or an error.
static inline int gy_udp_send_one(int fd, const gy_outgoing_datagram_t* datagram) {
  struct msghdr message = gy_udp_make_msghdr(datagram);
  gy_cmsg_buffer_t control;
  if (datagram->packet_info != NULL)
    gy_udp_add_packet_info(&message, &control, datagram->packet_info);
  ssize_t result = 0;
  bool needs_sendmsg = datagram->buf_count > 1 || datagram->packet_info != NULL;
  if (!needs_sendmsg)
    RETRY_ON_EINTR(result, sendto(fd, datagram->bufs->base, datagram->size, SEND_FLAGS,
                                  datagram->address, datagram->address_size));
  if (needs_sendmsg || gy_is_call_denied(result, gy_probe_sendto))
    RETRY_ON_EINTR(result, sendmsg(fd, &message, SEND_FLAGS));
  return result == -1 ? gy_udp_get_send_error() : 1;
}

// Zeroes a non-IP `address` after its first `size` bytes. The path of an AF_UNIX sender may lack a
// NUL terminator, and an unbound sender has no address.
static inline void gy_udp_pad_address(struct sockaddr_storage* address, size_t size) {
  bool is_ip = size > 0 && gy_get_ip_address_size((struct sockaddr*)address) > 0;
  if (!is_ip && size < sizeof *address)
    memset((char*)address + size, 0, sizeof *address - size);
}

#endif
