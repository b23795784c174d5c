/* IP address conversion and network interfaces.
 *
 * These functions need no loop, and none of them resolves a host name: use `uv_getaddrinfo` for
 * that.
 */
#ifndef GY_UV_INET_H
#define GY_UV_INET_H

#include "types.h"

/**
 * A buffer size in bytes, including the NUL, that is enough for any result of `uv_if_indextoiid`,
 * and on POSIX systems for any result of `uv_if_indextoname`.
 */
#define UV_IF_NAMESIZE 17

/**
 * One IP address of one network interface. `address.address4.sin_family` is `AF_INET` or
 * `AF_INET6`, and selects the valid member of both unions.
 */
typedef struct uv_interface_address_s {
  char* name;        /* The interface's name; on Windows, its friendly name in UTF-8. */
  char phys_addr[6]; /* The hardware (MAC) address, or zeros if there is none. */
  int is_internal;   /* Non-zero for a loopback interface. */
  union {
    struct sockaddr_in address4;
    struct sockaddr_in6 address6;
  } address; /* The IP address. */
  union {
    struct sockaddr_in netmask4;
    struct sockaddr_in6 netmask6;
  } netmask; /* The subnet mask of `address`. */
} uv_interface_address_t;

/**
 * Builds an IPv4 socket address from a string and a port.
 *
 * @param ip The address in dotted decimal notation, such as `"127.0.0.1"`.
 * @param port The port in host byte order, from 0 to 65535.
 * @param address Receives the socket address. It is overwritten even if `ip` or `port` is invalid.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `ip` or `address` is NULL, `ip` is malformed, or `port` is out of range.
 * @thread Any thread.
 */
UV_EXTERN int uv_ip4_addr(const char* ip, int port, struct sockaddr_in* address);

/**
 * Builds an IPv6 socket address from a string and a port.
 *
 * `ip` may end with a zone, which sets `sin6_scope_id`: an interface name, as in `"fe80::1%eth0"`,
 * or an index, as in `"fe80::1%2"`. An unknown interface name gives scope 0, which leaves the
 * choice of interface to the system.
 *
 * @param ip The address, such as `"::1"`, without brackets.
 * @param port The port in host byte order, from 0 to 65535.
 * @param address Receives the socket address. It is overwritten even if `ip` or `port` is invalid.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `ip` or `address` is NULL, `ip` is malformed, `port` is out of range, or a
 *   numeric zone exceeds `UINT32_MAX`.
 * @retval UV_EMFILE if_nametoindex(3) could not create the socket that it needs to resolve the
 *   zone.
 * @thread Any thread.
 */
UV_EXTERN int uv_ip6_addr(const char* ip, int port, struct sockaddr_in6* address);

/**
 * Formats the IP address of an IPv4 socket address in dotted decimal notation, without the port.
 *
 * @param address The socket address.
 * @param buffer Receives the NUL-terminated string. It is unchanged after an error.
 * @param size The size of `buffer` in bytes. `INET_ADDRSTRLEN` is enough for any address.
 * @return 0 on success, or an error code.
 * @retval UV_ENOSPC The string and its NUL exceed `size`.
 * @retval UV_EINVAL `address` or `buffer` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_ip4_name(const struct sockaddr_in* address, char* buffer, size_t size);

/**
 * Formats the IP address of an IPv6 socket address, without the port and the zone.
 *
 * @param address The socket address.
 * @param buffer Receives the NUL-terminated string. It is unchanged after an error.
 * @param size The size of `buffer` in bytes. `INET6_ADDRSTRLEN` is enough for any address.
 * @return 0 on success, or an error code.
 * @retval UV_ENOSPC The string and its NUL exceed `size`.
 * @retval UV_EINVAL `address` or `buffer` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_ip6_name(const struct sockaddr_in6* address, char* buffer, size_t size);

/**
 * Formats the IP address of a socket address as `uv_ip4_name` or `uv_ip6_name` does, according to
 * its family.
 *
 * @param address The socket address.
 * @param buffer Receives the NUL-terminated string. It is unchanged after an error.
 * @param size The size of `buffer` in bytes. `INET6_ADDRSTRLEN` is enough for any address.
 * @return 0 on success, or an error code.
 * @retval UV_EAFNOSUPPORT `address->sa_family` is neither `AF_INET` nor `AF_INET6`.
 * @retval UV_ENOSPC The string and its NUL exceed `size`.
 * @retval UV_EINVAL `address` or `buffer` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_ip_name(const struct sockaddr* address, char* buffer, size_t size);

/**
 * Parses an IP address into its binary form in network byte order, with inet_pton(3).
 *
 * @param family `AF_INET` or `AF_INET6`.
 * @param ip The address as a string. The zone of an IPv6 address, from `%` on, is ignored.
 * @param address Receives a `struct in_addr` for `AF_INET`, or a `struct in6_addr` for `AF_INET6`.
 *   It is unchanged after an error.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `ip` or `address` is NULL, or `ip` is not an address of `family`.
 * @retval UV_EAFNOSUPPORT `family` has another value.
 * @thread Any thread.
 */
UV_EXTERN int uv_inet_pton(int family, const char* ip, void* address);

/**
 * Formats a binary IP address as a string, with inet_ntop(3).
 *
 * @param family `AF_INET` or `AF_INET6`.
 * @param address A `struct in_addr` for `AF_INET`, or a `struct in6_addr` for `AF_INET6`.
 * @param buffer Receives the NUL-terminated string. It is unchanged after an error.
 * @param size The size of `buffer` in bytes. `INET6_ADDRSTRLEN` is enough for any address.
 * @return 0 on success, or an error code.
 * @retval UV_ENOSPC The string and its NUL exceed `size`.
 * @retval UV_EAFNOSUPPORT `family` has another value.
 * @retval UV_EINVAL `address` or `buffer` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_inet_ntop(int family, const void* address, char* buffer, size_t size);

/**
 * Copies the name of a network interface into `buffer`, with if_indextoname(3).
 *
 * @param index The interface index, as in `sin6_scope_id`.
 * @param buffer Receives the NUL-terminated name.
 * @param size On input, the size of `buffer` in bytes. On success, the length of the string without
 *   its NUL. After `UV_ENOBUFS`, the required size including the NUL.
 * @return 0 on success, or an error code.
 * @retval UV_ENXIO No interface has `index`.
 * @retval UV_ENOBUFS `buffer` is too small; `*size` is the required size.
 * @retval UV_EINVAL `buffer` or `size` is NULL, or `*size` is 0.
 * @retval UV_EMFILE The socket for the query could not be created.
 * @thread Any thread.
 */
UV_EXTERN int uv_if_indextoname(unsigned int index, char* buffer, size_t* size);

/**
 * Copies the string that identifies an interface after the `%` of a scoped IPv6 address into
 * `buffer`. On POSIX systems this is the same as `uv_if_indextoname`. On Windows it is `index` in
 * decimal, whether or not the interface exists.
 *
 * @param index The interface index, as in `sin6_scope_id`.
 * @param buffer Receives the NUL-terminated identifier.
 * @param size On input, the size of `buffer` in bytes. On success, the length of the string without
 *   its NUL. After `UV_ENOBUFS`, the required size including the NUL.
 * @return 0 on success, or an error code.
 * @retval UV_ENXIO No interface has `index` (POSIX systems only).
 * @retval UV_ENOBUFS `buffer` is too small; `*size` is the required size.
 * @retval UV_EINVAL `buffer` or `size` is NULL, or `*size` is 0.
 * @retval UV_EMFILE The socket for the query could not be created (POSIX systems only).
 * @thread Any thread.
 */
UV_EXTERN int uv_if_indextoiid(unsigned int index, char* buffer, size_t* size);

/**
 * Lists the IPv4 and IPv6 addresses of the interfaces that are up and running, one element for each
 * address. The caller frees the array with `uv_free_interface_addresses`.
 *
 * @param addresses Receives the array, or NULL if there is no address or the query fails.
 * @param count Receives the number of elements, which is 0 if the query fails.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL An argument is NULL.
 * @retval UV_ENOMEM The array could not be allocated.
 * @retval UV_EMFILE getifaddrs(3) could not create its socket.
 * @thread Any thread.
 */
UV_EXTERN int uv_interface_addresses(uv_interface_address_t** addresses, int* count);

/**
 * Frees an array from `uv_interface_addresses`, including the interface names.
 *
 * @param addresses The array, or NULL, which does nothing.
 * @param count The number of elements. It is ignored, because the array and its strings are one
 *   allocation.
 * @thread Any thread.
 */
UV_EXTERN void uv_free_interface_addresses(uv_interface_address_t* addresses, int count);

#endif
