/* Unreferences a heap-allocated handle, closes it, and frees it in the close callback. */
#include <stdlib.h>
#include <uv.h>

static void free_handle(uv_handle_t* handle) {
  printf("closed a handle of type %s\n", uv_handle_type_name(handle->type));
  free(handle);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_async_t* async = malloc(sizeof *async);
  if (async == NULL)
    return 1;
  uv_async_init(loop, async, NULL);

  uv_unref((uv_handle_t*)async);
  uv_run(loop, UV_RUN_DEFAULT); /* Returns immediately: no referenced handle is active. */

  uv_close((uv_handle_t*)async, free_handle);
  uv_run(loop, UV_RUN_DEFAULT); /* Calls free_handle. */
  return uv_loop_close(loop) < 0;
}
