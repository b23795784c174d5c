// Conversions of FILETIME, which counts ticks of 100 ns, either since 1601 or as a duration. Any
// thread.
#ifndef GY_WIN_SYSTEM_FILE_TIME_H
#define GY_WIN_SYSTEM_FILE_TIME_H

#include "uv.h"

enum { NS_PER_TICK = 100, TICKS_PER_SECOND = 10000000 };

#define SECONDS_BEFORE_1970 INT64_C(11644473600)

static inline int64_t ticks_from_filetime(FILETIME time) {
  return (int64_t)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime);
}

static inline uv_timespec64_t timespec_from_ticks(int64_t ticks) {
  return (uv_timespec64_t){.tv_sec = ticks / TICKS_PER_SECOND - SECONDS_BEFORE_1970,
                           .tv_nsec = (int32_t)(ticks % TICKS_PER_SECOND) * NS_PER_TICK};
}

#endif
