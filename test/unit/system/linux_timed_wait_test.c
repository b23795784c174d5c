// Tests uv_cond_timedwait while the library's clock_gettime is shifted or frozen.
// WRAPS: clock_gettime
#include "support/harness.h"
#include "unix/system/timespec.h"

#define TIMEOUT_NS (20 * NS_PER_MS)

static time_t clock_offset_seconds;
static uint64_t frozen_time_ns;  // 0 while the clock runs.

int __wrap_clock_gettime(clockid_t clock, struct timespec* time);
int __real_clock_gettime(clockid_t clock, struct timespec* time);

int __wrap_clock_gettime(clockid_t clock, struct timespec* time) {
  int result = __real_clock_gettime(clock, time);
  time->tv_sec += clock_offset_seconds;
  if (frozen_time_ns != 0)
    *time = ns_to_timespec(frozen_time_ns);
  return result;
}

// A deadline in mocked time would either expire at once, or exceed the test's timeout.
static void assert_waits_for_timeout(time_t offset_seconds, uint64_t fixed_time_ns) {
  uv_mutex_t mutex;
  uv_cond_t condition;
  assert_ok(uv_mutex_init(&mutex));
  assert_ok(uv_cond_init(&condition));
  uint64_t start_time_ns = uv_hrtime();
  clock_offset_seconds = offset_seconds;
  frozen_time_ns = fixed_time_ns;
  uv_mutex_lock(&mutex);
  int error = 0;
  while (error == 0)
    error = uv_cond_timedwait(&condition, &mutex, TIMEOUT_NS);
  uv_mutex_unlock(&mutex);
  clock_offset_seconds = 0;
  frozen_time_ns = 0;
  assert_status(error, UV_ETIMEDOUT);
  assert_true(uv_hrtime() - start_time_ns >= TIMEOUT_NS);
  uv_cond_destroy(&condition);
  uv_mutex_destroy(&mutex);
}

static void timed_wait_ignores_a_shifted_clock(void** state) {
  assert_waits_for_timeout(-1, 0);
  assert_waits_for_timeout(86400, 0);
}

static void timed_wait_ignores_a_frozen_clock(void** state) {
  assert_waits_for_timeout(0, 1);
  assert_waits_for_timeout(0, uv_hrtime() + 86400 * NS_PER_SECOND);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(timed_wait_ignores_a_shifted_clock),
      TEST(timed_wait_ignores_a_frozen_clock),
  };
  return RUN_TESTS(tests, argc, argv);
}
