/* Handles SIGTERM on the loop's thread. */
#include <uv.h>

static void on_signal(uv_signal_t* handle, int signum) {
  printf("received signal %d\n", signum);
  uv_close((uv_handle_t*)handle, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_signal_t handle;
  uv_signal_init(loop, &handle);
  if (uv_signal_start(&handle, on_signal, SIGTERM) < 0 || raise(SIGTERM) != 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
