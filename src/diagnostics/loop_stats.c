// Implements diagnostics/loop_stats.h, and the statistics that a program reads itself. Loop thread
// only.
#include "diagnostics/loop_stats.h"

#include <string.h>

#include "base/memory.h"
#include "core/observe.h"

void gy_loop_stats_add_time(gy_loop_stats_t* stats, gyre_phase_t phase, uint64_t now) {
  uint64_t elapsed_ns = subtract_saturating(now, stats->last_update_time);
  stats->last_update_time = now;
  stats->phase_ns[phase] += elapsed_ns;
  if (phase != GYRE_PHASE_WAIT && phase != GYRE_PHASE_OUTSIDE)
    stats->current_lag_ns += elapsed_ns;
  stats->lags.max_ns = max_u64(stats->lags.max_ns, stats->current_lag_ns);
}

void gy_loop_stats_end_phase(gy_loop_stats_t* stats, gyre_phase_t phase, gyre_phase_t next,
                             uint64_t now) {
  gy_loop_stats_add_time(stats, phase, now);
  if (next != GYRE_PHASE_WAIT)
    return;
  stats->lags.counts[histogram_get_index(stats->current_lag_ns)]++;
  stats->current_lag_ns = 0;
}

typedef struct {
  gy_extension_t extension;
  gy_loop_stats_t totals;
} stats_state_t;

static stats_state_t* get_stats_state(const gy_core_t* core) {
  return (stats_state_t*)core->extensions[EXTENSION_STATS];
}

static void on_phase_end(gy_core_t* core, gyre_phase_t next, uint64_t now) {
  stats_state_t* state = get_stats_state(core);
  if (state != NULL)
    gy_loop_stats_end_phase(&state->totals, core->observed.phase, next, now);
}

static void on_call_begin(gy_core_t* core, const gy_call_t* call) {
  (void)call;
  stats_state_t* state = get_stats_state(core);
  if (state != NULL)
    state->totals.callback_count++;
}

static const gy_observer_ops_t stats_ops = {.call_begin = on_call_begin, .phase_end = on_phase_end};

static void close_stats(gy_extension_t* extension) {
  gy_remove_observer();
  gy_free(extension);
}

int gyre_trace_measure(uv_loop_t* loop, int enable) {
  if (!gy_loop_is_open(loop))
    return UV_EINVAL;
  stats_state_t* state = NULL;
  if (enable) {
    state = gy_calloc(1, sizeof *state);
    if (state == NULL)
      return UV_ENOMEM;
    state->extension.close = close_stats;
    state->totals.last_update_time = uv_hrtime();
    gy_add_observer(OBSERVER_STATS, &stats_ops);
  }
  gy_replace_extension(loop->core, EXTENSION_STATS, (gy_extension_t*)state);
  return 0;
}

int gyre_trace_figures(uv_loop_t* loop, gyre_loop_figures_t* stats) {
  stats_state_t* state = gy_loop_is_open(loop) ? get_stats_state(loop->core) : NULL;
  if (state == NULL || stats == NULL)
    return UV_EINVAL;
  gy_loop_stats_t* totals = &state->totals;
  gy_loop_stats_add_time(totals, loop->core->observed.phase, uv_hrtime());
  *stats = (gyre_loop_figures_t){
      .callbacks = totals->callback_count,
      .turns = histogram_get_count(&totals->lags),
      .median_lag_ns = histogram_get_percentile(&totals->lags, 50),
      .p99_lag_ns = histogram_get_percentile(&totals->lags, 99),
      .longest_lag_ns = totals->lags.max_ns,
  };
  memcpy(stats->phase_ns, totals->phase_ns, sizeof stats->phase_ns);
  return 0;
}
