// Converts between the public gyre_udp_info_t and the platform's gy_packet_info_t. Loop thread
// only.
//
// A dual-stack socket represents IPv4 hosts by IPv4-mapped IPv6 addresses, but every kernel
// requires IPv4-level control messages for datagrams to those hosts.
#include <string.h>

#include "net/udp_internal.h"

enum { MAPPED_PREFIX_SIZE = 12 };

static const uint8_t mapped_prefix[MAPPED_PREFIX_SIZE] = {[10] = 0xff, [11] = 0xff};

// Returns `address` without its port, and converted to AF_INET if it is IPv4-mapped. The family of
// the result is AF_UNSPEC if `address` is NULL or not an IP address.
static gy_ip_address_t unmap_address(const struct sockaddr* address) {
  gy_ip_address_t input = {.v6 = {0}};
  gy_ip_address_t result = input;
  if (address != NULL)
    memcpy(&input, address, gy_get_ip_address_size(address));
  const uint8_t* bytes = input.v6.sin6_addr.s6_addr;
  result.any.sa_family = input.any.sa_family;
  if (input.any.sa_family == AF_INET) {
    result.v4.sin_addr = input.v4.sin_addr;
  } else if (memcmp(bytes, mapped_prefix, MAPPED_PREFIX_SIZE) == 0) {
    result.v4.sin_family = AF_INET;
    memcpy(&result.v4.sin_addr, bytes + MAPPED_PREFIX_SIZE, sizeof result.v4.sin_addr);
  } else {
    result.v6.sin6_addr = input.v6.sin6_addr;
    result.v6.sin6_scope_id = input.v6.sin6_scope_id;
  }
  return result;
}

static gy_ip_address_t get_endpoint_address(const uv_udp_t* udp, gy_socket_endpoint_t endpoint) {
  gy_ip_address_t address = {.v6 = {0}};
  gy_os_socket_get_address(&udp->io_watcher, endpoint, &address.any, &(int){sizeof address});
  return address;
}

// Caches the local port, the local IPv4 address and the peer's IP version, so that getsockname and
// getpeername run once per bind or connect instead of once per datagram.
static void cache_endpoints(uv_udp_t* udp) {
  if (udp->extra.udp.port != 0)
    return;
  gy_ip_address_t local = get_endpoint_address(udp, SOCKET_LOCAL);
  gy_ip_address_t peer = get_endpoint_address(udp, SOCKET_PEER);
  udp->extra.udp.port = local.v4.sin_port;  // sin_port and sin6_port have the same offset.
  local = unmap_address(&local.any);
  udp->extra.udp.local_ipv4 = local.any.sa_family == AF_INET ? local.v4.sin_addr.s_addr : 0;
  udp->extra.udp.has_ipv4_peer = unmap_address(&peer.any).any.sa_family == AF_INET;
}

// Returns true if `source` is a wildcard or the bound IPv4 address, and needs no control message.
// FreeBSD rejects a source address that equals the bound address.
static bool is_default_source(const uv_udp_t* udp, const gy_ip_address_t* source) {
  if (source->any.sa_family != AF_INET)
    return IN6_IS_ADDR_UNSPECIFIED(&source->v6.sin6_addr);
  return source->v4.sin_addr.s_addr == 0 || source->v4.sin_addr.s_addr == udp->extra.udp.local_ipv4;
}

int gy_udp_build_packet_info(uv_udp_t* udp, const gyre_udp_info_t* info,
                             gy_packet_info_t* packet_info) {
  if (!gy_udp_has_ip_family(udp))
    return UV_EAFNOSUPPORT;
  cache_endpoints(udp);
  memset(packet_info, 0, sizeof *packet_info);
  packet_info->ecn = (uint8_t)info->ecn;
  packet_info->is_ipv4 = info->remote != NULL ? unmap_address(info->remote).any.sa_family == AF_INET
                                              : udp->extra.udp.has_ipv4_peer;
  gy_ip_address_t source = unmap_address(info->local);
  if (is_default_source(udp, &source))
    return 0;
  packet_info->local = source;
  return (source.any.sa_family == AF_INET) == packet_info->is_ipv4 ? 0 : UV_EINVAL;
}

// Stores in `*local` the address that the kernel `reported`, converted to the socket's family and
// with the local port. The scope ID is kept only for a link-local address.
static void build_local_address(uv_udp_t* udp, const gy_ip_address_t* reported,
                                gy_ip_address_t* local) {
  *local = (gy_ip_address_t){.v6 = {0}};
  if (reported->any.sa_family == udp->family) {
    *local = *reported;
  } else if (reported->any.sa_family == AF_INET) {
    uint8_t* bytes = local->v6.sin6_addr.s6_addr;
    memcpy(bytes, mapped_prefix, MAPPED_PREFIX_SIZE);
    memcpy(bytes + MAPPED_PREFIX_SIZE, &reported->v4.sin_addr, sizeof reported->v4.sin_addr);
  }
  cache_endpoints(udp);
  local->any.sa_family = udp->family == AF_INET ? AF_INET : AF_INET6;
  local->v4.sin_port = udp->extra.udp.port;
  if (udp->family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&local->v6.sin6_addr))
    local->v6.sin6_scope_id = 0;
}

gyre_udp_info_t gy_udp_build_receive_info(uv_udp_t* udp, const gy_incoming_datagram_t* datagram,
                                          gy_ip_address_t* local) {
  build_local_address(udp, &datagram->packet_info.local, local);
  return (gyre_udp_info_t){
      .remote = (const struct sockaddr*)&datagram->sender,
      .local = &local->any,
      .segment_size = datagram->segment_size > 0 ? datagram->segment_size : datagram->size,
      .ecn = (gyre_ecn_t)(datagram->packet_info.ecn & GYRE_ECN_CE),
  };
}
