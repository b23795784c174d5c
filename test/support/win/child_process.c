// Implements the Windows child process fixture.

#include "support/win/child_process.h"

child_process_t child_process;

static int open_handle_count;

const char* get_executable_path(void) {
  static char path[4096];
  size_t size = sizeof path;
  if (path[0] == '\0')
    assert_ok(uv_exepath(path, &size));
  return path;
}

static void record_exit(uv_process_t* process, int64_t status, int signal) {
  (void)process;
  child_process.has_exited = true;
  child_process.status = status;
  child_process.signal = signal;
}

static void allocate_output_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buffer) {
  (void)handle, (void)suggested_size;
  *buffer = uv_buf_init(child_process.output + child_process.output_length,
                        (unsigned)(sizeof child_process.output - 1 - child_process.output_length));
}

static void record_output(uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer) {
  (void)stream, (void)buffer;
  if (size < 0)
    assert_status(size, UV_EOF);
  child_process.has_output_eof = size < 0;
  child_process.output_length += size > 0 ? (size_t)size : 0;
}

static void count_close(uv_handle_t* handle) {
  (void)handle;
  open_handle_count--;
}

static void close_child_handles(void) {
  open_handle_count = 2;
  uv_close(HANDLE(&child_process.process), count_close);
  uv_close(HANDLE(&child_process.pipe), count_close);
  RUN_UNTIL(open_handle_count == 0);
}

int start_child_process(uv_process_options_t options) {
  memset(&child_process, 0, sizeof child_process);
  assert_ok(uv_pipe_init(loop, &child_process.pipe, 0));
  uv_stdio_container_t stdio[] = {
      {.flags = UV_IGNORE},
      {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = STREAM(&child_process.pipe)}};
  options.file = options.file != NULL ? options.file : get_executable_path();
  options.exit_cb = record_exit;
  options.stdio = stdio;
  options.stdio_count = COUNT_OF(stdio);
  int error = uv_spawn(loop, &child_process.process, &options);
  allow_allocations();
  if (error < 0)
    close_child_handles();
  else
    assert_ok(uv_read_start(STREAM(&child_process.pipe), allocate_output_buffer, record_output));
  return error;
}

void finish_child_process(void) {
  RUN_UNTIL(child_process.has_exited && child_process.has_output_eof);
  close_child_handles();
}
