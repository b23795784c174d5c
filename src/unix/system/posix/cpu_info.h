// Allocates the result of uv_cpu_info on systems that report one model and speed for all CPUs. Any
// thread.
#ifndef GY_UNIX_SYSTEM_POSIX_CPU_INFO_H
#define GY_UNIX_SYSTEM_POSIX_CPU_INFO_H

#include "base/packed_strings.h"
#include "uv.h"

// Returns `count` entries with zero times, in a single allocation that includes the model string.
// Returns NULL if the allocation fails.
static inline uv_cpu_info_t* gy_allocate_cpu_info(size_t count, const char* model,
                                                  uint64_t megahertz) {
  if (*model == '\0')
    model = "unknown";
  uv_cpu_info_t* cpus = gy_malloc(count * sizeof *cpus + strlen(model) + 1);
  if (cpus == NULL)
    return NULL;
  char* next = (char*)(cpus + count);
  model = pack_string(&next, model);
  for (size_t i = 0; i < count; i++)
    cpus[i] = (uv_cpu_info_t){.model = model, .speed = (int)megahertz};
  return cpus;
}

#endif
