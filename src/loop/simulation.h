// The poll phase of a simulated loop. Loop thread only.
#ifndef GY_LOOP_SIMULATION_H
#define GY_LOOP_SIMULATION_H

#include "core/state.h"

// The sizes of the two batches of events that one poll phase serves.
typedef struct {
  unsigned kernel_count;
  unsigned socket_count;  // Simulated TCP sockets.
  bool has_waited;
} gy_simulated_events_t;

// Collects the events that are ready. If `may_wait` is set, first advances the clock or sleeps
// until there is an event, a message or a due timer. Runs jobs, but no callback of the loop.
gy_simulated_events_t gy_simulation_poll(gy_core_t* core, bool may_wait);

void gy_simulation_dispatch(gy_core_t* core, gy_simulated_events_t events);

#endif
