/* Creates a file synchronously, writes to it on the thread pool, and removes it. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_written(uv_fs_t* request) {
  check_result((int)request->result);
  printf("wrote %zd bytes\n", request->result);
  uv_fs_req_cleanup(request);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  uv_fs_t create_request;
  uv_file file = uv_fs_mkstemp(NULL, &create_request, "sample-XXXXXX", NULL);
  check_result(file);

  uv_fs_t io_request;
  uv_buf_t buf = uv_buf_init("hello\n", 6);
  check_result(uv_fs_write(loop, &io_request, file, &buf, 1, 0, on_written));
  uv_run(loop, UV_RUN_DEFAULT);

  check_result(uv_fs_close(NULL, &io_request, file, NULL));
  uv_fs_req_cleanup(&io_request);
  check_result(uv_fs_unlink(NULL, &io_request, create_request.path, NULL));
  uv_fs_req_cleanup(&io_request);
  uv_fs_req_cleanup(&create_request); /* Frees the generated path. */
  return uv_loop_close(loop) != 0;
}
