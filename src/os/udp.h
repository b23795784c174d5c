// Platform interface: datagram sockets. Loop thread only.
//
// The portable code handles ordering, queue sizes, cancellation and callbacks. The platform only
// attempts non-blocking operations and reports readiness. A completion-based platform adapts as it
// does for streams: a completed zero-byte peek means "readable", a send that cannot complete
// immediately returns SEND_PENDING, and the handle counts a pending operation, which delays its
// close callback, while the kernel has one in flight.
#ifndef GY_OS_UDP_H
#define GY_OS_UDP_H

#include <stdbool.h>

#include "os/socket.h"

enum { MAX_DATAGRAMS_PER_SEND = 64, MAX_DATAGRAMS_PER_RECEIVE = 32 };

// Returned by gy_os_udp_send if the first request is in flight in the kernel. The platform calls
// gy_udp_on_sent when it completes.
#define SEND_PENDING ((int)UV_ERRNO_MAX)

// The fields of a datagram's IP header other than the peer address.
typedef struct {
  // The local address, without a port. Its family is AF_UNSPEC if it is unspecified.
  gy_ip_address_t local;
  // The ECN codepoint. A received value may include the DSCP bits of the same byte.
  uint8_t ecn;
  // The destination is an IPv4 host. Used only for sending, where `local` is never an IPv4-mapped
  // address.
  bool is_ipv4;
} gy_packet_info_t;

typedef struct {
  const uv_buf_t* bufs;
  unsigned buf_count;
  socklen_t address_size;
  const struct sockaddr* address;  // NULL for the connected peer.
  size_t size;                     // The total size of `bufs` in bytes.
  // NULL for the try_send functions, which must not result in SEND_PENDING.
  uv_udp_send_t* request;
  const gy_packet_info_t* packet_info;  // May be NULL. Otherwise `buf_count` is 1.
} gy_outgoing_datagram_t;

typedef struct {
  size_t size;  // Bytes stored; at most the buffer size.
  bool is_truncated;
  struct sockaddr_storage sender;  // Zero-padded, unless it is an IP address.
  // The following members are set only if gy_udp_needs_packet_info returns true.
  gy_packet_info_t packet_info;
  size_t segment_size;  // 0 unless GRO has coalesced several datagrams.
} gy_incoming_datagram_t;

static inline bool gy_udp_needs_packet_info(const uv_udp_t* udp) {
  return udp->extra.udp.needs_packet_info;
}

// Returns true if one gy_os_udp_receive call can return several datagrams.
bool gy_os_udp_has_recvmmsg(void);

// Returns the size in bytes of the destination `address`, or 0 if its family is unsupported.
socklen_t gy_os_udp_get_address_size(const struct sockaddr* address);

void gy_os_udp_init(uv_udp_t* udp);
bool gy_os_udp_is_open(const uv_udp_t* udp);

// These three functions require a handle without a socket, and leave it without one on error.
int gy_os_udp_create(uv_udp_t* udp, int family);
int gy_os_udp_adopt(uv_udp_t* udp, uv_os_sock_t socket);
int gy_os_udp_open(uv_udp_t* udp, uv_os_sock_t socket, unsigned flags);

// Closes the socket, if any. gy_udp_on_sent is still called for a send that is in flight.
void gy_os_udp_close(uv_udp_t* udp);

// Enables or disables gy_udp_on_readable (`is_reading`) and gy_udp_on_writable (`is_writing`). Both
// are level-triggered.
void gy_os_udp_set_interest(uv_udp_t* udp, bool is_reading, bool is_writing);

// The following functions require the handle to have a socket. If the kernel rejects an operation
// on an unbound socket, the platform binds the socket first.

// The caller has validated `flags` for the family of `address`.
int gy_os_udp_bind(uv_udp_t* udp, const struct sockaddr* address, unsigned flags);

// Connects the socket to `address`, or disconnects it if `address` is NULL.
int gy_os_udp_connect(uv_udp_t* udp, const struct sockaddr* address);

// Calls setsockopt on the socket. Returns 0 or a UV_E* code.
int gy_os_udp_set_option(uv_udp_t* udp, int level, int name, const void* value, socklen_t size);

// Makes the kernel report the local address and ECN bits of received datagrams, as far as it
// supports them. The socket's family is AF_INET or AF_INET6.
int gy_os_udp_enable_packet_info(uv_udp_t* udp);

// Enables generic receive offload (GRO), which coalesces datagrams of one flow, if the kernel
// supports it. It cannot be disabled again.
void gy_os_udp_enable_gro(uv_udp_t* udp);

// Sends a prefix of `datagrams`, in order. Returns the number sent, which is at least 1. Otherwise
// returns UV_EAGAIN, SEND_PENDING or another error, which applies only to the first datagram.
int gy_os_udp_send(uv_udp_t* udp, const gy_outgoing_datagram_t datagrams[], unsigned count);

// Receives up to `count` datagrams into consecutive chunks of `buffer`, each of `buffer_size`
// bytes. Returns the number received, which is at least 1, or UV_EAGAIN or another error.
int gy_os_udp_receive(uv_udp_t* udp, char* buffer, size_t buffer_size,
                      gy_incoming_datagram_t datagrams[], unsigned count);

// Removes one entry from the socket's error queue, which UV_UDP_LINUX_RECVERR enables. Returns
// false if the queue is empty. Otherwise sets `*error`, and sets `*offender` to the host that
// reported the error, or its family to AF_UNSPEC if that is unknown.
bool gy_os_udp_read_error_queue(uv_udp_t* udp, int* error, struct sockaddr_storage* offender);

// The platform calls the following functions in the poll phase. They run user callbacks, which may
// close the handle.

void gy_udp_on_readable(uv_udp_t* udp, bool has_queued_errors);
void gy_udp_on_writable(uv_udp_t* udp);
void gy_udp_on_sent(uv_udp_send_t* request, int status);

// Reports that the platform cannot poll the socket. Receiving and all queued sends fail with
// `error`.
void gy_udp_on_failed(uv_udp_t* udp, int error);

#endif
