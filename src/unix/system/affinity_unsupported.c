// CPU affinity functions for systems that do not support thread affinity. Any thread.
#include <unistd.h>

#include "unix/system/scheduling.h"

int uv_cpumask_size(void) {
  return UV_ENOTSUP;
}

int gy_os_thread_get_affinity(uv_thread_t, char*, size_t) {
  return UV_ENOTSUP;
}

int gy_os_thread_set_affinity(uv_thread_t, const char*, char*, size_t) {
  return UV_ENOTSUP;
}

int uv_thread_getcpu(void) {
  return UV_ENOTSUP;
}

unsigned int uv_available_parallelism(void) {
  long online_count = sysconf(_SC_NPROCESSORS_ONLN);
  return online_count > 1 ? (unsigned)online_count : 1;
}
