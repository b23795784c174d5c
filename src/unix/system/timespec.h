// Conversions between nanoseconds and `struct timespec`. Any thread.
#ifndef GY_UNIX_SYSTEM_TIMESPEC_H
#define GY_UNIX_SYSTEM_TIMESPEC_H

#include <time.h>

#include "base/base.h"

// The seconds saturate at INT32_MAX if time_t has 32 bits.
static inline struct timespec ns_to_timespec(uint64_t nanoseconds) {
  uint64_t max_seconds = sizeof(time_t) < sizeof(int64_t) ? INT32_MAX : INT64_MAX;
  return (struct timespec){.tv_sec = (time_t)min_u64(nanoseconds / NS_PER_SECOND, max_seconds),
                           .tv_nsec = (long)(nanoseconds % NS_PER_SECOND)};
}

static inline uint64_t timespec_to_ns(struct timespec time) {
  return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

#endif
