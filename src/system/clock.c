// The portable clock and sleep functions. Any thread.
#include "os/clock.h"

#include "base/base.h"
#include "os/thread.h"

int uv_clock_gettime(uv_clock_id clock, uv_timespec64_t* time) {
  if (time == NULL)
    return UV_EFAULT;
  if (clock == UV_CLOCK_REALTIME)
    return gy_os_get_realtime(time);
  if (clock != UV_CLOCK_MONOTONIC)
    return UV_EINVAL;
  uint64_t now = uv_hrtime();
  *time = (uv_timespec64_t){(int64_t)(now / NS_PER_SECOND), (int32_t)(now % NS_PER_SECOND)};
  return 0;
}

int uv_gettimeofday(uv_timeval64_t* time) {
  uv_timespec64_t now;
  int error = time == NULL ? UV_EINVAL : gy_os_get_realtime(&now);
  if (error == 0)
    *time = (uv_timeval64_t){now.tv_sec, now.tv_nsec / (int32_t)NS_PER_US};
  return error;
}

void uv_sleep(unsigned int duration_ms) {
  gy_os_thread_sleep(duration_ms * NS_PER_MS);
}
