// Tests gyre_work_t requests that are pending at a fork or at exit.
// WRAPS: pthread_create
#include <unistd.h>

#include "support/platform.h"
#include "support/work_fixture.h"

static gyre_serial_queue_t queue;

static void* store_process_id(gyre_pool_t* owner) {
  static pid_t process_id;
  process_id = getpid();
  return &process_id;
}

static void release_job(void* argument) {
  log_event("hook");
  release_jobs(1);
}

static void log_progress(gyre_work_t* work, uint64_t progress) {
  log_event("progress");
}

static void report_and_block(gyre_work_t* work) {
  gyre_work_set_cancel_hook(work, release_job, NULL);
  gyre_work_report_progress(work, 1);
  run_until_released(work);
}

static void store_worker_data(gyre_work_t* work) {
  work->data = gyre_pool_get_worker_data();
}

static int use_inherited_queue(void) {
  return uv_loop_fork(loop) < 0 || gyre_work_request_cancel(&jobs[1]) != UV_EALREADY ||
         queue_work(4, &queue, store_worker_data) < 0 || queue_work(5, &queue, run_nothing) < 0 ||
         uv_run(loop, UV_RUN_DEFAULT) != 0 || *(pid_t*)jobs[4].data != getpid() ||
         strcmp(get_event_log(),
                "0 progress 1-ECANCELED 2-ECANCELED 3-ECANCELED 9-cancelled 4 5") != 0 ||
         !gyre_serial_queue_is_empty(&queue) || gyre_pool_close(&pool) < 0;
}

static void child_cancels_pending_requests_and_reuses_the_queue(void** state) {
  skip_if(THREAD_SANITIZER || is_emulated(), "the child cannot start threads");
  assert_ok(gyre_pool_init_ex(
      &pool, &(gyre_pool_options_t){
                 .size = 1, .max_queue_length = 2, .worker_start_cb = store_process_id}));
  assert_ok(queue_work(0, &queue, run_nothing));
  gyre_work_options_t options = {
      .pool = &pool, .serial_queue = &queue, .progress_cb = log_progress};
  assert_ok(gyre_work_queue(loop, &jobs[1], &options, report_and_block, log_work));
  wait_for_blocked_count(1);
  assert_ok(queue_work(2, &queue, run_nothing));
  assert_ok(queue_work(3, &queue, run_nothing));
  assert_ok(gyre_pool_wait_for_space(&pool, loop, &requests[9], log_completion));
  assert_ok(gyre_work_set_timeout(&jobs[1], 0));
  assert_passes_in_child(use_inherited_queue);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("hook 0 progress 1-ETIMEDOUT 9 2 3");
}

static void run_until_pool_stops(gyre_work_t* work) {
  while (!ATOMIC_LOAD(&gy_default_pool.is_stopping))
    gy_os_thread_sleep(NS_PER_MS);
}

static void exit_successfully(gyre_work_t* work) {
  _exit(0);
}

static int exit_with_serial_jobs(void) {
  if (uv_loop_fork(loop) < 0 || queue_work(0, &queue, run_until_pool_stops) < 0 ||
      queue_work(1, &queue, run_nothing) < 0 || queue_work(2, &queue, exit_successfully) < 0)
    return 2;
  exit(1);
}

static void exit_waits_for_the_jobs_in_a_serial_queue(void** state) {
  skip_if(THREAD_SANITIZER || is_emulated(), "the child cannot start threads");
  assert_passes_in_child(exit_with_serial_jobs);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(child_cancels_pending_requests_and_reuses_the_queue),
      POOL_TEST(exit_waits_for_the_jobs_in_a_serial_queue),
  };
  return RUN_TESTS(tests, argc, argv);
}
