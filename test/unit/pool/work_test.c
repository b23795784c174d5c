// Tests the cancellation, timeouts and progress reports of gyre_work_t.
// WRAPS: pthread_create __imp__beginthreadex
#include "pool/work.h"

#include "support/work_fixture.h"

static void wait_for_return(const gyre_work_t* work) {
  WAIT_UNTIL(ATOMIC_LOAD(&work->state) & WORK_FINISHED);
}

static void invalid_arguments_are_rejected(void** state) {
  gyre_work_t* work = &jobs[0];
  assert_status(gyre_work_queue(NULL, work, NULL, run_nothing, log_work), UV_EINVAL);
  assert_status(gyre_work_queue(&(uv_loop_t){0}, work, NULL, run_nothing, log_work), UV_EINVAL);
  assert_status(gyre_work_queue(loop, NULL, NULL, run_nothing, log_work), UV_EINVAL);
  assert_status(gyre_work_queue(loop, work, NULL, NULL, log_work), UV_EINVAL);
  gyre_work_options_t options = {.pool = &pool};
  assert_status(gyre_work_queue(loop, work, &options, run_nothing, log_work), UV_EINVAL);
  options = (gyre_work_options_t){.priority = (gyre_priority_t)(GYRE_PRIORITY_HIGH + 1)};
  assert_status(gyre_work_queue(loop, work, &options, run_nothing, log_work), UV_EINVAL);

  assert_status(uv_cancel(REQUEST(work)), UV_EBUSY);
  assert_status(gyre_work_request_cancel(work), UV_EALREADY);
  assert_status(gyre_work_set_timeout(work, 1), UV_EALREADY);
  assert_status(gyre_work_set_cancel_hook(work, NULL, NULL), UV_EINVAL);
  assert_status(gyre_work_report_progress(work, 1), UV_EINVAL);

  assert_status(gyre_work_request_cancel(NULL), UV_EINVAL);
  assert_status(gyre_work_request_cancel(&(gyre_work_t){0}), UV_EINVAL);
  assert_status(gyre_work_set_timeout(NULL, 1), UV_EINVAL);
  assert_status(gyre_work_set_cancel_hook(NULL, NULL, NULL), UV_EINVAL);
  assert_status(gyre_work_report_progress(NULL, 1), UV_EINVAL);
  assert_false(gyre_work_is_cancelled(NULL));
  assert_false(uv_loop_alive(loop));
}

static void jobs_start_by_priority(void** state) {
  set_pool_size("1");
  block_workers(1);
  for (int i = 0; i < 3; i++) {
    gyre_work_options_t options = {.priority = (gyre_priority_t)(GYRE_PRIORITY_LOW + i)};
    assert_ok(gyre_work_queue(loop, &jobs[i], &options, run_nothing, log_work));
  }
  assert_ok(gyre_work_queue(loop, &jobs[3], NULL, run_nothing, NULL));
  release_all_and_run();
  assert_event_log("2 1 0");
}

static void queued_job_ends_while_the_workers_are_blocked(void** state) {
  set_pool_size("1");
  block_workers(1);
  for (int i = 0; i < 3; i++)
    assert_ok(queue_work(i, NULL, run_until_released));
  assert_ok(gyre_work_request_cancel(&jobs[0]));
  assert_ok(uv_cancel(REQUEST(&jobs[1])));
  assert_ok(uv_cancel(REQUEST(&jobs[1])));
  RUN_UNTIL(finished_count == 2);
  assert_ok(gyre_work_set_timeout(&jobs[2], 1));
  RUN_UNTIL(finished_count == 3);
  assert_event_log("0-ECANCELED 1-ECANCELED 2-ETIMEDOUT");
  release_all_and_run();
  assert_int_equal(blocked_count, 1);
}

static void cancelled_job_completes_only_after_it_returns(void** state) {
  assert_ok(gyre_pool_init(&pool, 1));
  assert_ok(queue_work(0, NULL, run_until_released));
  wait_for_blocked_count(1);
  assert_status(uv_cancel(REQUEST(&jobs[0])), UV_EBUSY);
  assert_false(gyre_work_is_cancelled(&jobs[0]));
  assert_ok(gyre_work_set_timeout(&jobs[0], 0));
  assert_ok(gyre_work_request_cancel(&jobs[0]));
  assert_true(gyre_work_is_cancelled(&jobs[0]));
  assert_status(gyre_work_request_cancel(&jobs[0]), UV_EALREADY);
  run_loop_for(2);
  assert_event_log("");
  assert_status(gyre_pool_close(&pool), UV_EBUSY);
  assert_status(uv_loop_close(loop), UV_EBUSY);
  release_all_and_run();
  assert_event_log("0-ECANCELED");
}

static void timeout_ends_a_running_job_and_can_be_replaced(void** state) {
  assert_ok(queue_work(0, NULL, run_until_cancelled));
  wait_for_blocked_count(1);
  assert_ok(gyre_work_set_timeout(&jobs[0], 0));
  assert_ok(gyre_work_set_timeout(&jobs[0], UINT64_MAX));
  run_loop_for(2);
  assert_false(gyre_work_is_cancelled(&jobs[0]));
  assert_ok(gyre_work_set_timeout(&jobs[0], 1));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0-ETIMEDOUT");
}

static void job_that_has_returned_keeps_its_status(void** state) {
  assert_ok(queue_work(0, NULL, run_until_released));
  assert_ok(gyre_work_set_timeout(&jobs[0], 0));
  release_jobs(1);
  wait_for_return(&jobs[0]);
  assert_status(gyre_work_request_cancel(&jobs[0]), UV_EALREADY);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0");
}

static void reused_request_has_no_timeout(void** state) {
  assert_ok(queue_work(0, NULL, run_until_released));
  assert_ok(gyre_work_set_timeout(&jobs[0], 3600000));
  release_jobs(1);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_false(uv_is_active(HANDLE(&jobs[0].timer)));
  assert_ok(queue_work(0, NULL, run_nothing));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0 0");
}

// Cancel hooks. A job stores the results of its calls in `results`.

static int results[3];

static void release_job_and_wait(void* work) {
  log_event("hook");
  release_jobs(1);
  wait_for_return(work);
  uv_sleep(5);
  assert_false(gy_message_queue_has_items(&loop->core->messages));
  assert_int_equal(ATOMIC_LOAD(&blocked_count), 1);
}

static void block_with_hook(gyre_work_t* work) {
  results[0] = gyre_work_set_cancel_hook(work, release_job_and_wait, work);
  run_until_released(work);
}

static void worker_waits_for_the_hook_before_its_next_job(void** state) {
  set_pool_size("1");
  assert_ok(queue_work(0, NULL, block_with_hook));
  assert_ok(queue_work(1, NULL, run_until_released));
  wait_for_blocked_count(1);
  assert_ok(gyre_work_set_timeout(&jobs[0], 0));
  RUN_UNTIL(finished_count == 1);
  release_all_and_run();
  assert_ok(results[0]);
  assert_event_log("hook 0-ETIMEDOUT 1");
}

static void log_hook(void* argument) {
  log_event("hook");
}

static void remove_hook_and_set_it_late(gyre_work_t* work) {
  results[0] = gyre_work_set_cancel_hook(work, log_hook, NULL);
  results[1] = gyre_work_set_cancel_hook(work, NULL, NULL);
  run_until_cancelled(work);
  results[2] = gyre_work_set_cancel_hook(work, log_hook, NULL);
}

static void removed_or_late_hook_is_not_called(void** state) {
  assert_ok(queue_work(0, NULL, remove_hook_and_set_it_late));
  wait_for_blocked_count(1);
  assert_ok(gyre_work_request_cancel(&jobs[0]));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(results[0]);
  assert_ok(results[1]);
  assert_status(results[2], UV_ECANCELED);
  assert_event_log("0-ECANCELED");
}

// Progress.

static void log_progress(gyre_work_t* work, uint64_t progress) {
  log_event("progress=%d", (int)progress);
  release_jobs(1);
}

static void report_in_two_stages(gyre_work_t* work) {
  results[0] = gyre_work_report_progress(work, UINT64_MAX);
  for (uint64_t progress = 0; progress <= 100; progress++)
    results[1] = gyre_work_report_progress(work, progress);
  run_until_released(work);
  results[2] = gyre_work_report_progress(work, 0);
}

static void progress_is_coalesced_and_precedes_the_completion(void** state) {
  gyre_work_options_t options = {.progress_cb = log_progress};
  assert_ok(gyre_work_queue(loop, &jobs[0], &options, report_in_two_stages, log_work));
  wait_for_blocked_count(1);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("progress=100 progress=0 0");
  assert_status(results[0], UV_EINVAL);
  assert_ok(results[1]);
  assert_ok(results[2]);
  assert_status(gyre_work_report_progress(&jobs[0], 1), UV_EINVAL);
}

static void progress_needs_a_callback(void** state) {
  assert_ok(queue_work(0, NULL, report_in_two_stages));
  release_all_and_run();
  assert_status(results[1], UV_EINVAL);
}

static void close_loop_and_free_work(gyre_work_t* work, int status) {
  uv_loop_t* own_loop = work->loop;
  free(work);
  log_event("%s", uv_err_name(status));
  assert_ok(uv_loop_close(own_loop));
}

static void completion_may_free_the_request_and_close_the_loop(void** state) {
  uv_loop_t own_loop = {0};
  assert_ok(uv_loop_init(&own_loop));
  gyre_work_t* work = malloc(sizeof *work);
  assert_ok(gyre_work_queue(&own_loop, work, NULL, run_until_cancelled, close_loop_and_free_work));
  assert_ok(gyre_work_set_timeout(work, 1));
  assert_false(uv_run(&own_loop, UV_RUN_DEFAULT));
  assert_event_log("ETIMEDOUT");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(invalid_arguments_are_rejected),
      POOL_TEST(jobs_start_by_priority),
      POOL_TEST(queued_job_ends_while_the_workers_are_blocked),
      POOL_TEST(cancelled_job_completes_only_after_it_returns),
      POOL_TEST(timeout_ends_a_running_job_and_can_be_replaced),
      POOL_TEST(job_that_has_returned_keeps_its_status),
      POOL_TEST(reused_request_has_no_timeout),
      POOL_TEST(worker_waits_for_the_hook_before_its_next_job),
      POOL_TEST(removed_or_late_hook_is_not_called),
      POOL_TEST(progress_is_coalesced_and_precedes_the_completion),
      POOL_TEST(progress_needs_a_callback),
      POOL_TEST(completion_may_free_the_request_and_close_the_loop),
  };
  return RUN_TESTS(tests, argc, argv);
}
