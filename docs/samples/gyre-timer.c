/* Runs three frames at 60 Hz, with no drift. */
#include <gyre.h>
#include <inttypes.h>

static void on_frame(uv_timer_t* timer) {
  static int frame_count;
  printf("next frame at %" PRIu64 " ns\n", gyre_timer_deadline(timer));
  if (++frame_count == 3)
    uv_close((uv_handle_t*)timer, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_timer_t timer;
  uv_timer_init(loop, &timer);
  if (gyre_timer_start(&timer, on_frame, 0, 1000000000 / 60) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
