// Tests of enabling simulation, of the virtual clock, and of when a simulated loop really sleeps.
#include "support/simulation_fixture.h"

static uv_timer_t timer;
static uv_timer_t other_timer;
static unsigned expiry_count;

static void count_expiry(uv_timer_t* handle) {
  expiry_count++;
}

static void start_timer(uv_timer_t* handle, uv_timer_cb callback, uint64_t timeout_ms,
                        uint64_t repeat_ms) {
  expiry_count = 0;
  assert_ok(uv_timer_init(loop, handle));
  assert_ok(uv_timer_start(handle, callback, timeout_ms, repeat_ms));
}

static void close_handle(uv_handle_t* handle, void* unused) {
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

static void close_handles(uv_timer_t* handle) {
  uv_walk(loop, close_handle, NULL);
}

static void functions_reject_invalid_arguments(void** state) {
  uv_loop_t closed_loop;
  assert_ok(uv_loop_init(&closed_loop));
  assert_ok(uv_loop_close(&closed_loop));
  assert_status(gyre_loop_enable_simulation(NULL, 1), UV_EINVAL);
  assert_status(gyre_loop_enable_simulation(&closed_loop, 1), UV_EINVAL);
  assert_status(gyre_loop_advance_time(NULL, 1), UV_EINVAL);
  assert_status(gyre_loop_advance_time(&closed_loop, 1), UV_EINVAL);
  assert_status(gyre_loop_advance_time(loop, 1), UV_EINVAL);
  assert_int_equal(gyre_loop_get_time_ns(NULL), 0);
  assert_int_equal(gyre_loop_get_time_ns(&closed_loop), 0);
  fail_allocations_after(0);
  assert_status(gyre_loop_enable_simulation(loop, 1), UV_ENOMEM);
  allow_allocations();
  assert_ok(gyre_loop_enable_simulation(loop, 1));
  assert_status(gyre_loop_enable_simulation(loop, 2), UV_EALREADY);
  assert_status(gyre_loop_advance_time(loop, INT64_MAX), UV_ERANGE);
  assert_int_equal(get_elapsed_ns(), 0);
}

static void real_loop_reads_the_real_clock(void** state) {
  uint64_t start_time_ns = uv_hrtime();
  uint64_t time_ns = gyre_loop_get_time_ns(loop);
  assert_true(time_ns >= start_time_ns);
  assert_true(time_ns <= uv_hrtime());
}

static void try_enabling(uv_timer_t* handle) {
  assert_status(gyre_loop_enable_simulation(loop, 1), UV_EBUSY);
  expiry_count++;
}

static void do_nothing(uv_work_t* request) {
}

static void enabling_requires_an_idle_loop(void** state) {
  start_timer(&timer, try_enabling, 0, 0);
  assert_status(gyre_loop_enable_simulation(loop, 1), UV_EBUSY);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(expiry_count, 1);
  uv_work_t request;
  assert_ok(uv_queue_work(loop, &request, do_nothing, NULL));
  assert_status(gyre_loop_enable_simulation(loop, 1), UV_EBUSY);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(gyre_loop_enable_simulation(loop, 1));
  assert_int_equal(uv_now(loop), 1000);
  assert_int_equal(uv_timer_get_due_in(&timer), 0);
}

static void simulation_and_embedding_exclude_each_other(void** state) {
  if (uv_backend_fd(loop) >= 0)
    assert_status(gyre_loop_enable_simulation(loop, 1), UV_ENOTSUP);
  restart_simulation(1);
  assert_status(uv_backend_fd(loop), UV_ENOTSUP);
}

static void run_once_jumps_to_the_next_timer_and_nowait_does_not(void** state) {
  assert_ok(uv_loop_configure(loop, UV_METRICS_IDLE_TIME));
  start_timer(&timer, count_expiry, MS_PER_HOUR, MS_PER_HOUR);
  assert_true(uv_run(loop, UV_RUN_NOWAIT));
  uv_update_time(loop);
  assert_int_equal(get_elapsed_ns(), 0);
  assert_int_equal(uv_backend_timeout(loop), MS_PER_HOUR);
  for (uint64_t hours = 1; hours <= 2000; hours++) {
    assert_true(uv_run(loop, UV_RUN_ONCE));
    assert_int_equal(expiry_count, hours);
    assert_int_equal(uv_now(loop), 1000 + hours * MS_PER_HOUR);
  }
  assert_int_equal(uv_metrics_idle_time(loop), get_elapsed_ns());
}

static void advancing_runs_no_callback(void** state) {
  start_timer(&timer, count_expiry, 5, 0);
  assert_ok(gyre_loop_advance_time(loop, 7 * NS_PER_MS));
  assert_int_equal(uv_now(loop), 1007);
  assert_int_equal(expiry_count, 0);
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  assert_int_equal(expiry_count, 1);
}

static void ignore_idle(uv_idle_t* idle) {
}

static void loop_that_never_waits_reaches_its_timers(void** state) {
  static uv_idle_t idle;
  assert_ok(uv_idle_init(loop, &idle));
  assert_ok(uv_idle_start(&idle, ignore_idle));
  start_timer(&timer, close_handles, 3, 0);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(get_elapsed_ns(), 3 * NS_PER_MS);
}

static void referenced_timer_keeps_unreferenced_timers_jumping(void** state) {
  start_timer(&other_timer, close_handles, MS_PER_HOUR + 1, 0);
  start_timer(&timer, count_expiry, 1000, 1000);
  uv_unref(HANDLE(&timer));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(expiry_count, 3600);
}

static uv_async_t async;

static void send_after_delay(void* unused) {
  uv_sleep(30);
  uv_async_send(&async);
}

static void close_async(uv_async_t* handle) {
  uv_close(HANDLE(handle), NULL);
}

// Returns the real duration of the wait in milliseconds.
static uint64_t wait_for_thread(void) {
  uint64_t start_time_ns = uv_hrtime();
  uv_thread_t thread;
  assert_ok(uv_async_init(loop, &async, close_async));
  assert_ok(uv_thread_create(&thread, send_after_delay, NULL));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(uv_thread_join(&thread));
  return (uv_hrtime() - start_time_ns) / NS_PER_MS;
}

static void loop_sleeps_for_a_real_thread(void** state) {
  start_timer(&timer, count_expiry, UINT64_MAX, 0);
  uv_unref(HANDLE(&timer));
  wait_for_thread();
  uv_metrics_t metrics;
  assert_ok(uv_metrics_info(loop, &metrics));
  assert_int_equal(metrics.loop_count, 1);
  assert_int_equal(get_elapsed_ns(), 0);
}

static void unreferenced_repeating_timer_does_not_spin(void** state) {
  start_timer(&timer, count_expiry, MS_PER_HOUR, MS_PER_HOUR);
  uv_unref(HANDLE(&timer));
  uint64_t duration_ms = wait_for_thread();
  // The sleeps before the expiries last 1, 2, 4, ... ms.
  assert_true(expiry_count < 63);
  assert_true((UINT64_C(1) << expiry_count) - 1 <= duration_ms);
}

static void unreferenced_timer_ends_an_otherwise_endless_wait(void** state) {
  assert_ok(uv_async_init(loop, &async, NULL));
  start_timer(&timer, close_handles, MS_PER_HOUR, 0);
  uv_unref(HANDLE(&timer));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(get_elapsed_ns(), MS_PER_HOUR * NS_PER_MS);
}

static void log_poll(uv_fs_poll_t* poll, int status, const uv_stat_t* previous,
                     const uv_stat_t* current) {
  log_event("%d:%s", (int)(get_elapsed_ns() / NS_PER_MS / MS_PER_HOUR),
            status < 0 ? uv_err_name(status) : "ok");
  if (status == 0) {
    uv_close(HANDLE(poll), NULL);
    return;
  }
  uv_fs_t request;
  assert_ok(uv_fs_mkdir(loop, &request, "polled", 0700, NULL));
  uv_fs_req_cleanup(&request);
}

static void fs_poll_uses_the_virtual_clock(void** state) {
  static uv_fs_poll_t poll;
  assert_ok(uv_fs_poll_init(loop, &poll));
  assert_ok(uv_fs_poll_start(&poll, log_poll, "polled", MS_PER_HOUR));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0:ENOENT 1:ok");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(functions_reject_invalid_arguments),
      TEST(real_loop_reads_the_real_clock),
      TEST(enabling_requires_an_idle_loop),
      TEST(simulation_and_embedding_exclude_each_other),
      SIMULATED_TEST(run_once_jumps_to_the_next_timer_and_nowait_does_not),
      SIMULATED_TEST(advancing_runs_no_callback),
      SIMULATED_TEST(loop_that_never_waits_reaches_its_timers),
      SIMULATED_TEST(referenced_timer_keeps_unreferenced_timers_jumping),
      SIMULATED_TEST(loop_sleeps_for_a_real_thread),
      SIMULATED_TEST(unreferenced_repeating_timer_does_not_spin),
      SIMULATED_TEST(unreferenced_timer_ends_an_otherwise_endless_wait),
      SIMULATED_TEST(fs_poll_uses_the_virtual_clock),
  };
  return RUN_TESTS(tests, argc, argv);
}
