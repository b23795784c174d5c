// Clocks and sleeping on POSIX systems. Any thread.
#include "os/clock.h"

#include "os/thread.h"
#include "unix/system/descriptor.h"
#include "unix/system/timespec.h"
#include "uv.h"

uint64_t uv_hrtime(void) {
  struct timespec now;
  INVARIANT(clock_gettime(HRTIME_CLOCK, &now) == 0);
  return timespec_to_ns(now);
}

int gy_os_get_realtime(uv_timespec64_t* time) {
  struct timespec now;
  if (clock_gettime(CLOCK_REALTIME, &now) == -1)
    return gy_get_last_error();
  *time = (uv_timespec64_t){now.tv_sec, (int32_t)now.tv_nsec};
  return 0;
}

// Uses the remaining time that nanosleep reports rather than a deadline, because the program may
// have mocked the clock that uv_hrtime reads.
void gy_os_thread_sleep(uint64_t duration_ns) {
  struct timespec remaining = ns_to_timespec(duration_ns);
  int result = 0;
  RETRY_ON_EINTR(result, nanosleep(&remaining, &remaining));
}
