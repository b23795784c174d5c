// Memory and CPU information, the executable's path, and thread names on macOS. Any thread.
#include "os/system.h"

#include <libproc.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>

#include "unix/system/bsd/sysctl.h"
#include "unix/system/descriptor.h"
#include "unix/system/posix/cpu_info.h"
#include "unix/system/scheduling.h"

uint64_t uv_get_total_memory(void) {
  return gy_sysctl_get_integer("hw.memsize");
}

// Includes inactive pages, which are page cache that the kernel reclaims without swapping. The
// count of free pages alone is always small.
uint64_t uv_get_free_memory(void) {
  vm_statistics64_data_t pages;
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  // The kernel's page size, which differs from that of a process that Rosetta translates.
  vm_size_t page_size = 0;
  host_t host = mach_host_self();
  bool is_known =
      host_page_size(host, &page_size) == KERN_SUCCESS &&
      host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count) == KERN_SUCCESS;
  mach_port_deallocate(mach_task_self(), host);
  return is_known ? ((uint64_t)pages.free_count + pages.inactive_count) * page_size : 0;
}

// `resident_size` would include pages that have been freed but not yet reclaimed.
int gy_os_get_resident_memory(size_t* bytes) {
  task_vm_info_data_t info;
  mach_msg_type_number_t count = TASK_VM_INFO_REV1_COUNT;
  if (task_info(mach_task_self(), TASK_VM_INFO, (task_info_t)&info, &count) != KERN_SUCCESS)
    return UV_EIO;
  *bytes = (size_t)info.phys_footprint;
  return 0;
}

// proc_pidpath reflects a rename of the file. _NSGetExecutablePath is only the fallback, because
// its result may be relative to an earlier working directory.
int gy_os_get_exepath(char* buffer, size_t* size) {
  char path[PROC_PIDPATHINFO_MAXSIZE];
  if (proc_pidpath(getpid(), path, sizeof path) > 0)
    return gy_return_truncated_path(path, buffer, size);
  char launch_path[2 * PATH_MAX];
  uint32_t launch_path_size = sizeof launch_path;
  if (_NSGetExecutablePath(launch_path, &launch_path_size) != 0)
    return UV_ENAMETOOLONG;
  return realpath(launch_path, path) == NULL ? gy_get_last_error()
                                             : gy_return_truncated_path(path, buffer, size);
}

static uv_cpu_info_t* build_cpu_info(const processor_cpu_load_info_data_t loads[], size_t count) {
  char model[MODEL_SIZE];
  if (!gy_sysctl_get_string("machdep.cpu.brand_string", model))
    gy_sysctl_get_string("hw.model", model);
  // hw.cpufrequency does not exist on Apple silicon, so the speed is 0 there.
  uv_cpu_info_t* cpus =
      gy_allocate_cpu_info(count, model, gy_sysctl_get_integer("hw.cpufrequency") / 1000000);
  uint64_t ticks_per_second = (uint64_t)sysconf(_SC_CLK_TCK);
  for (size_t i = 0; cpus != NULL && i < count; i++) {
    const unsigned* ticks = loads[i].cpu_ticks;
    cpus[i].cpu_times =
        gy_convert_cpu_ticks(ticks[CPU_STATE_USER], ticks[CPU_STATE_NICE], ticks[CPU_STATE_SYSTEM],
                             ticks[CPU_STATE_IDLE], 0, ticks_per_second);
  }
  return cpus;
}

int gy_os_get_cpu_info(uv_cpu_info_t** cpus, int* count) {
  natural_t online_count = 0;
  processor_info_array_t loads = NULL;
  mach_msg_type_number_t word_count = 0;
  host_t host = mach_host_self();
  kern_return_t result =
      host_processor_info(host, PROCESSOR_CPU_LOAD_INFO, &online_count, &loads, &word_count);
  mach_port_deallocate(mach_task_self(), host);
  if (result != KERN_SUCCESS)
    return UV_EIO;
  uv_cpu_info_t* cpu_info = build_cpu_info((processor_cpu_load_info_t)loads, online_count);
  vm_deallocate(mach_task_self(), (vm_address_t)loads, word_count * sizeof *loads);
  if (cpu_info == NULL)
    return UV_ENOMEM;
  *cpus = cpu_info;
  *count = (int)online_count;
  return 0;
}

int gy_os_thread_set_name(const char* name) {
  char truncated_name[MAX_THREAD_NAME_SIZE];
  strlcpy(truncated_name, name, sizeof truncated_name);
  return -pthread_setname_np(truncated_name);
}

int gy_kernel_get_thread_name(uv_thread_t thread, char name[MAX_THREAD_NAME_SIZE]) {
  return -pthread_getname_np(thread, name, MAX_THREAD_NAME_SIZE);
}
