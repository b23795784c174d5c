/* Writes the terminal's size to standard output, or a default size if that is a pipe. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_written(uv_write_t* request, int status) {
  check_result(status);
  uv_close((uv_handle_t*)request->handle, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  uv_tty_t tty;
  check_result(uv_tty_init(loop, &tty, 1, 0)); /* A pipe is accepted too, but not a file. */

  int width = 80;
  int height = 24;
  if (uv_guess_handle(1) == UV_TTY)
    check_result(uv_tty_get_winsize(&tty, &width, &height));

  char line[64];
  int length = snprintf(line, sizeof line, "%d columns, %d rows\n", width, height);
  uv_buf_t buf = uv_buf_init(line, (unsigned)length);
  uv_write_t request;
  check_result(uv_write(&request, (uv_stream_t*)&tty, &buf, 1, on_written));

  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) != 0;
}
