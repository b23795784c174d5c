// Listening streams. Loop thread only.
#ifndef GY_WIN_STREAM_LISTENER_H
#define GY_WIN_STREAM_LISTENER_H

#include "win/stream/driver.h"

// AcceptEx stores two addresses, and requires 16 extra bytes for each. A listener from uv_tcp_open
// may have any address family.
enum { ACCEPT_ADDRESS_SIZE = sizeof(struct sockaddr_storage) + 16 };

// One accept operation. A listener has several, because each must be started before its connection
// arrives.
typedef struct gy_acceptor_s {
  gy_operation_t operation;
  gy_link_t listener_link;
  gy_link_t completed_link;
  HANDLE connection;       // A socket or a pipe, or INVALID_HANDLE_VALUE.
  bool is_initial_accept;  // Set for the listener's first acceptor; the driver clears it.
  char addresses[2 * ACCEPT_ADDRESS_SIZE];
} gy_acceptor_t;

// Called by a driver's `listen` function. Creates `count` acceptors and keeps them pending.
int gy_listener_start(uv_stream_t* stream, unsigned count);

// These two functions are also valid for a stream that is not listening.
bool gy_listener_has_connection(const uv_stream_t* stream);
void gy_listener_close(uv_stream_t* stream);

#endif
