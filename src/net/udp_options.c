// Socket options and multicast group membership of UDP handles. Loop thread only.
#include <string.h>

#include "net/udp_internal.h"
#include "os/socket.h"

enum { MAX_HOPS = 255, DEFAULT_HOPS = -1, DEFAULT_MULTICAST_HOPS = 1 };

// A request to join or leave a multicast group. All three addresses have the same family. An IPv6
// interface is identified by its scope ID, and the wildcard address means any.
typedef struct {
  gy_ip_address_t group;
  gy_ip_address_t interface;
  gy_ip_address_t source;
  bool should_join;
} membership_t;

static int set_option(uv_udp_t* udp, int level, int option, const void* value, socklen_t size) {
  return gy_os_udp_is_open(udp) ? gy_os_udp_set_option(udp, level, option, value, size) : UV_EBADF;
}

static int set_ip_option(uv_udp_t* udp, int ipv4_option, int ipv6_option, int value) {
  if (udp->family == AF_INET6)
    return set_option(udp, IPPROTO_IPV6, ipv6_option, &value, sizeof value);
  return set_option(udp, IPPROTO_IP, ipv4_option, &value, sizeof value);
}

int uv_udp_set_broadcast(uv_udp_t* udp, int enable) {
  int value = enable != 0;
  return set_option(udp, SOL_SOCKET, SO_BROADCAST, &value, sizeof value);
}

int uv_udp_set_ttl(uv_udp_t* udp, int ttl) {
  if (ttl < 1 || ttl > MAX_HOPS)
    return UV_EINVAL;
  return set_ip_option(udp, IP_TTL, IPV6_UNICAST_HOPS, ttl);
}

int uv_udp_set_multicast_ttl(uv_udp_t* udp, int ttl) {
  if (ttl < DEFAULT_HOPS || ttl > MAX_HOPS)
    return UV_EINVAL;
  return set_ip_option(udp, IP_MULTICAST_TTL, IPV6_MULTICAST_HOPS,
                       ttl == DEFAULT_HOPS ? DEFAULT_MULTICAST_HOPS : ttl);
}

int uv_udp_set_multicast_loop(uv_udp_t* udp, int enable) {
  return set_ip_option(udp, IP_MULTICAST_LOOP, IPV6_MULTICAST_LOOP, enable != 0);
}

// Parses `ip` as an address of `family`. If `ip` is NULL, stores the wildcard address.
static int parse_address(int family, const char* ip, gy_ip_address_t* address) {
  if (family == AF_INET6)
    return uv_ip6_addr(ip != NULL ? ip : "::", 0, &address->v6);
  return uv_ip4_addr(ip != NULL ? ip : "0.0.0.0", 0, &address->v4);
}

static int parse_any_address(const char* ip, gy_ip_address_t* address) {
  return parse_address(AF_INET, ip, address) == 0 ? 0 : parse_address(AF_INET6, ip, address);
}

int uv_udp_set_multicast_interface(uv_udp_t* udp, const char* interface_address) {
  gy_ip_address_t interface;
  int error = interface_address != NULL ? parse_any_address(interface_address, &interface)
                                        : parse_address(udp->family, NULL, &interface);
  if (error < 0)
    return error;
  if (interface.any.sa_family == AF_INET6) {
    return set_option(udp, IPPROTO_IPV6, IPV6_MULTICAST_IF, &interface.v6.sin6_scope_id,
                      sizeof interface.v6.sin6_scope_id);
  }
  return set_option(udp, IPPROTO_IP, IP_MULTICAST_IF, &interface.v4.sin_addr,
                    sizeof interface.v4.sin_addr);
}

static int set_any_source_membership(uv_udp_t* udp, const membership_t* membership) {
  if (membership->group.any.sa_family == AF_INET) {
    struct ip_mreq request = {.imr_multiaddr = membership->group.v4.sin_addr,
                              .imr_interface = membership->interface.v4.sin_addr};
    int option = membership->should_join ? IP_ADD_MEMBERSHIP : IP_DROP_MEMBERSHIP;
    return set_option(udp, IPPROTO_IP, option, &request, sizeof request);
  }
  struct ipv6_mreq request = {.ipv6mr_multiaddr = membership->group.v6.sin6_addr,
                              .ipv6mr_interface = membership->interface.v6.sin6_scope_id};
  int option = membership->should_join ? IPV6_JOIN_GROUP : IPV6_LEAVE_GROUP;
  return set_option(udp, IPPROTO_IPV6, option, &request, sizeof request);
}

static int set_source_specific_membership(uv_udp_t* udp, const membership_t* membership) {
#ifdef MCAST_JOIN_SOURCE_GROUP  // RFC 3678; not available on every system.
  if (membership->group.any.sa_family == AF_INET) {
    struct ip_mreq_source request = {.imr_multiaddr = membership->group.v4.sin_addr,
                                     .imr_interface = membership->interface.v4.sin_addr,
                                     .imr_sourceaddr = membership->source.v4.sin_addr};
    int option = membership->should_join ? IP_ADD_SOURCE_MEMBERSHIP : IP_DROP_SOURCE_MEMBERSHIP;
    return set_option(udp, IPPROTO_IP, option, &request, sizeof request);
  }
  struct group_source_req request = {.gsr_interface = membership->interface.v6.sin6_scope_id};
  memcpy(&request.gsr_group, &membership->group.v6, sizeof membership->group.v6);
  memcpy(&request.gsr_source, &membership->source.v6, sizeof membership->source.v6);
  int option = membership->should_join ? MCAST_JOIN_SOURCE_GROUP : MCAST_LEAVE_SOURCE_GROUP;
  return set_option(udp, IPPROTO_IPV6, option, &request, sizeof request);
#else
  (void)udp, (void)membership;
  return UV_ENOSYS;
#endif
}

static int set_membership(uv_udp_t* udp, const char* group, const char* interface_address,
                          const char* source, uv_membership membership) {
  if (group == NULL || (membership != UV_JOIN_GROUP && membership != UV_LEAVE_GROUP))
    return UV_EINVAL;
  membership_t change = {.should_join = membership == UV_JOIN_GROUP};
  int error = parse_any_address(group, &change.group);
  int family = change.group.any.sa_family;
  if (error == 0)
    error = parse_address(family, interface_address, &change.interface);
  if (error == 0)
    error = parse_address(family, source, &change.source);
  if (error == 0)
    error = gy_udp_ensure_socket(udp, family, UV_UDP_REUSEADDR);
  if (error < 0)
    return error;
  return source != NULL ? set_source_specific_membership(udp, &change)
                        : set_any_source_membership(udp, &change);
}

int uv_udp_set_membership(uv_udp_t* udp, const char* group, const char* interface_address,
                          uv_membership membership) {
  return set_membership(udp, group, interface_address, NULL, membership);
}

int uv_udp_set_source_membership(uv_udp_t* udp, const char* group, const char* interface_address,
                                 const char* source, uv_membership membership) {
  if (source == NULL)
    return UV_EINVAL;
  return set_membership(udp, group, interface_address, source, membership);
}
