// Tests jobs in flight at a fork: the child cancels the unfinished jobs, and the parent runs them
// all.
// WRAPS: pthread_create
#include <sys/wait.h>
#include <unistd.h>

#include "support/pool_fixture.h"

#define PARENT_LOG "0 1 2 3 4 5"
#define CHILD_LOG "0 1 2-cancelled 3-cancelled 4-cancelled 5-cancelled"

// Leaves jobs 0 and 1 finished, 2 running, 3 and 4 in the batch, and 5 submitted. No callback runs.
static void queue_jobs_in_every_state(uv_after_work_cb first_callback) {
  set_pool_size("1");
  assert_ok(uv_queue_work(loop, &requests[0], block_until_released, first_callback));
  wait_for_blocked_count(1);
  for (int i = 1; i <= 4; i++)
    queue_job(i, i == 2 ? block_until_released : do_nothing);
  release_jobs(1);
  wait_for_blocked_count(2);
  assert_int_equal(get_batch_length(), 2);
  queue_job(5, do_nothing);
}

// Runs the loop, and returns the child's exit status: 0 if the event log equals `expected_log`.
static int run_and_compare_log(const char* expected_log) {
  if (uv_run(loop, UV_RUN_DEFAULT) == 0 && strcmp(get_event_log(), expected_log) == 0)
    return 0;
  (void)fprintf(stderr, "child logged \"%s\", expected \"%s\"\n", get_event_log(), expected_log);
  return 1;
}

static int reinitialize_and_run(void) {
  return uv_loop_fork(loop) < 0 || run_and_compare_log(CHILD_LOG);
}

static void child_cancels_only_unfinished_jobs(void** state) {
  queue_jobs_in_every_state(log_completion);
  assert_passes_in_child(reinitialize_and_run);
  release_all_and_run();
  assert_event_log(PARENT_LOG);
}

static int reinitialize_twice_and_run(void) {
  return uv_loop_fork(loop) < 0 || reinitialize_and_run();
}

static void second_loop_fork_repeats_no_callback(void** state) {
  queue_jobs_in_every_state(log_completion);
  assert_passes_in_child(reinitialize_twice_and_run);
  release_all_and_run();
  assert_event_log(PARENT_LOG);
}

static pid_t child_pid;

static void fork_in_callback(uv_work_t* request, int status) {
  log_completion(request, status);
  (void)fflush(NULL);
  child_pid = fork();
  if (child_pid != 0) {
    release_jobs(1);
    return;
  }
  alarm(WAIT_TIMEOUT_MS / 1000);
  if (uv_loop_fork(loop) < 0)
    _exit(2);
}

// At the fork, the completion of job 1 is in the list that the loop is delivering.
static void child_of_a_completion_callback_gets_each_callback_once(void** state) {
  child_pid = -1;
  queue_jobs_in_every_state(fork_in_callback);
  uv_run(loop, UV_RUN_DEFAULT);
  if (child_pid == 0)
    _exit(run_and_compare_log(CHILD_LOG));
  assert_true(child_pid > 0);
  int status = -1;
  while (waitpid(child_pid, &status, 0) == -1)
    assert_int_equal(errno, EINTR);
  assert_int_equal(status, 0);
  assert_event_log(PARENT_LOG);
}

static int submit_then_reinitialize(void) {
  // Job 6 is still unfinished during uv_loop_fork.
  if (uv_sem_init(&release_semaphore, 0) < 0 ||
      uv_queue_work(loop, &requests[6], block_until_released, log_completion) < 0 ||
      uv_loop_fork(loop) < 0)
    return 1;
  release_jobs(1);
  return run_and_compare_log(CHILD_LOG " 6");
}

static void job_submitted_before_loop_fork_runs_in_the_child(void** state) {
  skip_if(THREAD_SANITIZER || is_emulated(), "the child cannot start threads");
  queue_jobs_in_every_state(log_completion);
  assert_passes_in_child(submit_then_reinitialize);
  release_all_and_run();
  assert_event_log(PARENT_LOG);
}

static void loop_fork_without_a_fork_cancels_nothing(void** state) {
  queue_jobs_in_every_state(log_completion);
  assert_ok(uv_loop_fork(loop));
  release_all_and_run();
  assert_event_log(PARENT_LOG);
}

static int reinitialize_and_close_pool(void) {
  return uv_loop_fork(loop) < 0 || run_and_compare_log("0-cancelled 1-cancelled") ||
         gyre_pool_close(&pool) < 0;
}

static void child_cancels_the_jobs_of_a_separate_pool(void** state) {
  assert_ok(gyre_pool_init(&pool, 1));
  for (int i = 0; i < 2; i++)
    assert_ok(gyre_pool_queue(&pool, loop, &requests[i], GYRE_PRIORITY_NORMAL, block_until_released,
                              log_completion));
  wait_for_blocked_count(1);
  assert_passes_in_child(reinitialize_and_close_pool);
  release_all_and_run();
  assert_event_log("0 1");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(child_cancels_only_unfinished_jobs),
      POOL_TEST(second_loop_fork_repeats_no_callback),
      POOL_TEST(child_of_a_completion_callback_gets_each_callback_once),
      POOL_TEST(job_submitted_before_loop_fork_runs_in_the_child),
      POOL_TEST(loop_fork_without_a_fork_cancels_nothing),
      POOL_TEST(child_cancels_the_jobs_of_a_separate_pool),
  };
  return RUN_TESTS(tests, argc, argv);
}
