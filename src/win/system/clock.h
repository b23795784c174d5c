// Timeouts and high-resolution timers. Any thread.
//
// A Win32 timeout in milliseconds has the resolution of the scheduler tick, up to 16 ms, and may
// expire that much early or late.
#ifndef GY_WIN_SYSTEM_CLOCK_H
#define GY_WIN_SYSTEM_CLOCK_H

#include "base/base.h"
#include "uv.h"

// Rounds `duration_ns` up to milliseconds. The result is always less than INFINITE.
static inline DWORD gy_convert_timeout_to_ms(uint64_t duration_ns) {
  return (DWORD)min_u64(add_saturating(duration_ns, NS_PER_MS - 1) / NS_PER_MS, INFINITE - 1);
}

// Creates a waitable timer that is independent of the scheduler tick. Returns NULL on failure, and
// always before Windows 10 version 1803.
HANDLE gy_precise_timer_create(void);
bool gy_precise_timer_set(HANDLE timer, uint64_t duration_ns);

#endif
