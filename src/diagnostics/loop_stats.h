// The time that a loop spends in each phase, and its lag: the time that it spends working between
// two waits for I/O. One thread at a time.
#ifndef GY_DIAGNOSTICS_LOOP_STATS_H
#define GY_DIAGNOSTICS_LOOP_STATS_H

#include "diagnostics/histogram.h"
#include "gyre.h"

typedef struct {
  uint64_t phase_ns[GYRE_PHASE_COUNT];
  uint64_t callback_count;
  uint64_t last_update_time;
  uint64_t current_lag_ns;
  gy_histogram_t lags;  // One for each iteration.
} gy_loop_stats_t;

// Adds the time from `last_update_time` until `now` to `phase`.
void gy_loop_stats_add_time(gy_loop_stats_t* stats, gyre_phase_t phase, uint64_t now);

// Like gy_loop_stats_add_time, and ends the iteration if `next` is the wait.
void gy_loop_stats_end_phase(gy_loop_stats_t* stats, gyre_phase_t phase, gyre_phase_t next,
                             uint64_t now);

#endif
