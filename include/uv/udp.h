/* UDP sockets over IPv4 and IPv6.
 *
 * If a handle has no socket, connecting, sending, starting to receive or joining a multicast group
 * creates one, and binds it to the wildcard address and an ephemeral port. Those calls can
 * therefore also return the errors of socket(2) and bind(2), such as `UV_EMFILE`. The functions
 * that set other options require an existing socket.
 *
 * The caller owns each handle, and keeps it valid until the callback of `uv_close` has run.
 */
#ifndef GY_UV_UDP_H
#define GY_UV_UDP_H

#include "stream.h"

/** The flags of the UDP functions and of the receive callback. */
enum uv_udp_flags {
  /* For `uv_udp_bind`: disable dual-stack mode, so that an IPv6 socket receives no IPv4. */
  UV_UDP_IPV6ONLY = 1,
  /* For `uv_udp_bind`: sockets that all set this may bind one address. The last one receives. */
  UV_UDP_REUSEADDR = 4,
  /* For `uv_udp_bind`: distribute datagrams among all sockets that set this on one port. */
  UV_UDP_REUSEPORT = 64,
  /* For `uv_udp_bind` on Linux: pass ICMP errors to the receive callback, with this flag set. */
  UV_UDP_LINUX_RECVERR = 32,
  /* For `uv_udp_init_ex` on Linux: use recvmmsg(2), with one datagram in each 64 KiB of buffer. */
  UV_UDP_RECVMMSG = 256,
  /* For the receive callback: the datagram exceeded the buffer, and the excess was discarded. */
  UV_UDP_PARTIAL = 2,
  /* For the receive callback: `buf` is a slice of the allocated buffer. Do not free it. */
  UV_UDP_MMSG_CHUNK = 8,
  /* For the receive callback: there is no datagram, and `buf` is the whole buffer, to be freed. */
  UV_UDP_MMSG_FREE = 16
};

/** The operation of `uv_udp_set_membership` and `uv_udp_set_source_membership`. */
typedef enum {
  UV_LEAVE_GROUP, /* Stop receiving the group's datagrams. */
  UV_JOIN_GROUP   /* Start receiving the group's datagrams. */
} uv_membership;

/**
 * Receives the result of `uv_udp_send`. The program may now free or reuse the request and the
 * datagram's bytes.
 *
 * @param request The completed request.
 * @param status 0 if the kernel accepted the datagram, which does not mean that it was delivered;
 *   or an error code, including those of sendmsg(2).
 * @retval UV_ECANCELED The handle was closed before the datagram was sent.
 * @retval UV_EMSGSIZE The datagram is too large.
 * @retval UV_ENETUNREACH There is no route to the destination.
 * @retval UV_EACCES The destination is a broadcast address, and `uv_udp_set_broadcast` has not
 *   permitted that.
 * @thread The loop's thread.
 */
typedef void (*uv_udp_send_cb)(uv_udp_send_t* request, int status);

/**
 * Receives a datagram or an error, or returns an unused buffer. Receiving continues after an error,
 * unless the loop can no longer poll the socket; `buf` is then empty.
 *
 * Each buffer from the allocation callback is returned to the program in exactly one call that
 * lacks `UV_UDP_MMSG_CHUNK`, even if the handle was stopped or closed after a chunk. With
 * `UV_UDP_RECVMMSG`, that call follows the chunks and has `UV_UDP_MMSG_FREE`.
 *
 * @param udp The handle that is receiving.
 * @param size The number of bytes stored at `buf->base`, or an error code, including those of
 *   recvmsg(2). 0 is an empty datagram if `sender` is not NULL, and otherwise only returns the
 *   buffer.
 * @param buf The buffer from the allocation callback, or with `UV_UDP_MMSG_CHUNK` a slice of it.
 * @param sender The source address, or NULL if there is no datagram. With `UV_UDP_LINUX_RECVERR`,
 *   the node that reported the error, if it is known. It is valid until the callback returns.
 * @param flags A combination of `UV_UDP_PARTIAL`, `UV_UDP_MMSG_CHUNK`, `UV_UDP_MMSG_FREE` and
 *   `UV_UDP_LINUX_RECVERR`.
 * @retval UV_ENOBUFS The allocation callback supplied an empty buffer.
 * @retval UV_ECONNREFUSED An earlier datagram reached a closed port, and the handle is connected or
 *   has `UV_UDP_LINUX_RECVERR`.
 * @thread The loop's thread.
 */
typedef void (*uv_udp_recv_cb)(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                               const struct sockaddr* sender, unsigned int flags);

/** A handle for a UDP socket. It is active while it is receiving or has pending send requests. */
struct uv_udp_s {
  GY_HANDLE_FIELDS
  size_t send_queue_size;  /* Read-only: bytes in send requests whose callbacks have not run. */
  size_t send_queue_count; /* Read-only: the number of those requests. */
  /* Private. */
  uv_alloc_cb alloc_cb;
  uv_udp_recv_cb recv_cb;
  gy_link_t sends;              /* Requests that the kernel has not accepted, oldest first. */
  gy_io_t io_watcher;           /* Programs read `io_watcher.fd` at this offset. */
  gy_link_t finished_sends;     /* Requests that wait for their callbacks. */
  uint32_t throttled_iteration; /* The last loop iteration that processed the send queue. */
  int max_segment_size;         /* The largest segment size for which UDP_SEGMENT may be tried. */
  uint16_t family;
  uint8_t send_state;
  uint8_t is_throttled; /* The remaining sends and callbacks wait for the next iteration. */
  uint8_t is_connected;
  uint8_t is_recvmmsg_enabled;
};

/** A request that sends one datagram. `uv_cancel` cannot cancel it. */
struct uv_udp_send_s {
  GY_REQUEST_FIELDS
  uv_udp_t* handle;  /* Read-only: the handle that sends the datagram. */
  uv_udp_send_cb cb; /* Private. */
  /* Private. */
  struct sockaddr_storage destination;
  gy_buffers_t payload;
  size_t size;
  socklen_t destination_size;
  uint16_t segment_size;
  uint8_t has_packet_info;
  void* reserved[1];
};

/**
 * Initializes a UDP handle without creating a socket.
 *
 * @param loop The loop that the handle belongs to.
 * @param udp The handle to initialize.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_init(uv_loop_t* loop, uv_udp_t* udp);

/**
 * Initializes a UDP handle, and optionally creates its socket, unbound, so that options can be set
 * on it. After an error the handle is not initialized, and must not be closed.
 *
 * With `UV_UDP_RECVMMSG`, one system call receives up to 32 datagrams, one in each 64 KiB of the
 * allocated buffer. A buffer of less than 64 KiB receives one datagram.
 *
 * @param loop The loop that the handle belongs to.
 * @param udp The handle to initialize.
 * @param flags The address family in the low 8 bits: `AF_INET`, `AF_INET6`, or `AF_UNSPEC` to
 *   create no socket. It may be combined with `UV_UDP_RECVMMSG`.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `flags` has another family or an unknown bit.
 * @retval UV_EAFNOSUPPORT socket(2) does not support the family on this system.
 * @retval UV_EMFILE The limit on descriptors was reached.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_init_ex(uv_loop_t* loop, uv_udp_t* udp, unsigned int flags);

/**
 * Attaches an existing datagram socket to the handle. This is `uv_udp_open_ex` with
 * `UV_UDP_REUSEADDR`.
 *
 * @param udp An initialized UDP handle that has no socket.
 * @param socket The socket. The handle owns it after success, and the caller after an error.
 * @return 0 on success, or an error code of `uv_udp_open_ex`.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_open(uv_udp_t* udp, uv_os_sock_t socket);

/**
 * Attaches an existing datagram socket to the handle, and makes it non-blocking. If the socket is
 * connected, so is the handle.
 *
 * On success the handle owns `socket`, and `uv_close` closes it unless it is descriptor 0, 1 or 2.
 * After an error the caller still owns it.
 *
 * @param udp An initialized UDP handle that has no socket.
 * @param socket A datagram socket of any family. On Windows it must be overlapped.
 * @param flags 0, or a combination of `UV_UDP_REUSEADDR` and `UV_UDP_REUSEPORT` to set on the
 *   socket.
 * @return 0 on success, or an error code.
 * @retval UV_EBUSY The handle already has a socket.
 * @retval UV_EEXIST The loop is already polling `socket` (POSIX systems only).
 * @retval UV_EBADF `socket` is not open.
 * @retval UV_ENOTSOCK `socket` is not a socket.
 * @retval UV_EINVAL `flags` has another bit, the handle is closing, or on Windows `socket` is not
 *   overlapped.
 * @retval UV_ENOTSUP `UV_UDP_REUSEPORT` is set on a system other than Linux and FreeBSD.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_open_ex(uv_udp_t* udp, uv_os_sock_t socket, unsigned int flags);

/**
 * Binds the handle to a local address, with bind(2), and creates its socket if necessary. After an
 * error, a socket that this call created is closed, so the next attempt may use another family.
 *
 * @param udp An initialized UDP handle.
 * @param address An `AF_INET` or `AF_INET6` address. With port 0 the kernel selects a free port,
 *   which `uv_udp_getsockname` returns.
 * @param flags 0, or a combination of `UV_UDP_IPV6ONLY`, `UV_UDP_REUSEADDR`, `UV_UDP_REUSEPORT` and
 *   `UV_UDP_LINUX_RECVERR`.
 * @return 0 on success, or an error code.
 * @retval UV_EADDRINUSE Another socket is bound to `address`.
 * @retval UV_EADDRNOTAVAIL `address` does not belong to a local interface.
 * @retval UV_EACCES The port is privileged.
 * @retval UV_EINVAL `address` is NULL, or its family is not IP or differs from the socket's;
 *   `flags` has another bit, or `UV_UDP_IPV6ONLY` with an IPv4 address; or the handle is already
 *   bound or is closing.
 * @retval UV_ENOTSUP `UV_UDP_REUSEPORT` is set on a system other than Linux and FreeBSD.
 * @retval UV_EMFILE The socket could not be created because of the limit on descriptors.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_bind(uv_udp_t* udp, const struct sockaddr* address, unsigned int flags);

/**
 * Connects the handle to one peer, with connect(2), or disconnects it. A connected handle sends
 * only to that peer and receives only from it. No packet is exchanged, and the call completes
 * immediately. Queued datagrams are first passed to the kernel, as far as it accepts them.
 *
 * @param udp An initialized UDP handle.
 * @param address The peer's address, or NULL to disconnect.
 * @return 0 on success, or an error code.
 * @retval UV_EISCONN `address` is given and the handle is already connected. Disconnect it first.
 * @retval UV_ENOTCONN `address` is NULL and the handle is not connected.
 * @retval UV_EINVAL The family of `address` is not `AF_INET`, `AF_INET6` or, on POSIX systems,
 *   `AF_UNIX`; or the handle is closing.
 * @retval UV_ENETUNREACH There is no route to `address`.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_connect(uv_udp_t* udp, const struct sockaddr* address);

/**
 * Gets the local address of the socket, with getsockname(2).
 *
 * @param udp An initialized UDP handle.
 * @param address Receives the address, truncated to `*size` bytes. A `struct sockaddr_storage` is
 *   large enough.
 * @param size On input, the size of `address` in bytes. On success, the full length of the address.
 * @return 0 on success, or an error code.
 * @retval UV_EBADF The handle has no socket.
 * @retval UV_EINVAL `address` or `size` is NULL, or `*size` is negative.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_getsockname(const uv_udp_t* udp, struct sockaddr* address, int* size);

/**
 * Gets the address of the peer of a connected handle, with getpeername(2).
 *
 * @param udp An initialized UDP handle.
 * @param address Receives the address, truncated to `*size` bytes. A `struct sockaddr_storage` is
 *   large enough.
 * @param size On input, the size of `address` in bytes. On success, the full length of the address.
 * @return 0 on success, or an error code.
 * @retval UV_ENOTCONN The socket is not connected.
 * @retval UV_EBADF The handle has no socket.
 * @retval UV_EINVAL `address` or `size` is NULL, or `*size` is negative.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_getpeername(const uv_udp_t* udp, struct sockaddr* address, int* size);

/**
 * Joins or leaves a multicast group on one interface. Bind the handle to the group's port first:
 * otherwise it is bound to an ephemeral port, with `UV_UDP_REUSEADDR`.
 *
 * @param udp An initialized UDP handle.
 * @param group The multicast group's IPv4 or IPv6 address, as a string.
 * @param interface_address The local interface: its IPv4 address, or an IPv6 address whose zone
 *   names it, such as `"::%eth0"`. With NULL the system selects the interface.
 * @param membership `UV_JOIN_GROUP` or `UV_LEAVE_GROUP`.
 * @return 0 on success, or an error code, including one from setsockopt(2).
 * @retval UV_EINVAL `group` is NULL or not a multicast address, an address is malformed, the
 *   addresses have different families, `membership` is unknown, or the handle is closing.
 * @retval UV_ENODEV The interface does not exist, or no interface has a route to the group.
 * @retval UV_EADDRINUSE The socket has already joined the group on that interface.
 * @retval UV_EADDRNOTAVAIL The socket is not a member of the group that it tries to leave.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_set_membership(uv_udp_t* udp, const char* group, const char* interface_address,
                                    uv_membership membership);

/**
 * Joins or leaves a multicast group as `uv_udp_set_membership` does, for the datagrams of one
 * sender only (source-specific multicast).
 *
 * @param udp An initialized UDP handle.
 * @param group The multicast group's IPv4 or IPv6 address, as a string.
 * @param interface_address The local interface: its IPv4 address, or an IPv6 address whose zone
 *   names it, such as `"::%eth0"`. With NULL the system selects the interface.
 * @param source The sender's address as a string, in the family of `group`.
 * @param membership `UV_JOIN_GROUP` or `UV_LEAVE_GROUP`.
 * @return 0 on success, or an error code: those of `uv_udp_set_membership`, and the following.
 * @retval UV_EINVAL `source` is NULL, is malformed or has another family.
 * @retval UV_ENOSYS The system does not support source-specific multicast.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_set_source_membership(uv_udp_t* udp, const char* group,
                                           const char* interface_address, const char* source,
                                           uv_membership membership);

/**
 * Sets whether the multicast datagrams that the socket sends are also delivered to group members on
 * this host, which they are by default. On Windows the option applies to the receiving socket
 * instead.
 *
 * @param udp An initialized UDP handle.
 * @param enable Non-zero to enable local delivery, or 0 to disable it.
 * @return 0 on success, or an error code.
 * @retval UV_EBADF The handle has no socket.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_set_multicast_loop(uv_udp_t* udp, int enable);

/**
 * Sets the time to live (for IPv6, the hop limit) of outgoing multicast datagrams.
 *
 * @param udp An initialized UDP handle.
 * @param ttl The number of hops, from 0 to 255, or -1 for the default of 1.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `ttl` is out of range.
 * @retval UV_EBADF The handle has no socket.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_set_multicast_ttl(uv_udp_t* udp, int ttl);

/**
 * Selects the interface through which the socket sends multicast datagrams.
 *
 * @param udp An initialized UDP handle.
 * @param interface_address The local interface: its IPv4 address, or an IPv6 address whose zone
 *   names it, such as `"::%eth0"`. With NULL the system selects the interface.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `interface_address` is malformed.
 * @retval UV_EADDRNOTAVAIL No interface has that IPv4 address.
 * @retval UV_EBADF The handle has no socket.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_set_multicast_interface(uv_udp_t* udp, const char* interface_address);

/**
 * Sets `SO_BROADCAST`, which permits sending to broadcast addresses. It is disabled by default.
 *
 * @param udp An initialized UDP handle.
 * @param enable Non-zero to permit broadcasts, or 0 to forbid them.
 * @return 0 on success, or an error code.
 * @retval UV_EBADF The handle has no socket.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_set_broadcast(uv_udp_t* udp, int enable);

/**
 * Sets the time to live (for IPv6, the hop limit) of outgoing unicast datagrams.
 *
 * @param udp An initialized UDP handle.
 * @param ttl The number of hops, from 1 to 255.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `ttl` is out of range.
 * @retval UV_EBADF The handle has no socket.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_set_ttl(uv_udp_t* udp, int ttl);

/**
 * Sends one datagram. If the handle has no other pending request, the datagram is passed to the
 * kernel before this returns, unless the send buffer is full. Otherwise it is queued, and the loop
 * sends the queue in order, in as few system calls as possible.
 *
 * The array `bufs` and `address` are copied. The request and the bytes must stay valid until
 * `callback` runs, which is never inside this call. An I/O error is passed to `callback`, and does
 * not affect other requests.
 *
 * @param request The request. It needs no initialization.
 * @param udp An initialized UDP handle.
 * @param bufs The buffers whose concatenation is the datagram, which may be empty.
 * @param buf_count The number of elements in `bufs`, from 1 to 1,048,576.
 * @param address The destination. It must be NULL if the handle is connected, and only then.
 * @param callback Receives the result. May be NULL.
 * @return 0 if the request was submitted, or an error code. After an error `callback` does not run.
 * @retval UV_EISCONN `address` is given and the handle is connected.
 * @retval UV_EDESTADDRREQ `address` is NULL and the handle is not connected.
 * @retval UV_EINVAL `request` or `bufs` is NULL, `buf_count` is out of range, the total length
 *   exceeds `SSIZE_MAX`, or the family of `address` is not supported.
 * @retval UV_EBADF The handle is closing.
 * @retval UV_ENOMEM The copy of an array of more than 4 buffers could not be allocated.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_send(uv_udp_send_t* request, uv_udp_t* udp, const uv_buf_t bufs[],
                          unsigned int buf_count, const struct sockaddr* address,
                          uv_udp_send_cb callback);

/**
 * Sends one datagram immediately, or fails without queuing it. The caller may reuse the buffers
 * when this returns.
 *
 * @param udp An initialized UDP handle.
 * @param bufs The buffers whose concatenation is the datagram, which may be empty.
 * @param buf_count The number of elements in `bufs`, from 1 to 1,048,576.
 * @param address The destination. It must be NULL if the handle is connected, and only then.
 * @return The size of the datagram in bytes, or an error code, including those of sendmsg(2).
 * @retval UV_EAGAIN The kernel's send buffer is full, or the callback of a send request has not run
 *   yet.
 * @retval UV_EMSGSIZE The datagram is too large.
 * @retval UV_EISCONN `address` is given and the handle is connected.
 * @retval UV_EDESTADDRREQ `address` is NULL and the handle is not connected.
 * @retval UV_EINVAL `bufs` is NULL, `buf_count` is out of range, the total length exceeds
 *   `SSIZE_MAX`, or the family of `address` is not supported.
 * @retval UV_EBADF The handle is closing.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_try_send(uv_udp_t* udp, const uv_buf_t bufs[], unsigned int buf_count,
                              const struct sockaddr* address);

/**
 * Sends several datagrams immediately, in order and in as few system calls as possible, and queues
 * nothing. It stops at the first datagram that cannot be sent. It does not create a socket.
 *
 * @param udp A UDP handle that has a socket.
 * @param datagram_count The number of datagrams, at most `INT32_MAX`, and the length of each of the
 *   three arrays.
 * @param bufs For each datagram, its array of buffers.
 * @param buf_counts For each datagram, its number of buffers, from 1 to 1,048,576.
 * @param addresses For each datagram, its destination. For a connected handle, the array or its
 *   elements are NULL.
 * @param flags Must be 0.
 * @return The number of datagrams sent, which may be less than `datagram_count`. If the first one
 *   fails, its error code, including those of sendmsg(2).
 * @retval UV_EAGAIN The kernel's send buffer is full, or the callback of a send request has not run
 *   yet.
 * @retval UV_EINVAL The handle has no socket, `flags` is not 0, `datagram_count` is too large,
 *   `bufs` or `buf_counts` is NULL, or the first datagram is invalid as for `uv_udp_try_send`.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_try_send2(uv_udp_t* udp, unsigned int datagram_count, uv_buf_t* bufs[],
                               unsigned int buf_counts[], struct sockaddr* addresses[],
                               unsigned int flags);

/**
 * Starts receiving. Whenever a datagram is available, the loop obtains a buffer from `alloc_cb`,
 * receives into it and passes it to `callback`. A handle that has no socket is bound to `0.0.0.0`
 * and an ephemeral port.
 *
 * @param udp An initialized UDP handle.
 * @param alloc_cb Supplies the buffer for each system call. The suggested size is 64 KiB.
 * @param callback Receives each buffer and the result.
 * @return 0 on success, or an error code.
 * @retval UV_EALREADY The handle is already receiving. Its callbacks are unchanged.
 * @retval UV_EINVAL `alloc_cb` or `callback` is NULL, the handle is closing, or
 *   `gyre_udp_recv_start` has enabled `GYRE_UDP_GRO` on it.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_recv_start(uv_udp_t* udp, uv_alloc_cb alloc_cb, uv_udp_recv_cb callback);

/**
 * Stops receiving. Datagrams that arrive later stay in the kernel's buffer, as far as it has
 * capacity. Chunks that recvmmsg(2) has read but that were not yet delivered are discarded, and the
 * `UV_UDP_MMSG_FREE` callback for their buffer still runs. On a handle that is not receiving, this
 * does nothing.
 *
 * @param udp An initialized UDP handle.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_recv_stop(uv_udp_t* udp);

/**
 * Tests whether the handle receives with recvmmsg(2). An allocation callback can use this to decide
 * whether to supply a multiple of 64 KiB.
 *
 * @param udp An initialized UDP handle.
 * @return 1 if `uv_udp_init_ex` was given `UV_UDP_RECVMMSG` and the system supports it, and
 *   otherwise 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_udp_using_recvmmsg(const uv_udp_t* udp);

/**
 * Gets the total size of the send requests whose callbacks have not run, including those that the
 * kernel has already accepted.
 *
 * @param udp An initialized UDP handle.
 * @return `udp->send_queue_size`, in bytes.
 * @thread The loop's thread.
 */
UV_EXTERN size_t uv_udp_get_send_queue_size(const uv_udp_t* udp);

/**
 * Gets the number of send requests whose callbacks have not run, including those that the kernel
 * has already accepted.
 *
 * @param udp An initialized UDP handle.
 * @return `udp->send_queue_count`.
 * @thread The loop's thread.
 */
UV_EXTERN size_t uv_udp_get_send_queue_count(const uv_udp_t* udp);

#endif
