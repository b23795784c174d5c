// Tests how often the default pool's lock is acquired, and which functions are called while it is
// held.
// WRAPS: pthread_create __imp__beginthreadex
// WRAPS: uv_mutex_lock uv_mutex_unlock uv_sem_post uv_cond_signal uv_thread_create_ex
// WRAPS: gy_message_post_completion gy_os_loop_wake uv_cond_timedwait
#include "support/pool_fixture.h"

typedef enum {
  CALL_SEM_POST,
  CALL_COND_SIGNAL,
  CALL_COND_TIMEDWAIT,
  CALL_THREAD_CREATE,
  CALL_POST_COMPLETION,
  CALL_LOOP_WAKE,
  CALL_KIND_COUNT
} call_kind_t;

static _Thread_local bool is_pool_lock_held;

// These counters are accessed atomically.
static int acquisition_count;
static int call_counts[CALL_KIND_COUNT];
static int locked_call_counts[CALL_KIND_COUNT];

static void count_call(call_kind_t kind) {
  ATOMIC_ADD(&call_counts[kind], 1);
  if (is_pool_lock_held)
    ATOMIC_ADD(&locked_call_counts[kind], 1);
}

#define DEFINE_WRAPPER(type, name, parameters) \
  type __real_##name parameters;               \
  type __wrap_##name parameters;               \
  type __wrap_##name parameters

DEFINE_WRAPPER(void, uv_mutex_lock, (uv_mutex_t * mutex)) {
  __real_uv_mutex_lock(mutex);
  if (mutex == &gy_default_pool.lock) {
    is_pool_lock_held = true;
    ATOMIC_ADD(&acquisition_count, 1);
  }
}

DEFINE_WRAPPER(void, uv_mutex_unlock, (uv_mutex_t * mutex)) {
  if (mutex == &gy_default_pool.lock)
    is_pool_lock_held = false;
  __real_uv_mutex_unlock(mutex);
}

DEFINE_WRAPPER(void, uv_sem_post, (uv_sem_t * semaphore)) {
  if (semaphore != &release_semaphore)
    count_call(CALL_SEM_POST);
  __real_uv_sem_post(semaphore);
}

DEFINE_WRAPPER(void, uv_cond_signal, (uv_cond_t * condition)) {
  count_call(CALL_COND_SIGNAL);
  __real_uv_cond_signal(condition);
}

DEFINE_WRAPPER(int, uv_cond_timedwait,
               (uv_cond_t * condition, uv_mutex_t* mutex, uint64_t timeout_ns)) {
  count_call(CALL_COND_TIMEDWAIT);
  return __real_uv_cond_timedwait(condition, mutex, timeout_ns);
}

DEFINE_WRAPPER(int, uv_thread_create_ex,
               (uv_thread_t * thread, const uv_thread_options_t* options, uv_thread_cb entry,
                void* argument)) {
  count_call(CALL_THREAD_CREATE);
  return __real_uv_thread_create_ex(thread, options, entry, argument);
}

DEFINE_WRAPPER(void, gy_message_post_completion, (gy_core_t * core, gy_message_t* message)) {
  count_call(CALL_POST_COMPLETION);
  __real_gy_message_post_completion(core, message);
}

DEFINE_WRAPPER(void, gy_os_loop_wake, (gy_core_t * core)) {
  count_call(CALL_LOOP_WAKE);
  __real_gy_os_loop_wake(core);
}

static void deep_queue_needs_one_lock_acquisition_per_8_jobs_or_fewer(void** state) {
  enum { JOB_COUNT = 8192 };
  static uv_work_t jobs[JOB_COUNT];
  block_workers(4);
  ATOMIC_STORE(&acquisition_count, 0);
  for (int i = 0; i < JOB_COUNT; i++)
    assert_ok(uv_queue_work(loop, &jobs[i], do_nothing, count_completion));
  release_all_and_run();
  assert_int_equal(finished_count, 4 + JOB_COUNT);
  assert_in_range(ATOMIC_LOAD(&acquisition_count), 1, JOB_COUNT / 8);
}

static bool is_overflow_worker_parked(void) {
  uv_mutex_lock(&gy_default_pool.lock);
  bool is_parked = gy_default_pool.overflow_state == OVERFLOW_PARKED;
  uv_mutex_unlock(&gy_default_pool.lock);
  return is_parked;
}

static void sleep_one_millisecond(uv_work_t* request) {
  uv_sleep(1);
}

static void nothing_is_woken_or_created_under_the_lock(void** state) {
  for (int kind = 0; kind < CALL_KIND_COUNT; kind++)
    call_counts[kind] = locked_call_counts[kind] = 0;

  // Start the workers and the overflow worker, wake the parked overflow worker, and cancel a job.
  block_workers(4);
  for (int i = 1; i <= 2; i++) {
    queue_mock_job(4, JOB_CLASS_FILE, do_nothing);
    RUN_UNTIL(finished_count == i && is_overflow_worker_parked());
  }
  queue_job(4, do_nothing);
  assert_ok(uv_cancel(REQUEST(&requests[4])));
  release_all_and_run();

  // Grow and shrink the pool while its queue is deep.
  for (unsigned size = 16; size > 0; size /= 2) {
    for (int i = 0; i < MAX_REQUEST_COUNT; i++)
      assert_ok(uv_queue_work(loop, &requests[i], do_nothing, count_completion));
    assert_ok(gyre_pool_resize(gyre_pool_default(), size));
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
  }

  // Complete jobs until a completion has to wake the loop from its blocking wait.
  int wakeup_count = ATOMIC_LOAD(&call_counts[CALL_LOOP_WAKE]);
  for (int i = 0; i < 10000 && ATOMIC_LOAD(&call_counts[CALL_LOOP_WAKE]) == wakeup_count; i++) {
    assert_ok(uv_queue_work(loop, &requests[0], sleep_one_millisecond, count_completion));
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
  }
  uv_library_shutdown();

  for (int kind = 0; kind < CALL_KIND_COUNT; kind++) {
    assert_true(call_counts[kind] > 0);
    assert_int_equal(locked_call_counts[kind], 0);
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(deep_queue_needs_one_lock_acquisition_per_8_jobs_or_fewer),
      POOL_TEST(nothing_is_woken_or_created_under_the_lock),
  };
  return RUN_TESTS(tests, argc, argv);
}
