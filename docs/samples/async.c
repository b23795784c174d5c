/* Passes a result from another thread to the loop's thread. */
#include <uv.h>

static int result;

static void compute_result(void* async) {
  result = 42;
  uv_async_send(async);
}

static void on_async(uv_async_t* async) {
  printf("result: %d\n", result);
  uv_close((uv_handle_t*)async, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_async_t async;
  uv_thread_t thread;
  uv_async_init(loop, &async, on_async);
  if (uv_thread_create(&thread, compute_result, &async) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_thread_join(&thread) < 0 || uv_loop_close(loop) < 0;
}
