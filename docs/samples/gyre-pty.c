/* Runs `stty size` on a terminal of 80 by 24 characters, and copies its output. */
#include <gyre.h>

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  static char storage[4096];
  *buf = uv_buf_init(storage, sizeof storage);
}

static void on_read(uv_stream_t* terminal, ssize_t size, const uv_buf_t* buf) {
  if (size < 0)
    uv_close((uv_handle_t*)terminal, NULL);
  else
    fwrite(buf->base, 1, (size_t)size, stdout);
}

static void on_child_exit(uv_process_t* process, int64_t exit_status, int term_signal) {
  uv_close((uv_handle_t*)process, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  char* args[] = {"stty", "size", NULL};
  uv_process_options_t options = {.file = args[0], .args = args, .exit_cb = on_child_exit};
  uv_process_t process;
  uv_pipe_t terminal;
  if (uv_pipe_init(loop, &terminal, 0) < 0 ||
      gyre_spawn_pty(loop, &process, &options, &terminal, 80, 24) < 0 ||
      uv_read_start((uv_stream_t*)&terminal, allocate_buffer, on_read) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
