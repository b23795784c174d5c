// Tests of uv_timer_t with timeouts in milliseconds.
#include <limits.h>

#include "support/simulation_fixture.h"

static uv_timer_t timers[64];
static int expiry_count;

static void log_index(uv_timer_t* timer) {
  log_event("%d", (int)(timer - timers));
  expiry_count++;
}

static void init_timers(size_t count) {
  expiry_count = 0;
  for (size_t i = 0; i < count; i++)
    assert_ok(uv_timer_init(loop, &timers[i]));
}

static void timers_expire_by_deadline_then_by_start_order(void** state) {
  const uint64_t timeouts_ms[] = {70, 2, 70, 0, 2, 0, 1};
  init_timers(COUNT_OF(timeouts_ms));
  for (size_t i = 0; i < COUNT_OF(timeouts_ms); i++)
    assert_ok(uv_timer_start(&timers[i], log_index, timeouts_ms[i], 0));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("3 5 6 1 4 0 2");
  assert_int_equal(get_elapsed_ns(), 70 * NS_PER_MS);
}

static uint64_t get_spread_timeout_ms(size_t index) {
  return (UINT64_C(1) << index * 43 / COUNT_OF(timers)) + index;
}

static void check_expiry_time(uv_timer_t* timer) {
  assert_int_equal(get_elapsed_ns(), get_spread_timeout_ms((size_t)(timer - timers)) * NS_PER_MS);
  expiry_count++;
}

static void timeouts_up_to_a_century_expire_exactly_on_time(void** state) {
  init_timers(COUNT_OF(timers));
  for (size_t i = 0; i < COUNT_OF(timers); i++)
    assert_ok(uv_timer_start(&timers[i], check_expiry_time, get_spread_timeout_ms(i), 0));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(expiry_count, COUNT_OF(timers));
}

static void restarted_timer_runs_last_among_equal_deadlines(void** state) {
  init_timers(2);
  assert_ok(uv_timer_start(&timers[0], log_index, 1, 0));
  assert_ok(uv_timer_start(&timers[1], log_index, 1, 0));
  assert_ok(uv_timer_start(&timers[0], log_index, 1, 0));
  assert_int_equal(loop->active_handles, 2);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("1 0");
}

static void timer_never_expires_early(void** state) {
  init_timers(1);
  for (int round = 1; round <= 30; round++) {
    uint64_t start_time_ns = uv_hrtime();
    uv_update_time(loop);
    assert_ok(uv_timer_start(&timers[0], log_index, 2, 0));
    while (expiry_count < round)
      uv_run(loop, round % 2 ? UV_RUN_NOWAIT : UV_RUN_ONCE);
    assert_true(uv_hrtime() - start_time_ns >= 2 * NS_PER_MS);
  }
}

static void stop_next_timer(uv_timer_t* timer) {
  log_index(timer);
  assert_true(uv_is_active(HANDLE(timer + 1)));
  assert_ok(uv_timer_stop(timer + 1));
}

static void due_timer_can_still_be_stopped(void** state) {
  init_timers(3);
  assert_ok(uv_timer_start(&timers[0], stop_next_timer, 1, 0));
  assert_ok(uv_timer_start(&timers[1], log_index, 1, 0));
  assert_ok(uv_timer_start(&timers[2], log_index, 1, 0));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0 2");
}

static void restart_with_zero_timeout(uv_timer_t* timer) {
  expiry_count++;
  assert_ok(uv_timer_start(timer, restart_with_zero_timeout, 0, 0));
}

static void zero_timeout_restart_runs_in_the_next_iteration(void** state) {
  init_timers(1);
  assert_ok(uv_timer_start(&timers[0], restart_with_zero_timeout, 0, 0));
  for (int iteration = 1; iteration <= 3; iteration++) {
    uv_run(loop, UV_RUN_ONCE);
    assert_int_equal(expiry_count, iteration);
  }
}

static void overdue_timer_precedes_a_later_zero_timeout(void** state) {
  init_timers(2);
  assert_ok(uv_timer_start(&timers[0], log_index, 1, 0));
  assert_ok(gyre_loop_advance_time(loop, 2 * NS_PER_MS));
  assert_ok(uv_timer_start(&timers[1], log_index, 0, 0));
  assert_ok(uv_run(loop, UV_RUN_NOWAIT));
  assert_event_log("0 1");
}

static void clear_repeat_on_third_expiry(uv_timer_t* timer) {
  assert_int_equal(uv_is_active(HANDLE(timer)), expiry_count < 3);
  if (++expiry_count == 3)
    uv_timer_set_repeat(timer, 0);
}

static void set_repeat_applies_after_the_current_deadline(void** state) {
  init_timers(1);
  assert_ok(uv_timer_start(&timers[0], clear_repeat_on_third_expiry, 0, 1));
  assert_int_equal(uv_timer_get_repeat(&timers[0]), 1);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(expiry_count, 4);
  assert_int_equal(get_elapsed_ns(), 3 * NS_PER_MS);
}

static void again_restarts_only_a_repeating_timer(void** state) {
  init_timers(1);
  uv_timer_t* timer = &timers[0];
  assert_status(uv_timer_again(timer), UV_EINVAL);
  assert_ok(uv_timer_start(timer, log_index, 5000, 0));
  assert_ok(uv_timer_again(timer));
  assert_int_equal(uv_timer_get_due_in(timer), 5000);
  uv_timer_set_repeat(timer, 70);
  assert_ok(uv_timer_stop(timer));
  assert_ok(uv_timer_again(timer));
  assert_int_equal(uv_timer_get_due_in(timer), 70);
  assert_int_equal(timer->timeout, uv_now(loop) + 70);
  uv_close(HANDLE(timer), NULL);
  assert_status(uv_timer_again(timer), UV_EINVAL);
}

static void large_timeouts_saturate(void** state) {
  const uint64_t timeouts_ms[] = {UINT64_MAX, UINT64_MAX / NS_PER_MS, UINT64_C(1) << 40};
  init_timers(COUNT_OF(timeouts_ms));
  for (size_t i = 0; i < COUNT_OF(timeouts_ms); i++) {
    assert_ok(uv_timer_start(&timers[i], log_index, timeouts_ms[i], 0));
    assert_int_equal(uv_backend_timeout(loop), INT_MAX);
  }
  assert_int_equal(timers[0].timeout, UINT64_MAX);
  assert_int_equal(uv_timer_get_due_in(&timers[1]), timeouts_ms[1]);
  run_loop_for(5);
  assert_int_equal(expiry_count, 0);
}

static void start_rejects_null_callback_and_closing_handle(void** state) {
  init_timers(1);
  assert_status(uv_timer_start(&timers[0], NULL, 1, 0), UV_EINVAL);
  assert_ok(uv_timer_stop(&timers[0]));
  uv_close(HANDLE(&timers[0]), NULL);
  assert_status(uv_timer_start(&timers[0], log_index, 1, 0), UV_EINVAL);
  assert_int_equal(loop->active_handles, 0);
}

static void log_prepare(uv_prepare_t* prepare) {
  log_event("prepare");
}

static void early_wake_up_does_not_start_an_iteration(void** state) {
  static uv_prepare_t prepare;
  init_timers(2);
  assert_ok(uv_prepare_init(loop, &prepare));
  assert_ok(uv_prepare_start(&prepare, log_prepare));
  // Both timers are in one slot of the timer wheel. The stopped timer's deadline remains as the
  // slot's lower bound, so the loop wakes 3 ms before the other timer is due.
  assert_ok(uv_timer_start(&timers[0], log_index, 130, 0));
  assert_ok(uv_timer_start(&timers[1], log_index, 133, 0));
  assert_ok(uv_timer_stop(&timers[0]));
  uv_run(loop, UV_RUN_ONCE);
  assert_event_log("prepare 1");
}

static void backend_timeout_is_exact_as_timers_are_cancelled(void** state) {
  init_timers(COUNT_OF(timers));
  for (size_t i = 0; i < COUNT_OF(timers); i++) {
    size_t shuffled_index = i * 37 % COUNT_OF(timers);
    assert_ok(uv_timer_start(&timers[shuffled_index], log_index, 9000 + 7 * shuffled_index, 0));
  }
  for (size_t i = 0; i < COUNT_OF(timers); i++) {
    assert_int_equal(uv_backend_timeout(loop), 9000 + 7 * i);
    assert_ok(uv_timer_stop(&timers[i]));
  }
  assert_int_equal(uv_backend_timeout(loop), 0);
}

static void starting_and_stopping_never_allocate(void** state) {
  init_timers(COUNT_OF(timers));
  fail_allocations_after(0);
  for (size_t i = 0; i < COUNT_OF(timers); i++)
    assert_ok(uv_timer_start(&timers[i], log_index, i % 3, 0));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(expiry_count, COUNT_OF(timers));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      SIMULATED_TEST(timers_expire_by_deadline_then_by_start_order),
      SIMULATED_TEST(timeouts_up_to_a_century_expire_exactly_on_time),
      TEST(restarted_timer_runs_last_among_equal_deadlines),
      TEST(timer_never_expires_early),
      TEST(due_timer_can_still_be_stopped),
      TEST(zero_timeout_restart_runs_in_the_next_iteration),
      SIMULATED_TEST(overdue_timer_precedes_a_later_zero_timeout),
      SIMULATED_TEST(set_repeat_applies_after_the_current_deadline),
      TEST(again_restarts_only_a_repeating_timer),
      TEST(large_timeouts_saturate),
      TEST(start_rejects_null_callback_and_closing_handle),
      TEST(early_wake_up_does_not_start_an_iteration),
      TEST(backend_timeout_is_exact_as_timers_are_cancelled),
      TEST(starting_and_stopping_never_allocate),
  };
  return RUN_TESTS(tests, argc, argv);
}
