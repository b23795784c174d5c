// The spin budget.
//
// Each spin is charged its duration, and one that avoids a sleep earns SLEEP_COST_NS. A thread
// spins only while the balance is positive, so spinning costs no more CPU than sleeping would.
//
// A thread without a budget gets a probe, the budget for one spin, at most once in a period and
// only after a short sleep. Two threads that wait for each other gain only if both spin, so periods
// are aligned to the clock: all threads probe at the same time without communicating.
#include "core/spin.h"

// Bounds the CPU time that is wasted when the load changes.
#define MAX_BUDGET_NS ((int64_t)(8 * MAX_SPIN_NS))

// The period between probes is 0.26 ms after the budget has been full, and doubles up to 17 ms.
enum { MIN_PROBE_PERIOD_LOG2 = 18, MAX_PROBE_BACKOFF = 6 };

void gy_spin_record(gy_spin_t* spin, uint64_t duration_ns, uint64_t saved_ns) {
  // Beyond MAX_SPIN_NS the thread was preempted, and used no CPU.
  spin->budget_ns += (int64_t)saved_ns - (int64_t)min_u64(duration_ns, MAX_SPIN_NS);
  if (spin->budget_ns >= MAX_BUDGET_NS) {
    spin->budget_ns = MAX_BUDGET_NS;
    spin->probe_backoff = 0;
  }
}

void gy_spin_record_sleep(gy_spin_t* spin, uint64_t start_time, uint64_t end_time) {
  // A sleep includes the latency of both threads' wake-ups, which spinning would remove.
  if (end_time - start_time > 2 * MAX_SPIN_NS)
    return;
  unsigned period_log2 = MIN_PROBE_PERIOD_LOG2 + spin->probe_backoff;
  bool is_new_period = end_time >> period_log2 != spin->last_sleep_time >> period_log2;
  spin->last_sleep_time = end_time;
  if (is_new_period && !gy_spin_has_budget(spin)) {
    spin->budget_ns = (int64_t)MAX_SPIN_NS;
    spin->probe_backoff += spin->probe_backoff < MAX_PROBE_BACKOFF;
  }
}
