/* Fires a timer after 20 ms, and then twice more at intervals of 10 ms. */
#include <uv.h>

static void on_timer(uv_timer_t* timer) {
  static int call_count;
  printf("call %d\n", ++call_count);
  if (call_count == 3)
    uv_close((uv_handle_t*)timer, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_timer_t timer;
  uv_timer_init(loop, &timer);
  if (uv_timer_start(&timer, on_timer, 20, 10) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
