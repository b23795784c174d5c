// Tests of gyre_timer_start and gyre_timer_start_at, whose deadlines and intervals are in
// nanoseconds.
#include "support/simulation_fixture.h"

static uv_timer_t timers[2000];
static uint64_t deadlines_ns[COUNT_OF(timers)];
static uint64_t last_deadline_ns;
static unsigned expiry_count;

static void init_timers(size_t count) {
  expiry_count = 0;
  last_deadline_ns = 0;
  for (size_t i = 0; i < count; i++)
    assert_ok(uv_timer_init(loop, &timers[i]));
}

static void log_index(uv_timer_t* timer) {
  log_event("%d", (int)(timer - timers));
}

static void check_expiry_order(uv_timer_t* timer) {
  uint64_t deadline_ns = deadlines_ns[timer - timers];
  assert_true(uv_hrtime() >= deadline_ns);
  assert_true(deadline_ns >= last_deadline_ns);
  assert_int_equal(gyre_timer_deadline(timer), NO_DEADLINE);
  last_deadline_ns = deadline_ns;
  expiry_count++;
}

static void timers_expire_in_deadline_order_within_a_millisecond(void** state) {
  init_timers(COUNT_OF(timers));
  uint64_t now_ns = uv_hrtime();
  for (size_t round = 0; round < 2; round++) {
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
      deadlines_ns[i] = now_ns + (i * 7919 + round * 104729) % 5003 * NS_PER_US;
      assert_ok(gyre_timer_start_at(&timers[i], check_expiry_order, deadlines_ns[i], 0));
      assert_int_equal(gyre_timer_deadline(&timers[i]), deadlines_ns[i]);
    }
  }
  for (size_t i = 0; i < COUNT_OF(timers); i += 2)
    assert_ok(uv_timer_stop(&timers[i]));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(expiry_count, COUNT_OF(timers) / 2);
}

static void past_deadlines_are_due_and_ties_preserve_start_order(void** state) {
  init_timers(6);
  for (int i = 0; i < 5; i++)
    assert_ok(gyre_timer_start_at(&timers[i], log_index, 2, 0));
  assert_ok(gyre_timer_start_at(&timers[5], log_index, 1, 0));
  assert_int_equal(uv_backend_timeout(loop), 0);
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  assert_event_log("5 0 1 2 3 4");
}

static void millisecond_and_nanosecond_timers_share_one_order(void** state) {
  init_timers(4);
  assert_ok(uv_timer_start(&timers[0], log_index, 2, 0));
  assert_ok(uv_timer_start(&timers[2], log_index, 4, 0));
  assert_ok(gyre_timer_start_at(&timers[1], log_index, gyre_timer_deadline(&timers[0]) + 1, 0));
  assert_ok(gyre_timer_start_at(&timers[3], log_index, gyre_timer_deadline(&timers[2]) + 1, 0));
  assert_ok(gyre_loop_advance_time(loop, 6 * NS_PER_MS));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0 1 2 3");
}

static void timeout_is_relative_to_the_time_of_the_call(void** state) {
  init_timers(1);
  uv_sleep(2);
  deadlines_ns[0] = uv_hrtime() + 300 * NS_PER_US;
  assert_ok(gyre_timer_start(timers, check_expiry_order, 300 * NS_PER_US, 0));
  assert_false(uv_run(loop, UV_RUN_ONCE));
  assert_int_equal(expiry_count, 1);
}

enum { INTERVAL_NS = 333333 };

static void check_periodic_deadline(uv_timer_t* timer) {
  uint64_t next_deadline_ns = gyre_timer_deadline(timer);
  // The sixth callback takes 3 ms, which is just over 9 intervals, so the seventh is late.
  uint64_t period_count = expiry_count + (expiry_count < 6 ? 1 : 9);
  assert_int_equal(next_deadline_ns, deadlines_ns[0] + period_count * INTERVAL_NS);
  if (expiry_count != 6)
    assert_int_equal(gyre_loop_get_time_ns(loop), next_deadline_ns - INTERVAL_NS);
  if (++expiry_count == 6)
    assert_ok(gyre_loop_advance_time(loop, 3 * NS_PER_MS));
  if (expiry_count == 20)
    uv_close(HANDLE(timer), NULL);
}

static void periodic_timer_does_not_drift_and_skips_missed_periods(void** state) {
  init_timers(1);
  deadlines_ns[0] = gyre_loop_get_time_ns(loop);
  assert_ok(gyre_timer_start(timers, check_periodic_deadline, 0, INTERVAL_NS));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(expiry_count, 20);
}

static void uv_timer_start_clears_the_nanosecond_interval(void** state) {
  init_timers(1);
  assert_ok(gyre_timer_start(timers, log_index, NS_PER_SECOND, 1));
  assert_ok(uv_timer_start(timers, log_index, 1, 0));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0");
}

static void large_deadlines_saturate_and_invalid_starts_are_rejected(void** state) {
  init_timers(1);
  assert_status(gyre_timer_start(timers, NULL, 1, 0), UV_EINVAL);
  assert_ok(gyre_timer_start(timers, log_index, NO_DEADLINE, 0));
  assert_int_equal(uv_backend_timeout(loop), INT32_MAX);
  assert_ok(gyre_timer_start(timers, log_index, 0, NO_DEADLINE));
  assert_true(uv_run(loop, UV_RUN_ONCE));
  assert_true(uv_run(loop, UV_RUN_NOWAIT));
  assert_int_equal(gyre_timer_deadline(timers), NO_DEADLINE);
  uv_close(HANDLE(timers), NULL);
  assert_status(gyre_timer_start_at(timers, log_index, 1, 0), UV_EINVAL);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(timers_expire_in_deadline_order_within_a_millisecond),
      TEST(past_deadlines_are_due_and_ties_preserve_start_order),
      SIMULATED_TEST(millisecond_and_nanosecond_timers_share_one_order),
      TEST(timeout_is_relative_to_the_time_of_the_call),
      SIMULATED_TEST(periodic_timer_does_not_drift_and_skips_missed_periods),
      TEST(uv_timer_start_clears_the_nanosecond_interval),
      TEST(large_deadlines_saturate_and_invalid_starts_are_rejected),
  };
  return RUN_TESTS(tests, argc, argv);
}
