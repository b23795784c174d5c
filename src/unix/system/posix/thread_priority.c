// For systems on which the nice value belongs to the process, as POSIX specifies, and not to each
// thread. Any thread.
#include "unix/system/scheduling.h"

int gy_kernel_set_thread_nice(uv_thread_t, int) {
  return UV_ENOSYS;
}

int gy_kernel_get_thread_nice(uv_thread_t, int*) {
  return UV_ENOSYS;
}
