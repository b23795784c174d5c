/* Prints the name and the message of an error. */
#include <uv.h>

int main(void) {
  uv_fs_t request;
  int error = uv_fs_stat(NULL, &request, "missing.txt", NULL);
  uv_fs_req_cleanup(&request);
  if (error < 0)
    printf("%s: %s\n", uv_err_name(error), uv_strerror(error));
  return error == UV_ENOENT ? 0 : 1;
}
