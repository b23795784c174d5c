// Jobs that block until a test releases them, and a log of their callbacks.
// A program that includes this wraps pthread_create and __imp__beginthreadex.
#ifndef TEST_SUPPORT_POOL_FIXTURE_H
#define TEST_SUPPORT_POOL_FIXTURE_H

#include "os/thread.h"
#include "pool/pool.h"
#include "support/platform.h"
#include "support/thread_limit.h"

enum { MAX_REQUEST_COUNT = 256, WAIT_TIMEOUT_MS = 20000 };

static uv_work_t requests[MAX_REQUEST_COUNT];
static gyre_pool_t pool;            // Closed after each test.
static uv_sem_t release_semaphore;  // Each post lets one call of block_until_released return.
static int blocked_count;           // Atomic. Calls of block_until_released so far.
static int finished_count;

// Unlike RUN_UNTIL, runs no callback and reads no clock.
#define WAIT_UNTIL(condition)                            \
  for (int elapsed_ms = 0; !(condition); elapsed_ms++) { \
    assert_true(elapsed_ms < WAIT_TIMEOUT_MS);           \
    gy_os_thread_sleep(NS_PER_MS);                       \
  }

static inline void release_jobs(int count) {
  for (int i = 0; i < count; i++)
    uv_sem_post(&release_semaphore);
}

static inline void release_all_and_run(void) {
  release_jobs(MAX_REQUEST_COUNT);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
}

static inline int set_up_pool(void** state) {
  blocked_count = finished_count = created_thread_count = 0;
  remaining_thread_count = 1000000;
  assert_ok(uv_os_unsetenv("UV_THREADPOOL_SIZE"));
  assert_ok(uv_sem_init(&release_semaphore, 0));
  return harness_setup(state);
}

static inline int tear_down_pool(void** state) {
  release_jobs(MAX_REQUEST_COUNT);  // A failed test may have left workers blocked.
  assert_ok(gyre_pool_close(&pool));
  int result = harness_teardown(state);
  uv_sem_destroy(&release_semaphore);
  return result;
}

#define POOL_TEST(function) cmocka_unit_test_setup_teardown(function, set_up_pool, tear_down_pool)

static inline void set_pool_size(const char* setting) {
  assert_ok(uv_os_setenv("UV_THREADPOOL_SIZE", setting));
}

static inline void do_nothing(uv_work_t* request) {
}

static inline void block_until_released(uv_work_t* request) {
  ATOMIC_ADD(&blocked_count, 1);
  uv_sem_wait(&release_semaphore);
}

static inline void wait_for_blocked_count(int count) {
  WAIT_UNTIL(ATOMIC_LOAD(&blocked_count) >= count);
}

static inline void count_completion(uv_work_t* request, int status) {
  assert_ok(status);
  finished_count++;
}

// Logs the index of `request` in `requests`.
static inline void log_completion(uv_work_t* request, int status) {
  log_event("%d%s", (int)(request - requests), status == UV_ECANCELED ? "-cancelled" : "");
  finished_count++;
}

static inline void queue_job(int index, uv_work_cb work) {
  assert_ok(uv_queue_work(loop, &requests[index], work, log_completion));
}

// Occupies `count` workers of the default pool with the first `count` requests.
static inline void block_workers(int count) {
  int expected_count = ATOMIC_LOAD(&blocked_count) + count;
  for (int i = 0; i < count; i++)
    assert_ok(uv_queue_work(loop, &requests[i], block_until_released, count_completion));
  wait_for_blocked_count(expected_count);
}

static inline void run_mock_job(uv_req_t* request) {
  ((uv_work_t*)request)->work_cb((uv_work_t*)request);
}

static inline void finish_mock_job(uv_req_t* request, int status) {
  log_completion((uv_work_t*)request, status);
}

// Runs `work` as a JOB_CLASS_FILE or JOB_CLASS_LOOKUP job: on `pool` if that is open, and otherwise
// on the default pool.
static inline void queue_mock_job(int index, gy_job_class_t job_class, uv_work_cb work) {
  static const gy_job_type_t types[] = {
      [JOB_CLASS_FILE] = {{gy_job_deliver}, JOB_CLASS_FILE, run_mock_job, finish_mock_job},
      [JOB_CLASS_LOOKUP] = {{gy_job_deliver}, JOB_CLASS_LOOKUP, run_mock_job, finish_mock_job},
  };
  requests[index] = (uv_work_t){
      .type = UV_WORK, .loop = loop, .work_cb = work, .pool = pool.state != NULL ? &pool : NULL};
  assert_ok(gy_job_submit(REQUEST(&requests[index]), &types[job_class]));
}

// Returns the number of jobs in the default pool's batch.
static inline uint64_t get_batch_length(void) {
  return ATOMIC_LOAD(&gy_default_pool.queue.batch.tail) -
         ATOMIC_LOAD(&gy_default_pool.queue.batch.head);
}

#endif
