// The handling of thread names and priorities that all POSIX systems share. Any thread.
#include "unix/system/scheduling.h"

#include <sched.h>

#include "unix/system/descriptor.h"

int gy_os_thread_get_name(uv_thread_t thread, char* name, size_t size) {
  char full_name[MAX_THREAD_NAME_SIZE];
  int error = gy_kernel_get_thread_name(thread, full_name);
  if (error == 0)
    (void)snprintf(name, size, "%s", full_name);
  return error;
}

// Maps the five UV_THREAD_PRIORITY_* levels linearly onto the priority range of `policy`.
static int set_scaled_priority(uv_thread_t thread, int policy, int priority) {
  // Linux may report a real-time policy with flags such as SCHED_RESET_ON_FORK, which
  // sched_get_priority_min rejects. SCHED_FIFO and SCHED_RR have the same range.
  int range_policy = ON_LINUX ? SCHED_FIFO : policy;
  int min_priority = sched_get_priority_min(range_policy);
  int range = sched_get_priority_max(range_policy) - min_priority;
  int level = priority - UV_THREAD_PRIORITY_LOWEST;
  int max_level = UV_THREAD_PRIORITY_HIGHEST - UV_THREAD_PRIORITY_LOWEST;
  struct sched_param parameters = {.sched_priority = min_priority + range * level / max_level};
  return -pthread_setschedparam(thread, policy, &parameters);
}

int gy_os_thread_set_priority(uv_thread_t thread, int priority) {
  int policy = 0;
  struct sched_param parameters;
  int error = -pthread_getschedparam(thread, &policy, &parameters);
  if (error < 0)
    return error;
  error = parameters.sched_priority == 0 ? gy_kernel_set_thread_nice(thread, priority) : UV_ENOSYS;
  return error == UV_ENOSYS ? set_scaled_priority(thread, policy, priority) : error;
}

int gy_os_thread_get_priority(uv_thread_t thread, int* priority) {
  int policy = 0;
  struct sched_param parameters;
  int error = -pthread_getschedparam(thread, &policy, &parameters);
  if (error < 0)
    return error;
  *priority = parameters.sched_priority;
  error = *priority == 0 ? gy_kernel_get_thread_nice(thread, priority) : 0;
  return error == UV_ENOSYS ? 0 : error;
}
