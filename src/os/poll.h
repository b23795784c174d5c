// Platform interface: watching a descriptor that belongs to the program. Loop thread only.
#ifndef GY_OS_POLL_H
#define GY_OS_POLL_H

#include "uv.h"

// Fails as uv_poll_init describes. gy_handle_init has not been called yet.
int gy_os_poll_init(uv_loop_t* loop, uv_poll_t* poll, uv_os_sock_t socket);

// Replaces the interest with `events`, a mask of uv_poll_event. 0 unregisters the descriptor from
// the kernel before returning.
int gy_os_poll_set_interest(uv_poll_t* poll, int events);

// Called by the platform in the poll phase. `events` is a subset of the interest, or an error.
void gy_poll_on_event(uv_poll_t* poll, int events);

#endif
