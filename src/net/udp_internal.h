// Declarations shared by the portable UDP source files. Loop thread only.
#ifndef GY_NET_UDP_INTERNAL_H
#define GY_NET_UDP_INTERNAL_H

#include "core/handle.h"
#include "gyre/udp.h"
#include "os/udp.h"

// Values of `udp->send_state`, which describes the first request of `udp->sends`.
enum {
  SEND_READY,
  SEND_WOULD_BLOCK,  // The send returned UV_EAGAIN; gy_udp_on_writable retries it.
  SEND_IN_FLIGHT,    // The send returned SEND_PENDING; gy_udp_on_sent completes it.
};

enum { UDP_REUSE_FLAGS = UV_UDP_REUSEADDR | UV_UDP_REUSEPORT };

static inline bool gy_udp_is_closing(const uv_udp_t* udp) {
  return gy_handle_is_closing((const uv_handle_t*)udp);
}

static inline bool gy_udp_has_ip_family(const uv_udp_t* udp) {
  return udp->family == AF_INET || udp->family == AF_INET6;
}

// Creates an unbound socket of `family` for a handle that has none.
int gy_udp_create_socket(uv_udp_t* udp, int family);

// If `udp` has no socket, creates one of `family` and binds it, with `flags`, to an ephemeral port
// of the wildcard address.
int gy_udp_ensure_socket(uv_udp_t* udp, int family, unsigned flags);

// Updates the handle's active flag and the platform's event interest from the receive and send
// state.
void gy_udp_update_interest(uv_udp_t* udp);

// Sends queued datagrams until the queue is empty or a send would block. Runs no callback.
void gy_udp_flush_sends(uv_udp_t* udp);

// Finishes every request that is not in flight with `status`, then runs the callbacks of all
// finished requests.
void gy_udp_fail_sends(uv_udp_t* udp, int status);

void gy_udp_run_deferred(uv_handle_t* handle);
bool gy_udp_finish_close(uv_handle_t* handle);

// Stops receiving and, if the handle was receiving, passes `error` to the receive callback.
void gy_udp_fail_receiving(uv_udp_t* udp, int error);

// Converts the local address and ECN codepoint of `info` to `*packet_info`. `udp` must have a
// socket that can send to `info->remote`. Returns UV_EAFNOSUPPORT if it is not an IP socket, and
// UV_EINVAL if the source and the destination have different IP versions.
int gy_udp_build_packet_info(uv_udp_t* udp, const gyre_udp_info_t* info,
                             gy_packet_info_t* packet_info);

// Returns the `info` argument of a gyre_udp_recv_cb for `datagram`. The result points into
// `*datagram`, and to `*local`, where the local address is stored.
gyre_udp_info_t gy_udp_build_receive_info(uv_udp_t* udp, const gy_incoming_datagram_t* datagram,
                                          gy_ip_address_t* local);

#endif
