/* Detects a callback that blocks the loop, and prints the loop's maximum lag. */
#include <gyre.h>
#include <inttypes.h>

static void on_stall(const gyre_stall_t* stall, void* argument) {
  printf("%s is blocking the %s phase\n", stall->function, gyre_phase_name(stall->phase));
}

static void block_loop(uv_timer_t* timer) {
  uv_sleep(30);
  uv_close((uv_handle_t*)timer, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  if (gyre_watchdog_start(loop, 10, on_stall, NULL) < 0 || gyre_trace_measure(loop, 1) < 0)
    return 1;
  uv_timer_t timer;
  uv_timer_init(loop, &timer);
  if (uv_timer_start(&timer, block_loop, 0, 0) < 0 || gyre_loop_explain(loop, stdout) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);

  gyre_loop_figures_t stats;
  if (gyre_trace_figures(loop, &stats) < 0)
    return 1;
  printf("maximum lag: %" PRIu64 " ns\n", stats.longest_lag_ns);
  return uv_loop_close(loop) < 0;
}
