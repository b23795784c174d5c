/* Reads a pipe into buffers that the allocation callback supplies and the read callback frees. */
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  *buf = uv_buf_init(malloc(suggested_size), (unsigned int)suggested_size);
}

static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buf) {
  if (size > 0)
    fwrite(buf->base, 1, (size_t)size, stdout);
  else if (size < 0) /* UV_EOF, or UV_ENOBUFS if malloc returned NULL. */
    uv_close((uv_handle_t*)stream, NULL);
  free(buf->base);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_file fds[2];
  if (uv_pipe(fds, UV_NONBLOCK_PIPE, 0) < 0 || write(fds[1], "hello\n", 6) != 6)
    return 1;
  close(fds[1]);

  union uv_any_handle reader;
  if (uv_pipe_init(loop, &reader.pipe, 0) < 0 || uv_pipe_open(&reader.pipe, fds[0]) < 0 ||
      uv_read_start(&reader.stream, allocate_buffer, on_read) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
