/* Runs a loop that polls for 200 microseconds before each sleep. */
#include <gyre.h>

static void on_timer(uv_timer_t* timer) {
  uv_close((uv_handle_t*)timer, NULL);
}

int main(void) {
  uv_loop_t loop = {0};
  uv_timer_t timer;
  if (uv_loop_init(&loop) < 0 || gyre_loop_set_busy_poll(&loop, 200) < 0)
    return 1;
  uv_timer_init(&loop, &timer);
  if (uv_timer_start(&timer, on_timer, 5, 0) < 0)
    return 1;
  uv_run(&loop, UV_RUN_DEFAULT);
  return uv_loop_close(&loop) < 0;
}
