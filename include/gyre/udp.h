/* UDP extensions for QUIC: local addresses, ECN, and several datagrams in one buffer.
 *
 * These functions take an ordinary `uv_udp_t`. Bind, connect, stop and close it as usual.
 */
#ifndef GYRE_UDP_H
#define GYRE_UDP_H

#include "../uv/udp.h"

/**
 * The Explicit Congestion Notification codepoint: two bits of the IP header. On a platform without
 * ECN support, datagrams are sent and received as `GYRE_ECN_NONE`.
 */
typedef enum {
  GYRE_ECN_NONE, /* The transport is not ECN-capable. */
  GYRE_ECN_ECT1, /* ECN-capable transport, ECT(1). */
  GYRE_ECN_ECT0, /* ECN-capable transport, ECT(0). */
  GYRE_ECN_CE    /* Congestion experienced. Windows rejects it in a send. */
} gyre_ecn_t;

/**
 * The addresses, segmentation and ECN codepoint of the datagrams in one buffer. For a send, a
 * member that is 0 or NULL selects the system's default. A dual-stack socket reports and accepts
 * IPv4 addresses in their IPv4-mapped IPv6 form.
 */
typedef struct {
  /* The sender, or the destination. For a send, NULL if and only if the handle is connected. */
  const struct sockaddr* remote;
  /* The address that received the datagrams, or the source address of a send, whose port is
   * ignored. A multicast or broadcast address cannot be a source. */
  const struct sockaddr* local;
  /* The size in bytes of each datagram but the last, which may be shorter. For a send it is at
   * most 65,535, and 0 sends the whole buffer as one datagram. */
  size_t segment_size;
  /* The codepoint that was received, or the one to set, which also sets the DSCP to 0. */
  gyre_ecn_t ecn;
} gyre_udp_info_t;

/**
 * A flag of `gyre_udp_recv_start` that lets the kernel coalesce several datagrams into one buffer
 * (generic receive offload). Only Linux 5.0 and later does so.
 */
enum { GYRE_UDP_GRO = 1 };

/**
 * Receives datagrams or an error, and returns ownership of the buffer that the allocation callback
 * supplied. It follows the rules of `uv_udp_recv_cb`, with `info` in place of the sender's address.
 *
 * @param udp The receiving handle.
 * @param size The number of bytes in `buf`, or a negative error code. 0 with a NULL `info` means
 *     that nothing was received; 0 with an `info` is an empty datagram.
 * @param buf The buffer. Its `base` can be NULL after an error. With `UV_UDP_MMSG_CHUNK` it is part
 *     of a larger buffer, and must not be freed.
 * @param info The datagrams' metadata, or NULL if there is no sender. It and its addresses, which
 *     are of the socket's family, are valid until this function returns. An error report of
 *     `UV_UDP_LINUX_RECVERR` sets only `remote`.
 * @param flags A combination of `UV_UDP_PARTIAL`, `UV_UDP_MMSG_CHUNK`, `UV_UDP_MMSG_FREE` and
 *     `UV_UDP_LINUX_RECVERR`.
 * @retval UV_ENOBUFS The allocation callback supplied no buffer, or with `GYRE_UDP_GRO` one of less
 *     than 65,535 bytes.
 * @retval UV_ECONNREFUSED An earlier datagram reached a closed port. Other socket errors are passed
 *     in the same way.
 */
typedef void (*gyre_udp_recv_cb)(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                                 const gyre_udp_info_t* info, unsigned int flags);

/**
 * Starts receiving as `uv_udp_recv_start` does, and also reports each datagram's local address and
 * ECN codepoint. `uv_udp_recv_stop` stops it. A handle that has no socket is first bound to 0.0.0.0
 * and an ephemeral port.
 *
 * `GYRE_UDP_GRO` stays in effect for the lifetime of the socket, so every later start of the handle
 * must pass it too.
 *
 * @param udp The handle.
 * @param allocate Supplies the buffer for each read. With `GYRE_UDP_GRO` it must supply at least
 *     65,535 bytes.
 * @param callback Receives each buffer.
 * @param flags 0 or `GYRE_UDP_GRO`.
 * @return 0 on success, or a negative error code, including any error of binding the socket.
 * @retval UV_EINVAL An argument is NULL, `udp` is closing, `flags` has an unknown bit, or `flags`
 *     lacks `GYRE_UDP_GRO` although an earlier start had it.
 * @retval UV_EALREADY `udp` is already receiving.
 * @retval UV_EAFNOSUPPORT The socket is neither IPv4 nor IPv6.
 * @retval UV_ENOMEM Memory allocation failed (Windows).
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_udp_recv_start(uv_udp_t* udp, uv_alloc_cb allocate, gyre_udp_recv_cb callback,
                                  unsigned int flags);

/**
 * Splits `buf` into datagrams of `info->segment_size` bytes, and sends them in the same queue as
 * `uv_udp_send`. The first datagram that fails completes the request with its error, and the
 * remaining ones are not sent.
 *
 * The buffer may hold any number of segments. They are sent with segmentation offload where the
 * kernel and the device support it, and otherwise one at a time. A handle that has no socket is
 * first bound to the wildcard address and an ephemeral port.
 *
 * @param request The request, which needs no initialization. It must remain valid until `callback`
 *     is called.
 * @param udp The handle.
 * @param buf The payload, of at most `INT_MAX` bytes. The `uv_buf_t` is copied, but the bytes must
 *     remain valid until `callback` is called.
 * @param info The addresses, segment size and ECN codepoint. It and its addresses are copied.
 * @param callback The completion callback, or NULL.
 * @return 0 if the request was queued, or a negative error code, in which case `callback` is not
 *     called.
 * @retval UV_EINVAL `request`, `udp`, `buf` or `info` is NULL; `buf` is too long; `segment_size`
 *     exceeds 65,535; `ecn` is unknown; an address is not an IP address; or one address is IPv4 and
 *     the other IPv6.
 * @retval UV_EBADF `udp` is closing.
 * @retval UV_EDESTADDRREQ `info->remote` is NULL and `udp` is not connected.
 * @retval UV_EISCONN `info->remote` is not NULL and `udp` is connected.
 * @retval UV_EAFNOSUPPORT The socket is neither IPv4 nor IPv6.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_udp_send(uv_udp_send_t* request, uv_udp_t* udp, const uv_buf_t* buf,
                            const gyre_udp_info_t* info, uv_udp_send_cb callback);

/**
 * Sends as many of the datagrams as the kernel accepts immediately, and queues nothing. The
 * datagrams are formed as in `gyre_udp_send`.
 *
 * @param udp The handle.
 * @param buf The payload, of at most `INT_MAX` bytes. It is not used after the call.
 * @param info The addresses, segment size and ECN codepoint. It is not used after the call.
 * @return The number of bytes sent, which is a whole number of datagrams and can be less than
 *     `buf->len`; or a negative error code if no datagram was sent.
 * @retval UV_EAGAIN The socket's send buffer is full, or the callback of an earlier send request
 *     has not been called yet.
 * @retval UV_EINVAL, UV_EBADF, UV_EDESTADDRREQ, UV_EISCONN, UV_EAFNOSUPPORT The same conditions as
 *     for `gyre_udp_send`.
 * @retval UV_EMSGSIZE The first datagram is too large for the protocol.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_udp_try_send(uv_udp_t* udp, const uv_buf_t* buf, const gyre_udp_info_t* info);

#endif
