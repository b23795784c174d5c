// Clocks and sleeping on Windows. Any thread.
#include "win/system/clock.h"

#include "base/atomic.h"
#include "os/clock.h"
#include "os/thread.h"
#include "win/system/file_time.h"

#ifndef CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
#define CREATE_WAITABLE_TIMER_HIGH_RESOLUTION 2
#endif

static uint64_t get_counter_frequency(void) {
  static uint64_t cached_frequency;  // Atomic.
  uint64_t frequency = ATOMIC_LOAD_RELAXED(&cached_frequency);
  if (frequency == 0) {
    LARGE_INTEGER result;
    QueryPerformanceFrequency(&result);
    frequency = (uint64_t)result.QuadPart;
    ATOMIC_STORE_RELAXED(&cached_frequency, frequency);
  }
  return frequency;
}

uint64_t uv_hrtime(void) {
  LARGE_INTEGER counter;
  QueryPerformanceCounter(&counter);
  uint64_t count = (uint64_t)counter.QuadPart;
  uint64_t frequency = get_counter_frequency();
  if (frequency == TICKS_PER_SECOND)  // The usual frequency; this saves two divisions.
    return count * NS_PER_TICK;
  return count / frequency * NS_PER_SECOND + count % frequency * NS_PER_SECOND / frequency;
}

int gy_os_get_realtime(uv_timespec64_t* time) {
  FILETIME system_time;
  GetSystemTimePreciseAsFileTime(&system_time);
  *time = timespec_from_ticks(ticks_from_filetime(system_time));
  return 0;
}

HANDLE gy_precise_timer_create(void) {
  return CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION,
                                TIMER_ALL_ACCESS);
}

bool gy_precise_timer_set(HANDLE timer, uint64_t duration_ns) {
  LARGE_INTEGER due_time = {.QuadPart = -(LONGLONG)(duration_ns / NS_PER_TICK + 1)};
  return SetWaitableTimer(timer, &due_time, 0, NULL, NULL, FALSE);
}

static void sleep_once(uint64_t duration_ns) {
  HANDLE timer = gy_precise_timer_create();
  if (timer != NULL && gy_precise_timer_set(timer, duration_ns))
    WaitForSingleObject(timer, INFINITE);
  else
    Sleep(gy_convert_timeout_to_ms(duration_ns));
  if (timer != NULL)
    CloseHandle(timer);
}

// Timers follow the system tick, and can expire before the performance counter reaches the
// deadline.
void gy_os_thread_sleep(uint64_t duration_ns) {
  uint64_t now_ns = uv_hrtime();
  for (uint64_t deadline_ns = add_saturating(now_ns, duration_ns); now_ns < deadline_ns;
       now_ns = uv_hrtime())
    sleep_once(deadline_ns - now_ns);
}
