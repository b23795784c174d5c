// Tests of labels and spans, and of the flow events of jobs.
#include "support/fs_fixture.h"
#include "support/symbols.h"

#define HOSTILE_LABEL "a\"\n\x1B[2J\xC2\x9B\xFF\xE2\x80\xAE\xE2\x80\xAC\xC3\xA9"

static uv_timer_t timer;
static uv_work_t work;

static const char* explain_loop(void) {
  FILE* stream = fopen("report", "wb");
  assert_non_null(stream);
  assert_ok(gyre_loop_explain(loop, stream));
  assert_ok(fclose(stream));
  return read_file("report");
}

static const char* finish_trace(void) {
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(gyre_trace_stop());
  return read_file("trace");
}

static int count_occurrences(const char* string, const char* substring) {
  int count = 0;
  for (; (string = strstr(string, substring)) != NULL; string++)
    count++;
  return count;
}

static void ignore_timer(uv_timer_t* handle) {
}
static void ignore_close(uv_handle_t* handle) {
}
static void run_empty_job(uv_work_t* request) {
}
static void ignore_completion(uv_work_t* request, int status) {
}

static void start_timer(uv_timer_cb callback) {
  assert_ok(uv_timer_init(loop, &timer));
  assert_ok(uv_timer_start(&timer, callback, 0, 0));
}

static void labels_are_escaped_in_reports_and_traces(void** state) {
  assert_ok(gyre_trace_start("trace", 0));
  start_timer(ignore_timer);
  assert_ok(gyre_handle_set_label(HANDLE(&timer), HOSTILE_LABEL));
  assert_contains(
      explain_loop(),
      " \"a\\x22\\x0a\\x1b[2J\\xc2\\x9b\\xff\\xe2\\x80\\xae\\xe2\\x80\\xac\xC3\xA9\": due");
  const char* json = finish_trace();
  assert_contains(json, "\"a\\\"\\u000a\\u001b[2J\\u009b\\ufffd\\u202e\\u202c\xC3\xA9\",\"args\"");
}

static void long_label_is_truncated_between_characters(void** state) {
  char label[GYRE_MAX_LABEL_LENGTH + 2] = "";
  memset(label, 'x', GYRE_MAX_LABEL_LENGTH - 1);
  memcpy(label + GYRE_MAX_LABEL_LENGTH - 1, "\xC3\xA9", 3);
  start_timer(ignore_timer);
  assert_ok(gyre_handle_set_label(HANDLE(&timer), label));
  assert_contains(explain_loop(), "xxx\": due");
}

static void handle_label_ends_with_the_close_callback(void** state) {
  assert_ok(gyre_trace_start("trace", 0));
  for (int has_callback = 0; has_callback <= 1; has_callback++) {
    start_timer(ignore_timer);
    assert_ok(gyre_handle_set_label(HANDLE(&timer), "first"));
    uv_close(HANDLE(&timer), has_callback ? ignore_close : NULL);
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
    assert_status(gyre_handle_set_label(HANDLE(&timer), "late"), UV_EINVAL);
  }
  start_timer(ignore_timer);
  assert_null(strstr(explain_loop(), "first"));
  assert_int_equal(count_occurrences(finish_trace(), "\"first\""), 1);
}

static void reuse_request(uv_work_t* request, int status) {
  assert_status(gyre_request_set_label(REQUEST(request), "late"), UV_EINVAL);
  assert_ok(uv_queue_work(loop, request, run_empty_job, ignore_completion));
  assert_null(strstr(explain_loop(), "resize"));
}

static void request_label_applies_to_one_use(void** state) {
  assert_ok(gyre_trace_start("trace", 0));
  assert_ok(uv_queue_work(loop, &work, run_empty_job, reuse_request));
  assert_ok(gyre_request_set_label(REQUEST(&work), "resize"));
  assert_contains(explain_loop(), " \"resize\": ");
  const char* json = finish_trace();
  assert_contains(json, "\"cat\":\"callback\",\"name\":\"resize\"");
  // The submission, the run, the completion and the callback.
  assert_int_equal(count_occurrences(json, "\"resize\""), 4);
}

static void each_job_has_one_whole_flow(void** state) {
  static uv_work_t jobs[3];
  assert_ok(uv_queue_work(loop, &work, run_empty_job, NULL));
  assert_ok(gyre_trace_start("trace", 0));
  for (size_t i = 0; i < COUNT_OF(jobs); i++)
    assert_ok(uv_queue_work(loop, &jobs[i], run_empty_job, ignore_completion));
  const char* json = finish_trace();
  assert_int_equal(count_occurrences(json, "\"ph\":\"s\""), COUNT_OF(jobs));
  assert_int_equal(count_occurrences(json, "\"ph\":\"t\""), COUNT_OF(jobs));
  assert_int_equal(count_occurrences(json, "\"ph\":\"f\""), COUNT_OF(jobs));
  assert_int_equal(count_occurrences(json, "\"id\":3,"), 3);
}

static void leave_span_open(uv_timer_t* handle) {
  gyre_trace_end_span(loop);
  assert_ok(gyre_trace_begin_span(loop, "unended"));
  assert_ok(gyre_trace_begin_span(loop, "inner"));
  gyre_trace_end_span(loop);
}

static void spans_nest_and_end_with_their_callback(void** state) {
  assert_ok(gyre_trace_start("trace", 0));
  assert_ok(gyre_trace_begin_span(loop, "outer"));
  start_timer(leave_span_open);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  gyre_trace_end_span(loop);
  gyre_trace_end_span(loop);
  const char* json = finish_trace();
  assert_contains(json, "\"cat\":\"span\",\"name\":\"inner\"}");
  assert_contains(strstr(json, "inner"), "unended");
  assert_contains(strstr(json, "\"timers\""), "outer");
}

static void record_stall(const gyre_stall_t* stall, void* semaphore) {
  log_event("%s", stall->label);
  uv_sem_post(semaphore);
}

static void record_end(const gyre_stall_t* stall, void* semaphore) {
  log_event("%s:%d", stall->label, stall->blocked_ns >= 30 * NS_PER_MS);
}

static void block_until_reported(uv_timer_t* handle) {
  uv_sem_wait(handle->data);
  uv_sleep(30);
}

static void watchdog_reports_the_label_and_the_whole_duration(void** state) {
  uv_sem_t semaphore;
  assert_ok(uv_sem_init(&semaphore, 0));
  assert_status(gyre_watchdog_set_end_callback(loop, record_end), UV_EINVAL);
  assert_ok(gyre_watchdog_start(loop, 1, record_stall, &semaphore));
  assert_ok(gyre_watchdog_set_end_callback(loop, record_end));
  start_timer(block_until_reported);
  timer.data = &semaphore;
  assert_ok(gyre_handle_set_label(HANDLE(&timer), "slow"));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  gyre_watchdog_stop(loop);
  assert_event_log("slow slow:1");
  uv_sem_destroy(&semaphore);
}

static void errors_leave_labels_unchanged(void** state) {
  uv_fs_t request;
  assert_ok(uv_fs_stat(loop, &request, ".", NULL));
  assert_status(gyre_request_set_label(REQUEST(&request), "synchronous"), UV_EINVAL);
  uv_fs_req_cleanup(&request);
  assert_status(gyre_request_set_label(NULL, "label"), UV_EINVAL);
  assert_status(gyre_handle_set_label(NULL, "label"), UV_EINVAL);
  assert_status(gyre_trace_begin_span(loop, NULL), UV_EINVAL);
  start_timer(ignore_timer);
  assert_ok(gyre_handle_set_label(HANDLE(&timer), "retained"));
  fail_allocations_after(0);
  assert_status(gyre_handle_set_label(HANDLE(&timer), "other"), UV_ENOMEM);
  assert_ok(gyre_trace_begin_span(loop, "not observed"));
  allow_allocations();
  assert_contains(explain_loop(), "retained");
  assert_ok(gyre_handle_set_label(HANDLE(&timer), NULL));
  assert_null(strstr(explain_loop(), "retained"));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(labels_are_escaped_in_reports_and_traces),
      TEST(long_label_is_truncated_between_characters),
      TEST(handle_label_ends_with_the_close_callback),
      TEST(request_label_applies_to_one_use),
      TEST(each_job_has_one_whole_flow),
      TEST(spans_nest_and_end_with_their_callback),
      TEST(watchdog_reports_the_label_and_the_whole_duration),
      TEST(errors_leave_labels_unchanged),
  };
  return RUN_TESTS(tests, argc, argv);
}
