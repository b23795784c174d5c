// Parses /proc/stat and /proc/cpuinfo for uv_cpu_info. Any thread.
#ifndef GY_UNIX_SYSTEM_LINUX_CPU_INFO_H
#define GY_UNIX_SYSTEM_LINUX_CPU_INFO_H

#include "unix/system/linux/procfs.h"
#include "uv.h"

typedef struct {
  gy_string_view_t stat;     // The content of /proc/stat, which lists the online CPUs.
  gy_string_view_t cpuinfo;  // The content of /proc/cpuinfo, which may be empty.
  uint64_t ticks_per_second;
  // Reads the frequency of `cpu`, which takes precedence over the one in `cpuinfo`. Returns false
  // if it is unavailable.
  bool (*read_kilohertz)(uint64_t cpu, uint64_t* kilohertz);
} gy_cpu_sources_t;

// Sets `*cpus` and `*count` only on success. Returns UV_EIO if `sources->stat` lists no CPU.
int gy_parse_cpu_info(const gy_cpu_sources_t* sources, uv_cpu_info_t** cpus, int* count);

#endif
