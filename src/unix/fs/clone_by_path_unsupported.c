// gy_kernel_clone_to_path for kernels that cannot create a file as a clone of another. Any thread.
#include "unix/fs/fs.h"

int gy_kernel_clone_to_path(const char*, int) {
  return UV_ENOTSUP;
}
