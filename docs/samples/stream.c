/* Writes to one end of a socket pair and shuts it down, and reads the other end until UV_EOF. */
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

static void on_written(uv_write_t*, int status) {
  check_result(status);
}

static void on_shutdown(uv_shutdown_t* request, int status) {
  check_result(status);
  uv_close((uv_handle_t*)request->handle, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  uv_os_sock_t sockets[2];
  uv_pipe_t pipes[2];
  check_result(uv_socketpair(SOCK_STREAM, 0, sockets, 0, 0));
  for (int i = 0; i < 2; i++) {
    uv_pipe_init(loop, &pipes[i], 0);
    check_result(uv_pipe_open(&pipes[i], sockets[i]));
  }
  uv_stream_t* reader = (uv_stream_t*)&pipes[0];
  uv_stream_t* writer = (uv_stream_t*)&pipes[1];

  uv_write_t write_request;
  uv_shutdown_t shutdown_request;
  uv_buf_t bufs[] = {uv_buf_init("hello, ", 7), uv_buf_init("world\n", 6)};
  check_result(uv_write(&write_request, writer, bufs, 2, on_written));
  check_result(uv_shutdown(&shutdown_request, writer, on_shutdown));
  check_result(uv_read_start(reader, allocate_buffer, on_read));

  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) != 0;
}
