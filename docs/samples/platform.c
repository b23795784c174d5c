/* Writes a file with types and flags that are spelled the same on every platform. */
#include <uv.h>

int main(void) {
  uv_fs_t request;
  int flags = UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL;
  uv_file file = uv_fs_open(NULL, &request, "hello.txt", flags, 0644, NULL);
  uv_fs_req_cleanup(&request);
  if (file < 0)
    return 1;

  /* The order of the members differs between platforms, so name them. */
  uv_buf_t buf = {.base = "hello\n", .len = 6};
  int written_size = uv_fs_write(NULL, &request, file, &buf, 1, -1, NULL);
  uv_fs_req_cleanup(&request);
  int error = uv_fs_close(NULL, &request, file, NULL);
  uv_fs_req_cleanup(&request);
  return written_size != 6 || error < 0;
}
