/* Prints "idle", "prepare" and "check" in one iteration. */
#include <uv.h>

static void on_idle(uv_idle_t* idle) {
  puts("idle");
  uv_close((uv_handle_t*)idle, NULL);
}

static void on_prepare(uv_prepare_t* prepare) {
  puts("prepare");
  uv_close((uv_handle_t*)prepare, NULL);
}

static void on_check(uv_check_t* check) {
  puts("check");
  uv_close((uv_handle_t*)check, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_idle_t idle;
  uv_prepare_t prepare;
  uv_check_t check;
  uv_idle_init(loop, &idle);
  uv_prepare_init(loop, &prepare);
  uv_check_init(loop, &check);
  if (uv_check_start(&check, on_check) < 0 || uv_prepare_start(&prepare, on_prepare) < 0 ||
      uv_idle_start(&idle, on_idle) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
