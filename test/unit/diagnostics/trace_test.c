// Tests of the trace file and of the per-loop statistics that gyre_trace_measure collects.
#include "diagnostics/trace.h"

#include "support/fs_fixture.h"
#include "support/symbols.h"

static uv_timer_t timer;

static void sleep_in_timer(uv_timer_t* handle) {
  uv_sleep(5);
}

static void run_timer(uint64_t timeout_ms) {
  assert_ok(uv_timer_start(&timer, sleep_in_timer, timeout_ms, 0));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
}

static void run_traced_job(uv_work_t* request) {
  request->data = request;
}

static void assert_complete_json_array(const char* json) {
  assert_memory_equal(json, "[\n{", 3);
  assert_string_equal(json + strlen(json) - 4, "}\n]\n");
}

static void phases_callbacks_and_jobs_are_recorded(void** state) {
  uv_work_t work;
  uv_fs_t stat;
  assert_ok(uv_timer_init(loop, &timer));
  write_file("trace",
             "these previous contents are longer than an empty trace, so any remainder "
             "of them would make the file invalid JSON unless gyre_trace_start truncates it");
  assert_ok(gyre_trace_start("trace", 0));
  assert_complete_json_array(read_file("trace"));
  assert_ok(uv_queue_work(loop, &work, run_traced_job, NULL));
  assert_ok(uv_fs_stat(loop, &stat, ".", uv_fs_req_cleanup));
  run_timer(0);
  assert_ok(gyre_trace_stop());

  const char* json = read_file("trace");
  assert_complete_json_array(json);
  assert_contains(json, "\"cat\":\"phase\",\"name\":\"timers\"}");
  assert_contains(json, "\"cat\":\"phase\",\"name\":\"poll\"}");
  assert_contains(json, "\"cat\":\"job\",\"name\":\"stat\"}");
  assert_contains(json, EXPECTED_SYMBOL(sleep_in_timer));
  assert_contains(json, EXPECTED_SYMBOL(run_traced_job));
  assert_contains(json, "{\"name\":\"loop\"}");
  assert_contains(json, "{\"name\":\"worker ");
}

static void events_are_written_before_the_trace_stops(void** state) {
  assert_ok(uv_timer_init(loop, &timer));
  assert_ok(gyre_trace_start("trace", 0));
  run_timer(0);
  while (strstr(read_file("trace"), "timers") == NULL)
    uv_sleep(5);
  assert_status(gyre_trace_start("other", 0), UV_EALREADY);
  assert_false(path_exists("other"));
  assert_ok(gyre_trace_stop());

  uint64_t size = lstat_path("trace").st_size;
  run_timer(0);
  assert_ok(gyre_trace_stop());
  assert_int_equal(lstat_path("trace").st_size, size);
}

static void add_event(const char* name) {
  uint64_t now_ns = uv_hrtime();
  gy_trace_add(TRACE_CALLBACK, (gy_label_t){.name = name}, now_ns, now_ns + 1002003);
}

static void event_names_are_escaped_as_valid_json(void** state) {
  assert_ok(gyre_trace_start("trace", 0));
  add_event("a\"},{\\ \xC3\xA9 \xFF\xED\xA0\x80");
  assert_ok(gyre_trace_stop());
  assert_contains(read_file("trace"),
                  "\"dur\":1002.003,\"cat\":\"callback\",\"name\":"
                  "\"a\\\"},{\\\\ \xC3\xA9 \\ufffd\\ufffd\\ufffd\\ufffd\"}\n");
}

static void trace_file_stops_at_the_size_limit(void** state) {
  assert_ok(gyre_trace_start("trace", 1000));
  for (int i = 0; i < 100000; i++)
    add_event("event");
  assert_status(gyre_trace_stop(), UV_EFBIG);
  assert_in_range(lstat_path("trace").st_size, 1000, 1300);
  assert_complete_json_array(read_file("trace"));
  assert_contains(read_file("trace"), "size limit reached");
}

static void failed_start_leaves_tracing_stopped(void** state) {
  assert_status(gyre_trace_start(NULL, 0), UV_EINVAL);
  assert_status(gyre_trace_start("missing/trace", 0), UV_ENOENT);
  fail_allocations_after(0);
  assert_status(gyre_trace_start("trace", 0), UV_ENOMEM);
  allow_allocations();
  assert_ok(gyre_trace_start("trace", 0));
  uv_library_shutdown();
  assert_ok(gyre_trace_start("trace", 0));
  assert_ok(gyre_trace_stop());
}

static void run_empty_task(gyre_task_t* task) {
}

static void phase_durations_sum_to_the_elapsed_time(void** state) {
  gyre_loop_figures_t stats;
  assert_status(gyre_trace_figures(loop, &stats), UV_EINVAL);
  assert_ok(uv_timer_init(loop, &timer));
  uint64_t start_time_ns = uv_hrtime();
  assert_ok(gyre_trace_measure(loop, 1));
  run_timer(1);
  for (int i = 0; i < 9; i++) {
    gyre_task_t task = {0};
    assert_ok(gyre_immediate(loop, &task, run_empty_task));
    assert_false(uv_run(loop, UV_RUN_ONCE));
  }
  uv_sleep(2);
  assert_ok(gyre_trace_figures(loop, &stats));

  uint64_t total_ns = 0;
  for (int phase = 0; phase < GYRE_PHASE_COUNT; phase++)
    total_ns += stats.phase_ns[phase];
  assert_in_range(total_ns, 7 * NS_PER_MS, uv_hrtime() - start_time_ns);
  assert_true(stats.phase_ns[GYRE_PHASE_TIMERS] >= 5 * NS_PER_MS);
  assert_true(stats.phase_ns[GYRE_PHASE_OUTSIDE] >= 2 * NS_PER_MS);
  assert_int_equal(stats.phase_ns[GYRE_PHASE_IDLE], 0);
  assert_int_equal(stats.callbacks, 10);
  assert_int_equal(stats.turns, 10);
  assert_in_range(stats.p99_lag_ns, 5 * NS_PER_MS, stats.longest_lag_ns);
  assert_true(stats.median_lag_ns < stats.longest_lag_ns);
}

static void statistics_can_be_reset_and_disabled(void** state) {
  gyre_loop_figures_t stats;
  assert_ok(uv_timer_init(loop, &timer));
  assert_ok(gyre_trace_measure(loop, 1));
  run_timer(0);
  fail_allocations_after(0);
  assert_status(gyre_trace_measure(loop, 1), UV_ENOMEM);
  allow_allocations();
  assert_ok(gyre_trace_figures(loop, &stats));
  assert_int_equal(stats.callbacks, 1);
  assert_ok(gyre_trace_measure(loop, 1));
  assert_ok(gyre_trace_figures(loop, &stats));
  assert_int_equal(stats.callbacks, 0);
  assert_int_equal(stats.p99_lag_ns, 0);
  assert_ok(gyre_trace_measure(loop, 0));
  assert_status(gyre_trace_figures(loop, &stats), UV_EINVAL);
  assert_status(gyre_trace_measure(NULL, 1), UV_EINVAL);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(phases_callbacks_and_jobs_are_recorded), TEST(events_are_written_before_the_trace_stops),
      TEST(event_names_are_escaped_as_valid_json),  TEST(trace_file_stops_at_the_size_limit),
      TEST(failed_start_leaves_tracing_stopped),    TEST(phase_durations_sum_to_the_elapsed_time),
      TEST(statistics_can_be_reset_and_disabled),
  };
  return RUN_TESTS(tests, argc, argv);
}
