// Thread names and CPU affinity on FreeBSD. Any thread.
#include "unix/system/scheduling.h"

#include <pthread_np.h>
#include <sched.h>
#include <string.h>

#include "unix/system/descriptor.h"

int gy_os_thread_set_name(const char* name) {
  char truncated_name[MAXCOMLEN + 1];
  strlcpy(truncated_name, name, sizeof truncated_name);
  return -pthread_setname_np(pthread_self(), truncated_name);
}

int gy_kernel_get_thread_name(uv_thread_t thread, char name[MAX_THREAD_NAME_SIZE]) {
  return -pthread_getname_np(thread, name, MAX_THREAD_NAME_SIZE);
}

int uv_cpumask_size(void) {
  return CPU_SETSIZE;
}

int gy_os_thread_get_affinity(uv_thread_t thread, char* mask, size_t size) {
  cpuset_t cpus;
  int error = pthread_getaffinity_np(thread, sizeof cpus, &cpus);
  for (size_t cpu = 0; error == 0 && cpu < size; cpu++)
    mask[cpu] = (char)(cpu < CPU_SETSIZE && CPU_ISSET(cpu, &cpus));
  return -error;
}

int gy_os_thread_set_affinity(uv_thread_t thread, const char* mask, char* old_mask, size_t size) {
  cpuset_t cpus;
  CPU_ZERO(&cpus);
  for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (mask[cpu] != 0)
      CPU_SET(cpu, &cpus);
  }
  int error = old_mask != NULL ? gy_os_thread_get_affinity(thread, old_mask, size) : 0;
  if (error == 0)
    error = -pthread_setaffinity_np(thread, sizeof cpus, &cpus);
  // EDEADLK means that the mask leaves the thread without a usable CPU.
  return error == -EDEADLK ? UV_EINVAL : error;
}

int uv_thread_getcpu(void) {
  int cpu = sched_getcpu();
  return cpu == -1 ? gy_get_last_error() : cpu;
}

unsigned int uv_available_parallelism(void) {
  cpuset_t cpus;
  long usable_count = pthread_getaffinity_np(pthread_self(), sizeof cpus, &cpus) == 0
                          ? CPU_COUNT(&cpus)
                          : sysconf(_SC_NPROCESSORS_ONLN);
  return usable_count > 1 ? (unsigned)usable_count : 1;
}
