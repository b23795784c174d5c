// The CPU and memory limits that cgroup v1 or v2 imposes on this process. Any thread.
//
// Nothing is cached, because the process can be moved to another cgroup, and limits can change, at
// any time. No memory is allocated unless /proc/self/cgroup or memory.stat is unusually long.
#ifndef GY_UNIX_SYSTEM_LINUX_CGROUP_H
#define GY_UNIX_SYSTEM_LINUX_CGROUP_H

#include "unix/system/linux/procfs.h"

#define NO_LIMIT UINT64_MAX

// Returns the lowest quota of the process's cgroup and its ancestors, as a number of CPUs rounded
// down, or NO_LIMIT.
uint64_t gy_cgroup_get_cpu_quota(void);

// Returns the lowest memory limit of those cgroups in bytes: NO_LIMIT if none is set, and 0 if none
// can be read.
uint64_t gy_cgroup_get_memory_limit(void);

// Returns the minimum number of bytes available under any of those limits, or NO_LIMIT. Reclaimable
// page cache counts as available.
uint64_t gy_cgroup_get_available_memory(void);

typedef struct {
  gy_string_view_t controllers;  // Such as "cpu,cpuacct". Empty in version 2.
  gy_string_view_t path;         // Starts with a slash.
} gy_cgroup_membership_t;

// Finds the cgroup for `controller` in `text`, the content of /proc/self/cgroup. Returns false if
// there is none, or if it is outside the process's cgroup namespace.
bool gy_cgroup_parse_membership(gy_string_view_t text, const char* controller,
                                gy_cgroup_membership_t* membership);

// Consumes a number from `*remaining`. Stores NO_LIMIT in `*limit` for "max", "-1" and values above
// INT64_MAX / 2.
bool gy_cgroup_take_limit(gy_string_view_t* remaining, uint64_t* limit);

#endif
