// Reads and writes a datagram's local address and ECN bits as control messages (cmsgs). Loop thread
// only.
//
// RFC 3542 standardizes the IPv6 options. The IPv4 options vary, and are selected by the macros
// that the system headers define.
#define __APPLE_USE_RFC_3542  // NOLINT(bugprone-reserved-identifier,cert-dcl*)

#include "base/base.h"
#include "unix/net/udp.h"

#if defined(IP_RECVPKTINFO)
#define IPV4_LOCAL_ADDRESS_OPTION IP_RECVPKTINFO
#elif defined(IP_PKTINFO)
#define IPV4_LOCAL_ADDRESS_OPTION IP_PKTINFO
#else
#define IPV4_LOCAL_ADDRESS_OPTION IP_RECVDSTADDR
#endif

// Enabling the socket options.

static int enable_ipv4_packet_info(int fd) {
  int error = gy_socket_set_option(fd, IPPROTO_IP, IPV4_LOCAL_ADDRESS_OPTION, 1);
#ifdef IP_RECVTOS
  if (error == 0)
    error = gy_socket_set_option(fd, IPPROTO_IP, IP_RECVTOS, 1);
#endif
  return error;
}

int gy_os_udp_enable_packet_info(uv_udp_t* udp) {
  int fd = udp->io_watcher.fd;
  if (udp->family == AF_INET)
    return enable_ipv4_packet_info(fd);
  // An error is ignored: systems that reject these options on an IPv6 socket report IPv4 datagrams
  // through the IPv6 cmsgs.
  enable_ipv4_packet_info(fd);
  int error = gy_socket_set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  return error < 0 ? error : gy_socket_set_option(fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
}

// Parsing received cmsgs.

// Copies the data of `cmsg` to `value` and returns true if `level`, `type` and `size` all match.
static bool read_cmsg(const struct cmsghdr* cmsg, int level, int type, void* value, size_t size) {
  if (cmsg->cmsg_level != level || cmsg->cmsg_type != type || cmsg->cmsg_len != CMSG_LEN(size))
    return false;
  memcpy(value, CMSG_DATA(cmsg), size);
  return true;
}

// The value is a byte on some systems and an int on others.
static bool read_integer_cmsg(const struct cmsghdr* cmsg, int level, int type, int* value) {
  unsigned char byte = 0;
  if (!read_cmsg(cmsg, level, type, &byte, sizeof byte))
    return read_cmsg(cmsg, level, type, value, sizeof *value);
  *value = byte;
  return true;
}

static void read_local_address(const struct cmsghdr* cmsg, gy_ip_address_t* local) {
  struct in6_pktinfo v6;
  if (read_cmsg(cmsg, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof v6)) {
    local->v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6, .sin6_addr = v6.ipi6_addr, .sin6_scope_id = v6.ipi6_ifindex};
  }
#ifdef IP_PKTINFO
  struct in_pktinfo v4;
  if (read_cmsg(cmsg, IPPROTO_IP, IP_PKTINFO, &v4, sizeof v4))
    local->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = v4.ipi_addr};
#else
  struct in_addr v4;
  if (read_cmsg(cmsg, IPPROTO_IP, IP_RECVDSTADDR, &v4, sizeof v4))
    local->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = v4};
#endif
}

// Reads the IPv4 TOS or the IPv6 traffic class. On the BSDs the cmsg type is IP_RECVTOS, the option
// that enabled it, instead of IP_TOS.
static bool read_traffic_class(const struct cmsghdr* cmsg, int* value) {
#ifdef IP_RECVTOS
  if (read_integer_cmsg(cmsg, IPPROTO_IP, IP_RECVTOS, value))
    return true;
#endif
  return read_integer_cmsg(cmsg, IPPROTO_IP, IP_TOS, value) ||
         read_integer_cmsg(cmsg, IPPROTO_IPV6, IPV6_TCLASS, value);
}

void gy_udp_parse_cmsgs(struct msghdr* message, int gro_cmsg_type,
                        gy_incoming_datagram_t* datagram) {
  datagram->packet_info = (gy_packet_info_t){.local.v6 = {0}};
  datagram->segment_size = 0;
  for (struct cmsghdr* cmsg = CMSG_FIRSTHDR(message); cmsg;
       cmsg = gy_get_next_cmsg(message, cmsg)) {
    int value = 0;
    if (read_traffic_class(cmsg, &value))
      datagram->packet_info.ecn = (uint8_t)value;
    else if (read_integer_cmsg(cmsg, IPPROTO_UDP, gro_cmsg_type, &value))
      datagram->segment_size = (size_t)value;
    else
      read_local_address(cmsg, &datagram->packet_info.local);
  }
}

// Building cmsgs for sending.

void gy_udp_add_cmsg(struct msghdr* message, gy_cmsg_buffer_t* control, int level, int type,
                     const void* value, socklen_t size) {
  socklen_t offset = (socklen_t)message->msg_controllen;
  socklen_t space = (socklen_t)CMSG_SPACE(size);
  INVARIANT(offset + space <= sizeof *control);
  struct cmsghdr* cmsg = memset(control->bytes + offset, 0, space);
  cmsg->cmsg_level = level;
  cmsg->cmsg_type = type;
  cmsg->cmsg_len = (socklen_t)CMSG_LEN(size);
  memcpy(CMSG_DATA(cmsg), value, size);
  message->msg_control = control;
  message->msg_controllen = offset + space;
}

static void add_ipv4_source(struct msghdr* message, gy_cmsg_buffer_t* control,
                            struct in_addr source) {
#ifdef IP_SENDSRCADDR
  gy_udp_add_cmsg(message, control, IPPROTO_IP, IP_SENDSRCADDR, &source, sizeof source);
#else
  struct in_pktinfo value = {.ipi_spec_dst = source};
  gy_udp_add_cmsg(message, control, IPPROTO_IP, IP_PKTINFO, &value, sizeof value);
#endif
}

// A system without IP_RECVTOS does not accept a per-datagram IP_TOS cmsg either.
static void add_ipv4_ecn(struct msghdr* message, gy_cmsg_buffer_t* control, uint8_t ecn) {
#ifdef IP_RECVTOS
  ip_tos_t value = ecn;
  gy_udp_add_cmsg(message, control, IPPROTO_IP, IP_TOS, &value, sizeof value);
#else
  (void)message, (void)control, (void)ecn;
#endif
}

void gy_udp_add_packet_info(struct msghdr* message, gy_cmsg_buffer_t* control,
                            const gy_packet_info_t* packet_info) {
  const gy_ip_address_t* local = &packet_info->local;
  if (local->any.sa_family == AF_INET) {
    add_ipv4_source(message, control, local->v4.sin_addr);
  } else if (local->any.sa_family == AF_INET6) {
    struct in6_pktinfo value = {.ipi6_addr = local->v6.sin6_addr,
                                .ipi6_ifindex = local->v6.sin6_scope_id};
    gy_udp_add_cmsg(message, control, IPPROTO_IPV6, IPV6_PKTINFO, &value, sizeof value);
  }
  if (packet_info->ecn != 0 && packet_info->is_ipv4)
    add_ipv4_ecn(message, control, packet_info->ecn);
  else if (packet_info->ecn != 0)
    gy_udp_add_cmsg(message, control, IPPROTO_IPV6, IPV6_TCLASS, &(int){packet_info->ecn},
                    sizeof(int));
}
