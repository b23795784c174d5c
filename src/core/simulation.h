// The state of a simulated loop, and its pseudorandom choices. Loop thread only.
//
// The virtual clock is `core->now_ns`. A run is reproducible because each choice is drawn at a
// point that the program's own calls determine, never after a timeout or a spurious wake-up.
#ifndef GY_CORE_SIMULATION_H
#define GY_CORE_SIMULATION_H

#include "base/hash_table.h"
#include "core/state.h"

typedef struct {
  gy_extension_t extension;
  uint64_t random_state;

  // loop/simulation.c
  unsigned busy_iteration_count;  // Iterations since the loop last advanced the clock.
  uint64_t max_sleep_ns;          // The real time to wait before a jump to an unreferenced timer.

  // pool/simulated_pool.c
  gy_link_t pools;
  uint64_t job_time;  // The virtual time that the running work function has reached.

  // stream/simulated_tcp.c
  gy_table_t sockets;           // Keyed by the address of their stream.
  gy_link_t candidate_sockets;  // Every socket that may be ready, other than those in the batch.
  gy_link_t socket_batch;       // The ready sockets that the poll phase has yet to serve.
  uint64_t socket_count;        // How many have been created.
} gy_simulation_t;

// Returns NULL unless the loop is simulated.
static inline gy_simulation_t* gy_get_simulation(const gy_core_t* core) {
  return (gy_simulation_t*)core->extensions[EXTENSION_SIMULATION];
}

// Returns a uniformly distributed value below `limit`, which is not 0.
uint64_t gy_simulation_draw(gy_simulation_t* simulation, uint64_t limit);

// Returns a value from 1 to 2^`max_bits`, with every order of magnitude about equally likely.
uint64_t gy_simulation_draw_log_uniform(gy_simulation_t* simulation, unsigned max_bits);

// Puts `list` in a pseudorandom order that does not depend on its current order, and returns its
// length. `get_id` returns a number that is unique to a member, and is the same in every run.
unsigned gy_simulation_shuffle(gy_simulation_t* simulation, gy_link_t* list,
                               uint64_t (*get_id)(gy_link_t* link));

#endif
