// The ID, priority and resource usage of the current process on POSIX systems. Any thread.
#include <sys/resource.h>
#include <unistd.h>

#include "os/system.h"
#include "unix/system/descriptor.h"

uv_pid_t uv_os_getpid(void) {
  return getpid();
}

uv_pid_t uv_os_getppid(void) {
  return getppid();
}

int gy_os_get_priority(uv_pid_t pid, int* priority) {
  // -1 is a valid priority, so only errno indicates an error.
  errno = 0;
  int nice_value = getpriority(PRIO_PROCESS, (priority_id_t)pid);
  if (nice_value == -1 && errno != 0)
    return gy_get_last_error();
  *priority = nice_value;
  return 0;
}

int gy_os_set_priority(uv_pid_t pid, int priority) {
  return gy_check_success(setpriority(PRIO_PROCESS, (priority_id_t)pid, priority));
}

int gy_os_get_rusage(gy_usage_scope_t scope, uv_rusage_t* usage) {
  struct rusage native;
  if (gy_compat_getrusage(scope == USAGE_SCOPE_THREAD ? RUSAGE_THREAD : RUSAGE_SELF, &native) == -1)
    return errno == EINVAL ? UV_ENOTSUP : gy_get_last_error();
  *usage = (uv_rusage_t){
      .ru_utime = {(long)native.ru_utime.tv_sec, (long)native.ru_utime.tv_usec},
      .ru_stime = {(long)native.ru_stime.tv_sec, (long)native.ru_stime.tv_usec},
      .ru_maxrss = (uint64_t)native.ru_maxrss,
      .ru_ixrss = (uint64_t)native.ru_ixrss,
      .ru_idrss = (uint64_t)native.ru_idrss,
      .ru_isrss = (uint64_t)native.ru_isrss,
      .ru_minflt = (uint64_t)native.ru_minflt,
      .ru_majflt = (uint64_t)native.ru_majflt,
      .ru_nswap = (uint64_t)native.ru_nswap,
      .ru_inblock = (uint64_t)native.ru_inblock,
      .ru_oublock = (uint64_t)native.ru_oublock,
      .ru_msgsnd = (uint64_t)native.ru_msgsnd,
      .ru_msgrcv = (uint64_t)native.ru_msgrcv,
      .ru_nsignals = (uint64_t)native.ru_nsignals,
      .ru_nvcsw = (uint64_t)native.ru_nvcsw,
      .ru_nivcsw = (uint64_t)native.ru_nivcsw,
  };
  return 0;
}
