// UDP test fixture: handles bound to the loopback interface, and receive callbacks that write to
// the event log of harness.h.
#ifndef TEST_SUPPORT_UDP_FIXTURE_H
#define TEST_SUPPORT_UDP_FIXTURE_H

#include "os/udp.h"
#include "support/native_io.h"

enum { CHUNK_SIZE = 64 * 1024 };

// State shared by allocate_datagram_buffer and log_datagram. Opening a handle resets it.
typedef struct {
  size_t buffer_size;            // Size of each receive buffer. At most 40 * CHUNK_SIZE.
  int outstanding_buffer_count;  // Buffers allocated and not yet returned.
  int received_count;            // Datagrams and receive errors.
  gy_ip_address_t last_sender;
} udp_receiver_t;
extern udp_receiver_t udp_receiver;

// Initializes `udp` with `init_flags`, binds it to an ephemeral port of `ip` with `bind_flags`, and
// returns the bound address. Skips the test if `ip` is IPv6 and IPv6 is unavailable.
gy_ip_address_t open_udp_with_flags(uv_udp_t* udp, const char* ip, unsigned init_flags,
                                    unsigned bind_flags);
gy_ip_address_t open_udp(uv_udp_t* udp);

// Returns an address on `ip` that answers datagrams with ICMP port unreachable. `placeholder` is
// bound to the port, so that no other process can use it, and connected to itself, so that it
// matches no other sender.
gy_ip_address_t reserve_unreachable_udp_port(uv_udp_t* placeholder, const char* ip);

// Sends `string` with uv_udp_try_send, and asserts that all of it was sent.
void send_udp_string(uv_udp_t* udp, const char* string, const gy_ip_address_t* address);

void allocate_datagram_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf);

// Logs "[PAYLOAD]" or the error name, followed by "+FLAGS" if `flags` is nonzero. Logs "free" for
// UV_UDP_MMSG_FREE, and nothing for any other buffer that is returned unused.
void log_datagram(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf, const struct sockaddr* sender,
                  unsigned flags);

#endif
