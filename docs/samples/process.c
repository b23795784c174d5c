/* Runs a program, and reads its standard output through a pipe. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void allocate_buffer(uv_handle_t*, size_t, uv_buf_t* buf) {
  static char storage[1024];
  *buf = uv_buf_init(storage, sizeof storage);
}

static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buf) {
  if (size == UV_EOF) {
    uv_close((uv_handle_t*)stream, NULL);
    return;
  }
  check_result((int)size);
  fwrite(buf->base, 1, (size_t)size, stdout);
}

static void on_child_exit(uv_process_t* process, int64_t exit_status, int term_signal) {
  printf("exit status %d, signal %d\n", (int)exit_status, term_signal);
  uv_close((uv_handle_t*)process, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  uv_pipe_t output;
  uv_pipe_init(loop, &output, 0);

  char* args[] = {"echo", "hello from the child", NULL};
  uv_stdio_container_t stdio[] = {
      {.flags = UV_IGNORE},
      {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t*)&output},
  };
  uv_process_options_t options = {
      .exit_cb = on_child_exit, .file = args[0], .args = args, .stdio_count = 2, .stdio = stdio};
  uv_process_t process;
  check_result(uv_spawn(loop, &process, &options));
  check_result(uv_read_start((uv_stream_t*)&output, allocate_buffer, on_read));

  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) != 0;
}
