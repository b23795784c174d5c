// Tests of the loop with a clock_gettime that the program has shifted, frozen or stepped back.
// WRAPS: clock_gettime
#include <poll.h>

#include "base/atomic.h"
#include "support/platform.h"

enum { SHIFT_SECONDS = 86400, POLL_TIMEOUT_MS = 20000 };

static int shift_seconds;     // Atomic.
static bool is_frozen;        // Atomic.
static int clock_read_count;  // Atomic.
static thread_local void (*after_clock_read)(void);

int __real_clock_gettime(clockid_t clock, struct timespec* time);
int __wrap_clock_gettime(clockid_t clock, struct timespec* time);
int __wrap_clock_gettime(clockid_t clock, struct timespec* time) {
  ATOMIC_ADD(&clock_read_count, 1);
  int result = __real_clock_gettime(clock, time);
  time->tv_sec += ATOMIC_LOAD(&shift_seconds);
  if (ATOMIC_LOAD(&is_frozen))
    *time = (struct timespec){.tv_sec = SHIFT_SECONDS};
  if (after_clock_read != NULL)
    after_clock_read();
  return result;
}

static uv_timer_t timer;
static int expiry_count;

static int set_up_shifted_clock(void** state) {
  expiry_count = 0;
  ATOMIC_STORE(&is_frozen, false);
  ATOMIC_STORE(&shift_seconds, SHIFT_SECONDS);
  return harness_setup(state) || uv_timer_init(loop, &timer);
}

#define CLOCK_TEST(function) \
  cmocka_unit_test_setup_teardown(function, set_up_shifted_clock, harness_teardown)

static void count_expiry(uv_timer_t* handle) {
  expiry_count++;
}

static void timers_expire_after_the_clock_steps_back(void** state) {
  uint64_t start_time_ms = uv_now(loop);
  ATOMIC_STORE(&shift_seconds, 0);
  assert_ok(uv_timer_start(&timer, count_expiry, 2, 0));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_true(uv_now(loop) >= start_time_ms + 2);

  uint64_t deadline_ns = uv_hrtime() + 2 * NS_PER_MS;
  assert_ok(gyre_timer_start_at(&timer, count_expiry, deadline_ns, 0));
  assert_int_equal(gyre_timer_deadline(&timer), deadline_ns);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_true(uv_hrtime() >= deadline_ns);
  assert_int_equal(expiry_count, 2);
}

static void sleep_returns_with_a_frozen_clock(void** state) {
  ATOMIC_STORE(&is_frozen, true);
  ATOMIC_STORE(&clock_read_count, 0);
  uv_sleep(2);
  assert_int_equal(ATOMIC_LOAD(&clock_read_count), 0);
}

static void wait_for_backend_fd(void) {
  struct pollfd backend = {.fd = uv_backend_fd(loop), .events = POLLIN};
  assert_int_equal(poll(&backend, 1, POLL_TIMEOUT_MS), 1);
  uv_run(loop, UV_RUN_NOWAIT);
}

static void timer_wakes_the_embedder_under_a_shifted_clock(void** state) {
  skip_if(is_poller("poll"), "the poll(2) backend has no backend descriptor");
  assert_ok(uv_timer_start(&timer, count_expiry, 2, 0));
  while (expiry_count == 0)
    wait_for_backend_fd();
}

static void timer_wakes_the_embedder_until_a_frozen_clock_advances(void** state) {
  skip_if(is_poller("poll"), "the poll(2) backend has no backend descriptor");
  ATOMIC_STORE(&is_frozen, true);
  uv_update_time(loop);
  assert_ok(uv_timer_start(&timer, count_expiry, 2, 0));
  for (int i = 0; i < 3; i++)
    wait_for_backend_fd();
  assert_int_equal(expiry_count, 0);
  ATOMIC_STORE(&is_frozen, false);
  while (expiry_count == 0)
    wait_for_backend_fd();
}

static void unfreeze_clock_after_delay(void* unused) {
  uv_sleep(20);
  ATOMIC_STORE(&is_frozen, false);
}

// Each wait must last about 1 ms, although the deadline stays 1 ns after the frozen time.
static void loop_does_not_spin_under_a_frozen_clock(void** state) {
  enum { MAX_READS_PER_MS = 20 };
  uint64_t start_time_ns = uv_hrtime();
  uv_thread_t thread;
  ATOMIC_STORE(&is_frozen, true);
  uv_update_time(loop);
  assert_ok(gyre_timer_start(&timer, count_expiry, 1, 0));
  ATOMIC_STORE(&clock_read_count, 0);
  assert_ok(uv_thread_create(&thread, unfreeze_clock_after_delay, NULL));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(uv_thread_join(&thread));
  uint64_t elapsed_ms = (uv_hrtime() - start_time_ns) / NS_PER_MS;
  assert_in_range(ATOMIC_LOAD(&clock_read_count), 1, elapsed_ms * MAX_READS_PER_MS);
}

static uint64_t last_idle_time_ns;
static int decrease_count;

// Samples the idle time inside the race window between the loop's clock read and its use of the
// value.
static void sample_idle_time(void) {
  after_clock_read = NULL;
  ATOMIC_ADD(&shift_seconds, 1);
  uint64_t idle_time_ns = uv_metrics_idle_time(loop);
  ATOMIC_SUBTRACT(&shift_seconds, 1);
  decrease_count += idle_time_ns < last_idle_time_ns;
  last_idle_time_ns = idle_time_ns;
  after_clock_read = sample_idle_time;
}

static void idle_time_never_decreases(void** state) {
  assert_ok(uv_loop_configure(loop, UV_METRICS_IDLE_TIME));
  while (last_idle_time_ns == 0) {
    assert_ok(uv_timer_start(&timer, count_expiry, 2, 0));
    after_clock_read = sample_idle_time;
    uv_run(loop, UV_RUN_DEFAULT);
    after_clock_read = NULL;
  }
  assert_int_equal(decrease_count, 0);
  assert_true(uv_metrics_idle_time(loop) >= last_idle_time_ns);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      CLOCK_TEST(timers_expire_after_the_clock_steps_back),
      CLOCK_TEST(sleep_returns_with_a_frozen_clock),
      CLOCK_TEST(timer_wakes_the_embedder_under_a_shifted_clock),
      CLOCK_TEST(timer_wakes_the_embedder_until_a_frozen_clock_advances),
      CLOCK_TEST(loop_does_not_spin_under_a_frozen_clock),
      CLOCK_TEST(idle_time_never_decreases),
  };
  return RUN_TESTS(tests, argc, argv);
}
