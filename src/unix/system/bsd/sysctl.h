// Helpers for sysctl queries on macOS and the BSDs. Any thread.
#ifndef GY_UNIX_SYSTEM_BSD_SYSCTL_H
#define GY_UNIX_SYSTEM_BSD_SYSCTL_H

#include <sys/types.h>

#include <sys/sysctl.h>

#include "base/base.h"
#include "uv.h"

enum { MODEL_SIZE = 256 };

// Reads at most `size` bytes into `value` from the sysctl variable that the integer array `mib`
// identifies.
#define SYSCTL_READ(mib, value, size) gy_sysctl_read(mib, COUNT_OF(mib), value, size)
int gy_sysctl_read(int mib[], unsigned mib_length, void* value, size_t size);

// Returns the 32-bit or 64-bit value of the variable `name`, or 0 if it cannot be read.
uint64_t gy_sysctl_get_integer(const char* name);

// Reads the variable `name`. If that fails, stores an empty string in `value` and returns false.
bool gy_sysctl_get_string(const char* name, char value[MODEL_SIZE]);

// Copies `path` to `buffer`, truncated to `*size` bytes including the NUL, and stores the copied
// length in `*size`, as uv_exepath does. Returns 0.
int gy_return_truncated_path(const char* path, char* buffer, size_t* size);

// Converts the tick counters of one CPU to milliseconds.
struct uv_cpu_times_s gy_convert_cpu_ticks(uint64_t user, uint64_t nice, uint64_t system,
                                           uint64_t idle, uint64_t interrupt,
                                           uint64_t ticks_per_second);

// Returns the frequency of the statistics clock, with which the kernel samples CPU states.
uint64_t gy_get_stat_clock_hz(void);

#endif
