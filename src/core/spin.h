// Spinning before a sleep, and the budget that keeps it from costing more CPU than sleeping.
// A gy_spin_t is used by one thread at a time.
#ifndef GY_CORE_SPIN_H
#define GY_CORE_SPIN_H

#include "base/base.h"

// The CPU time that a sleep and its wake-up cost the two threads together.
#define SLEEP_COST_NS (8 * NS_PER_US)

// The longest spin that the budget pays for. It exceeds a wake-up's latency, or two threads that
// are both asleep would each stop spinning just before the other replies.
#define MAX_SPIN_NS (32 * NS_PER_US)

// All zeros is a valid initial state, in which the thread does not spin.
typedef struct {
  int64_t budget_ns;         // CPU time that recent spins saved, less the time that they took.
  uint64_t last_sleep_time;  // When the previous sleep ended.
  unsigned probe_backoff;    // How often the period between probes has doubled.
} gy_spin_t;

static inline bool gy_spin_has_budget(const gy_spin_t* spin) {
  return spin->budget_ns > 0;
}

// Records a spin of `duration_ns` that saved `saved_ns` of CPU time: at most SLEEP_COST_NS.
void gy_spin_record(gy_spin_t* spin, uint64_t duration_ns, uint64_t saved_ns);

// Records a sleep that a hand-off ended. The times are from uv_hrtime.
void gy_spin_record_sleep(gy_spin_t* spin, uint64_t start_time, uint64_t end_time);

// The state of one spin: `for (gy_spin_wait_t wait = gy_spin_begin(...); gy_spin_continue(...);)`.
typedef struct {
  uint64_t deadline;
  uint64_t remaining_count;  // Ends the spin if the program has frozen the clock.
} gy_spin_wait_t;

// An iteration of a spin, with its pauses and its clock reading, takes no less than this.
#define MIN_SPIN_ITERATION_NS 32

static inline gy_spin_wait_t gy_spin_begin(uint64_t now, uint64_t duration_ns) {
  return (gy_spin_wait_t){now + duration_ns, duration_ns / MIN_SPIN_ITERATION_NS};
}

// Returns false once `wait` has used its time or its iterations.
static inline bool gy_spin_continue(gy_spin_wait_t* wait, uint64_t now) {
  return now < wait->deadline && wait->remaining_count-- > 0;
}

// How many times an iteration tests for a hand-off, with a pause before each test.
enum { TESTS_PER_SPIN_ITERATION = 8 };

#endif
