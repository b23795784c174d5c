// Stubs for statx and FICLONE, which only Linux has. Any thread.
#include "unix/fs/fs.h"

int gy_kernel_stat(int, const char*, int, uv_stat_t*) {
  return UV_ENOSYS;
}

int gy_kernel_clone(int, int) {
  return UV_ENOTSUP;
}
