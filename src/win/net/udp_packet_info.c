// The local address and ECN bits of a datagram, as Winsock control messages. Loop thread only.
#include "win/net/udp_packet_info.h"

#include <string.h>

#include "base/base.h"
#include "base/memory.h"
#include "win/core/operation.h"
#include "win/system/socket.h"

// The socket option and control message type, at both IPPROTO_IP and IPPROTO_IPV6. Early versions
// of Windows 10 lack it, as do some headers.
enum { OPTION_ECN = 50 };

typedef union {
  WSACMSGHDR alignment;
  char bytes[256];  // Other socket options may add their own control messages.
} control_buffer_t;

// Per-socket state, allocated on the first use of packet info.
typedef struct gy_packet_info_state_s {
  LPFN_WSARECVMSG receive;
  bool has_ecn;
  // The arguments of a send, which must stay valid while it is pending.
  WSAMSG message;
  WSABUF buffer;
  control_buffer_t control;
} packet_info_state_t;

static int get_protocol_level(bool is_ipv4) {
  return is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
}

static packet_info_state_t* get_or_create_state(uv_udp_t* udp) {
  if (udp->io_watcher.packet_info_state != NULL)
    return udp->io_watcher.packet_info_state;
  packet_info_state_t* state = udp->io_watcher.packet_info_state = gy_calloc(1, sizeof *state);
  if (state != NULL) {
    int level = get_protocol_level(udp->family == AF_INET);
    state->has_ecn =
        gy_socket_get_option(gy_io_get_socket(&udp->io_watcher), level, OPTION_ECN, &(int){0}) == 0;
  }
  return state;
}

void gy_udp_release_packet_info(uv_udp_t* udp) {
  if (gy_os_udp_is_open(udp) || !gy_operation_is_idle(&udp->io_watcher.write_operation))
    return;
  gy_free(udp->io_watcher.packet_info_state);
  udp->io_watcher.packet_info_state = NULL;
}

// Receiving.

// The IPv6 options have the same numbers as IP_RECVTOS and IP_PKTINFO.
static int enable_packet_info(SOCKET socket, bool is_ipv4) {
  int level = get_protocol_level(is_ipv4);
  if (gy_socket_set_option(socket, level, OPTION_ECN, 1) < 0)
    gy_socket_set_option(socket, level, IP_RECVTOS, 1);
  return gy_socket_set_option(socket, level, IP_PKTINFO, 1);
}

int gy_os_udp_enable_packet_info(uv_udp_t* udp) {
  static const GUID function_id = WSAID_WSARECVMSG;
  SOCKET socket = gy_io_get_socket(&udp->io_watcher);
  packet_info_state_t* state = get_or_create_state(udp);
  if (state == NULL)
    return UV_ENOMEM;
  int error = gy_socket_ioctl(socket, SIO_GET_EXTENSION_FUNCTION_POINTER, &function_id,
                              sizeof function_id, (void*)&state->receive, sizeof state->receive);
  if (error == 0)
    error = gy_socket_ensure_bound(socket);  // Binding determines whether it accepts IPv4.
  if (udp->family == AF_INET6)
    enable_packet_info(socket, true);  // Fails if the socket is IPv6-only.
  return error < 0 ? error : enable_packet_info(socket, udp->family == AF_INET);
}

void gy_os_udp_enable_gro(uv_udp_t* udp) {
  (void)udp;
}

static void parse_cmsg(const WSACMSGHDR* cmsg, gy_packet_info_t* packet_info) {
  const void* value = WSA_CMSG_DATA(cmsg);
  bool is_ipv4 = cmsg->cmsg_level == IPPROTO_IP;
  if (cmsg->cmsg_level != get_protocol_level(is_ipv4))
    return;
  if (cmsg->cmsg_type == OPTION_ECN || cmsg->cmsg_type == (is_ipv4 ? IP_TOS : IPV6_TCLASS)) {
    packet_info->ecn = *(const uint8_t*)value;
  } else if (cmsg->cmsg_type == IP_PKTINFO && is_ipv4) {
    const IN_PKTINFO* v4 = value;
    packet_info->local.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = v4->ipi_addr};
  } else if (cmsg->cmsg_type == IP_PKTINFO) {
    const IN6_PKTINFO* v6 = value;
    packet_info->local.v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6, .sin6_addr = v6->ipi6_addr, .sin6_scope_id = v6->ipi6_ifindex};
  }
}

static bool is_complete_cmsg(const WSACMSGHDR* cmsg, const control_buffer_t* control) {
  return cmsg != NULL && cmsg->cmsg_len > 0 &&
         cmsg->cmsg_len <= sizeof *control - (size_t)((const char*)cmsg - control->bytes);
}

int gy_udp_receive_with_packet_info(uv_udp_t* udp, char* data, int capacity,
                                    gy_incoming_datagram_t* datagram) {
  const packet_info_state_t* state = udp->io_watcher.packet_info_state;
  control_buffer_t control = {.bytes = {0}};
  WSABUF buffer = {.len = (ULONG)capacity, .buf = data};
  WSAMSG message = {.name = (struct sockaddr*)&datagram->sender,
                    .namelen = sizeof datagram->sender,
                    .lpBuffers = &buffer,
                    .dwBufferCount = 1,
                    .Control = {.len = sizeof control, .buf = control.bytes}};
  DWORD size = 0;
  int result = state->receive(gy_io_get_socket(&udp->io_watcher), &message, &size, NULL, NULL);
  if (result != 0 && WSAGetLastError() != WSAEMSGSIZE)
    return SOCKET_ERROR;
  for (WSACMSGHDR* cmsg = WSA_CMSG_FIRSTHDR(&message); is_complete_cmsg(cmsg, &control);
       cmsg = WSA_CMSG_NXTHDR(&message, cmsg))
    parse_cmsg(cmsg, &datagram->packet_info);
  // WSAEMSGSIZE also reports truncated control data, in which case the payload is complete.
  bool is_only_control_truncated = (message.dwFlags & (MSG_TRUNC | MSG_CTRUNC)) == MSG_CTRUNC;
  return result == 0 || is_only_control_truncated ? (int)size : SOCKET_ERROR;
}

// Sending.

static void append_cmsg(packet_info_state_t* state, int level, int type, const void* value,
                        size_t size) {
  WSABUF* control = &state->message.Control;
  WSACMSGHDR* cmsg = memset(state->control.bytes + control->len, 0, WSA_CMSG_SPACE(size));
  *cmsg = (WSACMSGHDR){.cmsg_len = WSA_CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
  memcpy(WSA_CMSG_DATA(cmsg), value, size);
  control->buf = state->control.bytes;
  control->len += (ULONG)WSA_CMSG_SPACE(size);
}

static void append_packet_info(packet_info_state_t* state, const gy_packet_info_t* packet_info) {
  const gy_ip_address_t* local = &packet_info->local;
  if (local->any.sa_family == AF_INET) {
    IN_PKTINFO value = {.ipi_addr = local->v4.sin_addr};
    append_cmsg(state, IPPROTO_IP, IP_PKTINFO, &value, sizeof value);
  } else if (local->any.sa_family == AF_INET6) {
    IN6_PKTINFO value = {.ipi6_addr = local->v6.sin6_addr, .ipi6_ifindex = local->v6.sin6_scope_id};
    append_cmsg(state, IPPROTO_IPV6, IPV6_PKTINFO, &value, sizeof value);
  }
  if (packet_info->ecn != 0 && state->has_ecn)
    append_cmsg(state, get_protocol_level(packet_info->is_ipv4), OPTION_ECN,
                &(int){packet_info->ecn}, sizeof(int));
}

BOOL gy_udp_send_with_packet_info(uv_udp_t* udp, const gy_outgoing_datagram_t* datagram,
                                  const struct sockaddr* destination, OVERLAPPED* overlapped) {
  INVARIANT(datagram->buf_count == 1);
  SOCKET socket = gy_io_get_socket(&udp->io_watcher);
  if (udp->io_watcher.packet_info_state == NULL)
    gy_socket_ensure_bound(socket);  // WSASendTo binds implicitly; WSASendMsg does not.
  packet_info_state_t* state = get_or_create_state(udp);
  if (state == NULL) {
    SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return FALSE;
  }
  state->buffer = (WSABUF){.len = datagram->bufs->len, .buf = datagram->bufs->base};
  state->message = (WSAMSG){.name = (struct sockaddr*)destination,
                            .namelen = datagram->address_size,
                            .lpBuffers = &state->buffer,
                            .dwBufferCount = 1};
  append_packet_info(state, datagram->packet_info);
  DWORD sent_size = 0;
  return WSASendMsg(socket, &state->message, 0, overlapped == NULL ? &sent_size : NULL, overlapped,
                    NULL) == 0;
}
