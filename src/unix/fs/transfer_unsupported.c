// gy_kernel_transfer for kernels without an in-kernel copy. The result 0 makes the caller use a
// buffered copy. Any thread.
#include "unix/fs/fs.h"

ssize_t gy_kernel_transfer(int, int, int64_t, size_t) {
  return 0;
}
