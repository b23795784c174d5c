// Waits for an hour of virtual time.
#include <gyre.h>
#include <stdio.h>

static void on_timeout(uv_timer_t* timer) {
  uint64_t elapsed_ns = gyre_loop_get_time_ns(timer->loop) - GYRE_SIMULATION_START_NS;
  printf("%.0f seconds have passed\n", (double)elapsed_ns / 1e9);
  uv_close((uv_handle_t*)timer, NULL);
}

int main(void) {
  uv_loop_t loop;
  uv_timer_t timer;
  if (uv_loop_init(&loop) < 0 || gyre_loop_enable_simulation(&loop, 42) < 0)
    return 1;
  uv_timer_init(&loop, &timer);
  uv_timer_start(&timer, on_timeout, 3600 * 1000, 0);
  uv_run(&loop, UV_RUN_DEFAULT);
  return uv_loop_close(&loop) < 0;
}
