// Memory and CPU information, and the executable's path, on FreeBSD. Any thread.
#include "os/system.h"

#include <sys/user.h>

#include "unix/system/bsd/sysctl.h"
#include "unix/system/descriptor.h"
#include "unix/system/posix/cpu_info.h"

uint64_t uv_get_total_memory(void) {
  return gy_sysctl_get_integer("hw.physmem");
}

// Includes inactive pages, which are mostly page cache that the kernel reclaims without swapping.
uint64_t uv_get_free_memory(void) {
  uint64_t page_count = gy_sysctl_get_integer("vm.stats.vm.v_free_count") +
                        gy_sysctl_get_integer("vm.stats.vm.v_inactive_count");
  return page_count * (uint64_t)getpagesize();
}

int gy_os_get_resident_memory(size_t* bytes) {
  int mib[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, getpid()};
  struct kinfo_proc process_info;
  int error = SYSCTL_READ(mib, &process_info, sizeof process_info);
  if (error == 0)
    *bytes = (size_t)process_info.ki_rssize * (size_t)getpagesize();
  return error;
}

int gy_os_get_exepath(char* buffer, size_t* size) {
  int mib[] = {CTL_KERN, KERN_PROC, KERN_PROC_PATHNAME, -1};
  char path[PATH_MAX + 1] = "";
  int error = SYSCTL_READ(mib, path, PATH_MAX);
  return error < 0 ? error : gy_return_truncated_path(path, buffer, size);
}

// One row of kern.cp_times, which has a row for each CPU ID up to the highest. The row of an unused
// ID is all zeros.
typedef long cpu_ticks_t[CPUSTATES];

static int build_cpu_info(cpu_ticks_t ticks[], size_t row_count, uv_cpu_info_t** cpus, int* count) {
  char model[MODEL_SIZE];
  gy_sysctl_get_string("hw.model", model);
  uint64_t megahertz = gy_sysctl_get_integer("dev.cpu.0.freq");
  if (megahertz == 0)
    megahertz = gy_sysctl_get_integer("hw.clockrate");
  uv_cpu_info_t* cpu_info = gy_allocate_cpu_info(row_count, model, megahertz);
  if (cpu_info == NULL)
    return UV_ENOMEM;
  uint64_t ticks_per_second = gy_get_stat_clock_hz();
  *cpus = cpu_info;
  *count = 0;
  for (size_t row = 0; row < row_count; row++) {
    const unsigned long* row_ticks = (const unsigned long*)ticks[row];
    if (row_ticks[CP_IDLE] != 0 || row_ticks[CP_SYS] != 0)
      cpu_info[(*count)++].cpu_times =
          gy_convert_cpu_ticks(row_ticks[CP_USER], row_ticks[CP_NICE], row_ticks[CP_SYS],
                               row_ticks[CP_IDLE], row_ticks[CP_INTR], ticks_per_second);
  }
  return 0;
}

int gy_os_get_cpu_info(uv_cpu_info_t** cpus, int* count) {
  size_t size = 0;
  if (sysctlbyname("kern.cp_times", NULL, &size, NULL, 0) == -1)
    return gy_get_last_error();
  cpu_ticks_t* ticks = gy_malloc(size);
  if (ticks == NULL)
    return UV_ENOMEM;
  int error = gy_check_success(sysctlbyname("kern.cp_times", ticks, &size, NULL, 0));
  if (error == 0)
    error = build_cpu_info(ticks, size / sizeof *ticks, cpus, count);
  gy_free(ticks);
  return error;
}
