// Tests the overflow worker, which runs file requests and lookups while other jobs occupy every
// worker.
// WRAPS: pthread_create __imp__beginthreadex
#include "support/pool_fixture.h"

// More than twice the time after which a request counts as starved.
enum { STARVATION_WAIT_MS = 120 };

static void check_starved_jobs_run(gy_job_class_t job_class) {
  skip_without_wraps();
  block_workers(4);
  queue_job(4, block_until_released);
  assert_int_equal(ATOMIC_LOAD(&created_thread_count), 4);
  for (int i = 1; i <= 3; i++) {
    queue_mock_job(4 + i, job_class, do_nothing);
    RUN_UNTIL(finished_count == i);
  }
  assert_event_log("5 6 7");
  assert_int_equal(ATOMIC_LOAD(&blocked_count), 4);
  assert_int_equal(ATOMIC_LOAD(&created_thread_count), 5);
  release_all_and_run();
}

static void starved_file_requests_run(void** state) {
  check_starved_jobs_run(JOB_CLASS_FILE);
}

static void starved_lookups_run(void** state) {
  check_starved_jobs_run(JOB_CLASS_LOOKUP);
}

static void starved_requests_run_oldest_first(void** state) {
  block_workers(4);
  for (int i = 4; i < 8; i++)
    queue_mock_job(i, i % 2 ? JOB_CLASS_FILE : JOB_CLASS_LOOKUP, do_nothing);
  RUN_UNTIL(finished_count == 4);
  assert_event_log("4 5 6 7");
  release_all_and_run();
}

static void starved_file_request_is_taken_from_the_batch(void** state) {
  skip_without_wraps();
  set_pool_size("2");
  block_workers(2);
  remaining_thread_count = 0;  // Keeps the overflow worker absent until job 5 is in the batch.
  for (int i = 2; i <= 4; i++)
    queue_job(i, block_until_released);
  queue_mock_job(5, JOB_CLASS_FILE, do_nothing);
  release_jobs(1);
  wait_for_blocked_count(3);
  assert_int_equal(get_batch_length(), 3);

  ATOMIC_STORE(&remaining_thread_count, 1);
  // gy_pool_unlock retries the thread creation, and does not modify the batch.
  uv_mutex_lock(&gy_default_pool.lock);
  gy_pool_unlock(&gy_default_pool, NULL);
  RUN_UNTIL(finished_count == 2);
  assert_event_log("5");
  assert_int_equal(ATOMIC_LOAD(&blocked_count), 3);
  release_all_and_run();
}

static uv_sem_t file_semaphore;

static void block_file_request(uv_work_t* request) {
  ATOMIC_ADD(&blocked_count, 1);
  uv_sem_wait(&file_semaphore);
}

// Job 4 is not starved while the workers run file requests. When those finish, it is already in the
// batch.
static void file_request_that_starves_after_its_submission_runs(void** state) {
  set_pool_size("2");
  assert_ok(uv_sem_init(&file_semaphore, 0));
  for (int i = 0; i < 2; i++)
    queue_mock_job(i, JOB_CLASS_FILE, block_file_request);
  wait_for_blocked_count(2);
  for (int i = 2; i < 4; i++)
    queue_job(i, block_until_released);
  queue_mock_job(4, JOB_CLASS_FILE, do_nothing);
  run_loop_for(STARVATION_WAIT_MS);
  assert_event_log("");
  for (int i = 0; i < 2; i++)
    uv_sem_post(&file_semaphore);
  RUN_UNTIL(finished_count == 3 && ATOMIC_LOAD(&blocked_count) == 4);
  release_all_and_run();
  uv_sem_destroy(&file_semaphore);
}

static void shut_down_library(void* unused) {
  uv_library_shutdown();
}

static bool is_default_pool_stopping(void) {
  uv_mutex_lock(&gy_default_pool.lock);
  bool is_stopping = gy_default_pool.is_stopping;
  uv_mutex_unlock(&gy_default_pool.lock);
  return is_stopping;
}

// The overflow worker runs the only lookup that a pool of two workers allows.
static void shutdown_runs_a_lookup_that_waits_for_the_overflow_worker(void** state) {
  set_pool_size("2");
  assert_ok(uv_sem_init(&file_semaphore, 0));
  block_workers(2);
  queue_mock_job(2, JOB_CLASS_LOOKUP, block_file_request);
  queue_mock_job(3, JOB_CLASS_LOOKUP, do_nothing);
  wait_for_blocked_count(3);
  uv_thread_t thread;
  assert_ok(uv_thread_create(&thread, shut_down_library, NULL));
  WAIT_UNTIL(is_default_pool_stopping());
  release_jobs(2);
  RUN_UNTIL(finished_count == 3);
  uv_sem_post(&file_semaphore);
  assert_ok(uv_thread_join(&thread));
  release_all_and_run();
  assert_event_log("3 2");
  uv_sem_destroy(&file_semaphore);
}

static void file_requests_alone_start_no_overflow_worker(void** state) {
  skip_without_wraps();
  set_pool_size("2");
  for (int i = 0; i < 8; i++)
    queue_mock_job(i, JOB_CLASS_FILE, block_until_released);
  wait_for_blocked_count(2);
  queue_mock_job(8, JOB_CLASS_FILE, do_nothing);
  run_loop_for(STARVATION_WAIT_MS);
  assert_int_equal(ATOMIC_LOAD(&blocked_count), 2);
  release_all_and_run();
  assert_int_equal(finished_count, 9);
  assert_int_equal(ATOMIC_LOAD(&created_thread_count), 2);
}

static void file_request_waits_for_a_worker_if_thread_creation_fails(void** state) {
  skip_without_wraps();
  remaining_thread_count = 4;
  block_workers(4);
  queue_mock_job(4, JOB_CLASS_FILE, do_nothing);
  run_loop_for(STARVATION_WAIT_MS);
  assert_event_log("");
  release_all_and_run();
  assert_event_log("4");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(starved_file_requests_run),
      POOL_TEST(starved_lookups_run),
      POOL_TEST(starved_requests_run_oldest_first),
      POOL_TEST(starved_file_request_is_taken_from_the_batch),
      POOL_TEST(file_request_that_starves_after_its_submission_runs),
      POOL_TEST(shutdown_runs_a_lookup_that_waits_for_the_overflow_worker),
      POOL_TEST(file_requests_alone_start_no_overflow_worker),
      POOL_TEST(file_request_waits_for_a_worker_if_thread_creation_fails),
  };
  return RUN_TESTS(tests, argc, argv);
}
