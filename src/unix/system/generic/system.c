// Machine, process and thread information, as far as POSIX functions provide it. Any thread.
#include "os/system.h"

#include "base/base.h"
#include "unix/system/descriptor.h"
#include "unix/system/posix/cpu_info.h"
#include "unix/system/scheduling.h"

#ifndef _SC_PHYS_PAGES  // A common extension. sysconf fails for the name -1.
#define _SC_PHYS_PAGES (-1)
#endif
#ifndef _SC_AVPHYS_PAGES
#define _SC_AVPHYS_PAGES (-1)
#endif

static uint64_t get_sysconf_bytes(int name) {
  long page_count = sysconf(name);
  return page_count > 0 ? (uint64_t)page_count * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

uint64_t uv_get_total_memory(void) {
  return get_sysconf_bytes(_SC_PHYS_PAGES);
}

uint64_t uv_get_free_memory(void) {
  return get_sysconf_bytes(_SC_AVPHYS_PAGES);
}

int gy_os_get_resident_memory(size_t*) {
  return UV_ENOSYS;
}

// POSIX does not specify the origin of CLOCK_MONOTONIC, but in practice it is the boot time.
int gy_os_get_uptime(double* seconds) {
  *seconds = (double)uv_hrtime() / (double)NS_PER_SECOND;
  return 0;
}

void uv_loadavg(double averages[3]) {
  averages[0] = averages[1] = averages[2] = 0;
}

int gy_os_get_exepath(char* buffer, size_t* size) {
  static const char* const links[] = {"/proc/self/path/a.out", "/proc/self/exe",
                                      "/proc/curproc/file"};
  int error = UV_ENOENT;
  for (size_t i = 0; i < COUNT_OF(links) && error == UV_ENOENT; i++)
    error = gy_read_link_truncated(links[i], buffer, size);
  return error == UV_ENOENT ? UV_ENOSYS : error;
}

int gy_os_get_cpu_info(uv_cpu_info_t** cpus, int* count) {
  unsigned online_count = uv_available_parallelism();
  uv_cpu_info_t* cpu_info = gy_allocate_cpu_info(online_count, "", 0);
  if (cpu_info == NULL)
    return UV_ENOMEM;
  *cpus = cpu_info;
  *count = (int)online_count;
  return 0;
}

int gy_os_thread_set_name(const char*) {
  return UV_ENOSYS;
}

int gy_kernel_get_thread_name(uv_thread_t, char[MAX_THREAD_NAME_SIZE]) {
  return UV_ENOSYS;
}
