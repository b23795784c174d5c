// The memory limits of systems that have no control groups. Any thread.
#include "unix/system/posix/memory.h"

#include "uv.h"

uint64_t uv_get_constrained_memory(void) {
  return gy_apply_memory_rlimits(0);
}

uint64_t uv_get_available_memory(void) {
  return min_u64(uv_get_free_memory(), gy_apply_memory_rlimits(UINT64_MAX));
}
