/* Runs a loop until a timer stops it, and then closes its handles and the loop. */
#include <uv.h>

static void stop_loop(uv_timer_t* timer) {
  uv_stop(timer->loop);
}

static void close_handle(uv_handle_t* handle, void* argument) {
  uv_close(handle, NULL);
}

int main(void) {
  uv_loop_t loop = {0};
  uv_timer_t timer;
  if (uv_loop_init(&loop) < 0)
    return 1;
  uv_timer_init(&loop, &timer);
  if (uv_timer_start(&timer, stop_loop, 10, 10) < 0)
    return 1;
  uv_run(&loop, UV_RUN_DEFAULT);

  uv_walk(&loop, close_handle, NULL);
  uv_run(&loop, UV_RUN_DEFAULT); /* Finishes closing the handles. */
  return uv_loop_close(&loop) < 0;
}
