// Memory and CPU information, the executable's path, and thread names on NetBSD. Any thread.
#include "os/system.h"

#include <sys/sched.h>
#include <uvm/uvm_extern.h>

#include "unix/system/bsd/sysctl.h"
#include "unix/system/descriptor.h"
#include "unix/system/posix/cpu_info.h"
#include "unix/system/scheduling.h"

uint64_t uv_get_total_memory(void) {
  return gy_sysctl_get_integer("hw.physmem64");
}

// Includes file pages, which are page cache that the kernel reclaims without swapping.
uint64_t uv_get_free_memory(void) {
  int mib[] = {CTL_VM, VM_UVMEXP2};
  struct uvmexp_sysctl memory;
  if (SYSCTL_READ(mib, &memory, sizeof memory) < 0)
    return 0;
  return (uint64_t)((memory.free + memory.filepages) * memory.pagesize);
}

int gy_os_get_resident_memory(size_t* bytes) {
  struct kinfo_proc2 process_info;
  int mib[] = {CTL_KERN, KERN_PROC2, KERN_PROC_PID, getpid(), sizeof process_info, 1};
  int error = SYSCTL_READ(mib, &process_info, sizeof process_info);
  if (error == 0)
    *bytes = (size_t)process_info.p_vm_rssize * (size_t)getpagesize();
  return error;
}

int gy_os_get_exepath(char* buffer, size_t* size) {
  int mib[] = {CTL_KERN, KERN_PROC_ARGS, -1, KERN_PROC_PATHNAME};
  char path[PATH_MAX + 1] = "";
  int error = SYSCTL_READ(mib, path, PATH_MAX);
  return error < 0 ? error : gy_return_truncated_path(path, buffer, size);
}

int gy_os_get_cpu_info(uv_cpu_info_t** cpus, int* count) {
  int cpu_count = (int)gy_sysctl_get_integer("hw.ncpu");
  char model[MODEL_SIZE];
  if (!gy_sysctl_get_string("machdep.cpu_brand", model))
    gy_sysctl_get_string("hw.model", model);
  uv_cpu_info_t* cpu_info = gy_allocate_cpu_info(
      (size_t)cpu_count, model, gy_sysctl_get_integer("machdep.tsc_freq") / 1000000);
  int error = cpu_info == NULL ? UV_ENOMEM : cpu_count > 0 ? 0 : UV_EIO;
  uint64_t ticks_per_second = gy_get_stat_clock_hz();
  for (int cpu = 0; cpu < cpu_count && error == 0; cpu++) {
    int mib[] = {CTL_KERN, KERN_CP_TIME, cpu};
    uint64_t ticks[CPUSTATES];
    error = SYSCTL_READ(mib, ticks, sizeof ticks);
    cpu_info[cpu].cpu_times =
        gy_convert_cpu_ticks(ticks[CP_USER], ticks[CP_NICE], ticks[CP_SYS], ticks[CP_IDLE],
                             ticks[CP_INTR], ticks_per_second);
  }
  if (error < 0) {
    gy_free(cpu_info);
    return error;
  }
  *cpus = cpu_info;
  *count = cpu_count;
  return 0;
}

int gy_os_thread_set_name(const char* name) {
  char truncated_name[PTHREAD_MAX_NAMELEN_NP];
  strlcpy(truncated_name, name, sizeof truncated_name);
  return -pthread_setname_np(pthread_self(), "%s", truncated_name);
}

int gy_kernel_get_thread_name(uv_thread_t thread, char name[MAX_THREAD_NAME_SIZE]) {
  return -pthread_getname_np(thread, name, MAX_THREAD_NAME_SIZE);
}
