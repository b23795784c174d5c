// Tests of the watchdog, which reports callbacks that block the loop for longer than a threshold.
#include "base/atomic.h"
#include "support/symbols.h"

enum { HOUR_MS = 3600000 };

static uv_sem_t report_semaphore;
static uv_timer_t timer;
static gyre_task_t task;
static int report_count;
static gyre_stall_t last_stall;
static char last_function_name[256];

static int set_up(void** state) {
  report_count = 0;
  assert_ok(uv_sem_init(&report_semaphore, 0));
  assert_ok(harness_setup(state));
  assert_ok(uv_timer_init(loop, &timer));
  return 0;
}

static int tear_down(void** state) {
  int result = harness_teardown(state);
  uv_sem_destroy(&report_semaphore);
  return result;
}

#define WATCHDOG_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

static void record_stall(const gyre_stall_t* stall, void* argument) {
  last_stall = *stall;
  (void)snprintf(last_function_name, sizeof last_function_name, "%s", stall->function);
  ATOMIC_ADD(&report_count, 1);
  uv_sem_post(argument);
}

static void block_until_reported(uv_timer_t* handle) {
  uv_sem_wait(&report_semaphore);
  uv_sleep(30);  // Several times the threshold, which must cause no further report.
}

static void blocking_callback_is_reported_once_before_it_returns(void** state) {
  assert_ok(gyre_watchdog_start(loop, 10, record_stall, &report_semaphore));
  for (int round = 1; round <= 2; round++) {
    assert_ok(uv_timer_start(&timer, block_until_reported, 0, 0));
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
    assert_int_equal(ATOMIC_LOAD(&report_count), round);
  }
  assert_ptr_equal(last_stall.loop, loop);
  assert_string_equal(gyre_phase_name(last_stall.phase), "timers");
  assert_contains(last_function_name, EXPECTED_SYMBOL(block_until_reported));
  assert_true(last_stall.blocked_ns > 10 * NS_PER_MS);
}

static void requeue_tick_until_reported(gyre_task_t* tick) {
  if (uv_sem_trywait(&report_semaphore) != 0)
    assert_ok(gyre_next_tick(loop, tick, requeue_tick_until_reported));
}

static void unbounded_chain_of_short_ticks_is_reported(void** state) {
  assert_ok(gyre_watchdog_start(loop, 5, record_stall, &report_semaphore));
  assert_ok(gyre_immediate(loop, &task, requeue_tick_until_reported));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(last_stall.phase, GYRE_PHASE_CHECK);
  assert_contains(last_function_name, EXPECTED_SYMBOL(requeue_tick_until_reported));

  assert_ok(gyre_next_tick(loop, &task, requeue_tick_until_reported));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(last_stall.phase, GYRE_PHASE_PENDING);
}

static void block_briefly(uv_timer_t* handle) {
  uv_sleep(3);
}

static void stop_waits_for_the_pending_report(void** state) {
  assert_ok(gyre_watchdog_start(loop, 2, record_stall, &report_semaphore));
  assert_ok(uv_timer_start(&timer, block_briefly, 0, 0));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  gyre_watchdog_stop(loop);
  assert_int_equal(report_count, 1);
  gyre_watchdog_stop(loop);
}

static void time_outside_callbacks_is_not_reported(void** state) {
  assert_ok(gyre_watchdog_start(loop, 1, record_stall, &report_semaphore));
  assert_ok(uv_timer_start(&timer, block_briefly, HOUR_MS, 0));
  assert_true(uv_run(loop, UV_RUN_NOWAIT));
  uv_sleep(10);
  assert_int_equal(ATOMIC_LOAD(&report_count), 0);

  assert_ok(gyre_watchdog_start(loop, UINT64_MAX, record_stall, &report_semaphore));
  assert_ok(uv_timer_start(&timer, block_briefly, 10, 0));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  gyre_watchdog_stop(loop);
  assert_int_equal(report_count, 0);
}

static void stop_watchdog_and_block(uv_timer_t* handle) {
  gyre_watchdog_stop(loop);
  uv_sleep(3);
  assert_ok(gyre_watchdog_start(loop, HOUR_MS, NULL, NULL));
}

static void callback_can_stop_and_start_the_watchdog(void** state) {
  assert_ok(gyre_watchdog_start(loop, HOUR_MS, record_stall, &report_semaphore));
  assert_ok(uv_timer_start(&timer, stop_watchdog_and_block, 0, 0));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(report_count, 0);
}

static void failed_start_keeps_the_previous_watchdog(void** state) {
  assert_ok(gyre_watchdog_start(loop, 1, record_stall, &report_semaphore));
  assert_status(gyre_watchdog_start(loop, 0, NULL, NULL), UV_EINVAL);
  assert_status(gyre_watchdog_start(NULL, 1, NULL, NULL), UV_EINVAL);
  fail_allocations_after(0);
  assert_status(gyre_watchdog_start(loop, HOUR_MS, NULL, NULL), UV_ENOMEM);
  assert_ok(uv_timer_start(&timer, block_until_reported, 0, 0));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(ATOMIC_LOAD(&report_count), 1);
  assert_null(gyre_phase_name(GYRE_PHASE_COUNT));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      WATCHDOG_TEST(blocking_callback_is_reported_once_before_it_returns),
      WATCHDOG_TEST(unbounded_chain_of_short_ticks_is_reported),
      WATCHDOG_TEST(stop_waits_for_the_pending_report),
      WATCHDOG_TEST(time_outside_callbacks_is_not_reported),
      WATCHDOG_TEST(callback_can_stop_and_start_the_watchdog),
      WATCHDOG_TEST(failed_start_keeps_the_previous_watchdog),
  };
  return RUN_TESTS(tests, argc, argv);
}
