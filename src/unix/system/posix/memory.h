// The resource limits that constrain this process's memory. Any thread.
#ifndef GY_UNIX_SYSTEM_POSIX_MEMORY_H
#define GY_UNIX_SYSTEM_POSIX_MEMORY_H

#include <sys/resource.h>

#include "base/base.h"

// Soft limits in bytes. UINT64_MAX means that there is none.
typedef struct {
  uint64_t address_space;
  uint64_t data;
} gy_memory_rlimits_t;

// A limit of 0 counts as none: Valgrind sets that, and Linux does not enforce it for mappings.
static inline uint64_t gy_convert_rlimit(rlim_t limit) {
  return limit != RLIM_INFINITY && limit != 0 ? (uint64_t)limit : UINT64_MAX;
}

static inline gy_memory_rlimits_t gy_get_memory_rlimits(void) {
  gy_memory_rlimits_t limits = {UINT64_MAX, UINT64_MAX};
  struct rlimit limit;
  if (getrlimit(RLIMIT_DATA, &limit) == 0)
    limits.data = gy_convert_rlimit(limit.rlim_cur);
#ifdef RLIMIT_AS  // OpenBSD does not have it.
  if (getrlimit(RLIMIT_AS, &limit) == 0)
    limits.address_space = gy_convert_rlimit(limit.rlim_cur);
#endif
  return limits;
}

// Returns the lowest of `system_limit`, which is 0 if unknown, and the resource limits.
static inline uint64_t gy_apply_memory_rlimits(uint64_t system_limit) {
  gy_memory_rlimits_t limits = gy_get_memory_rlimits();
  uint64_t lowest = min_u64(limits.address_space, limits.data);
  return lowest != UINT64_MAX && (system_limit == 0 || lowest < system_limit) ? lowest
                                                                              : system_limit;
}

#endif
