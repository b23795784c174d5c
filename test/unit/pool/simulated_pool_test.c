// Tests of jobs on a simulated loop.
#include "support/simulation_fixture.h"

enum { SEED_COUNT = 100, JOB_COUNT = 8 };

static gyre_pool_t pool;
static uv_work_t jobs[JOB_COUNT];
static gyre_work_t works[JOB_COUNT];
static uv_thread_t loop_thread;

// The indexes of the jobs that have run and completed, as digits.
static char run_order[JOB_COUNT + 1];
static char completion_order[JOB_COUNT + 1];
static int statuses[JOB_COUNT];

static void reset_state(uint64_t seed) {
  restart_simulation(seed);
  loop_thread = uv_thread_self();
  memset(run_order, 0, sizeof run_order);
  memset(completion_order, 0, sizeof completion_order);
}

static void append_index(char* order, ptrdiff_t index) {
  uv_thread_t thread = uv_thread_self();
  assert_true(uv_thread_equal(&thread, &loop_thread));
  order[strlen(order)] = (char)('0' + index);
}

static void run_job(uv_work_t* request) {
  append_index(run_order, request - jobs);
}

static void complete_job(uv_work_t* request, int status) {
  append_index(completion_order, request - jobs);
  statuses[request - jobs] = status;
}

static void run_work(gyre_work_t* work) {
  append_index(run_order, work - works);
}

static void complete_work(gyre_work_t* work, int status) {
  append_index(completion_order, work - works);
  statuses[work - works] = status;
}

static int queue_job(int index, gyre_priority_t priority) {
  return gyre_pool_queue(&pool, loop, &jobs[index], priority, run_job, complete_job);
}

static void one_worker_runs_jobs_by_priority_then_in_order(void** state) {
  assert_ok(gyre_pool_init(&pool, 1));
  for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
    reset_state(seed);
    assert_ok(queue_job(0, GYRE_PRIORITY_HIGH));
    for (int i = 1; i < JOB_COUNT; i++)
      assert_ok(queue_job(i, (gyre_priority_t)(i % 3 - 1)));
    assert_ok(uv_run(loop, UV_RUN_DEFAULT));
    assert_string_equal(run_order, "02514736");
    assert_string_equal(completion_order, run_order);
  }
  assert_ok(gyre_pool_close(&pool));
}

static void pool_size_bounds_the_reordering(void** state) {
  assert_ok(gyre_pool_init(&pool, 3));
  unsigned first_completions = 0;
  for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
    reset_state(seed);
    for (int i = 0; i < JOB_COUNT; i++)
      assert_ok(queue_job(i, GYRE_PRIORITY_NORMAL));
    assert_true(uv_run(loop, UV_RUN_ONCE));
    assert_true(strlen(completion_order) > 0);
    assert_ok(uv_run(loop, UV_RUN_DEFAULT));
    for (int i = 0; i < JOB_COUNT; i++)
      assert_in_range(completion_order[i], '0', '2' + i);
    first_completions |= 1U << (completion_order[0] - '0');
  }
  assert_int_equal(first_completions, 7);
  assert_ok(gyre_pool_close(&pool));
}

static void cancel_succeeds_exactly_if_the_job_never_runs(void** state) {
  unsigned cancelled_count = 0;
  for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
    reset_state(seed);
    assert_ok(uv_queue_work(loop, &jobs[0], run_job, complete_job));
    bool is_cancelled = uv_cancel(REQUEST(&jobs[0])) == 0;
    assert_string_equal(run_order, "");
    assert_status(uv_loop_close(loop), UV_EBUSY);
    assert_ok(uv_run(loop, UV_RUN_DEFAULT));
    assert_string_equal(run_order, is_cancelled ? "" : "0");
    assert_status(statuses[0], is_cancelled ? UV_ECANCELED : 0);
    cancelled_count += is_cancelled;
  }
  assert_in_range(cancelled_count, 1, SEED_COUNT - 1);
}

static void advancing_the_clock_completes_jobs(void** state) {
  reset_state(1);
  fail_allocations_after(0);
  assert_status(uv_queue_work(loop, &jobs[0], run_job, complete_job), UV_ENOMEM);
  allow_allocations();
  for (int i = 0; i < JOB_COUNT; i++)
    assert_ok(uv_queue_work(loop, &jobs[i], run_job, complete_job));
  assert_true(uv_run(loop, UV_RUN_NOWAIT));
  assert_string_equal(run_order, "");
  assert_ok(gyre_loop_advance_time(loop, NS_PER_SECOND));
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  assert_int_equal(strlen(completion_order), JOB_COUNT);
}

static void serial_queue_keeps_its_order(void** state) {
  for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
    reset_state(seed);
    gyre_serial_queue_t queue = {0};
    gyre_work_options_t options = {.serial_queue = &queue};
    for (int i = 0; i < JOB_COUNT; i++)
      assert_ok(gyre_work_queue(loop, &works[i], &options, run_work, complete_work));
    assert_ok(gyre_work_request_cancel(&works[0]));
    assert_ok(gyre_work_request_cancel(&works[3]));
    assert_ok(uv_run(loop, UV_RUN_DEFAULT));
    assert_string_equal(run_order, "124567");
    assert_status(statuses[0], UV_ECANCELED);
    assert_true(gyre_serial_queue_is_empty(&queue));
  }
}

static void log_hook(void* unused) {
  log_event("hook");
}

static void run_until_cancelled(gyre_work_t* work) {
  assert_ok(gyre_work_set_cancel_hook(work, log_hook, NULL));
  assert_ok(gyre_work_report_progress(work, 7));
  while (!gyre_work_is_cancelled(work)) {
  }
}

static void log_progress(gyre_work_t* work, uint64_t progress) {
  log_event("progress:%d", (int)progress);
  assert_string_equal(completion_order, "");
}

static void timeout_ends_a_running_and_a_queued_job(void** state) {
  reset_state(1);
  assert_ok(gyre_pool_init(&pool, 1));
  gyre_work_options_t options = {.pool = &pool, .progress_cb = log_progress};
  assert_ok(gyre_work_queue(loop, &works[0], &options, run_until_cancelled, complete_work));
  assert_ok(gyre_work_queue(loop, &works[1], &options, run_work, complete_work));
  assert_ok(gyre_work_set_timeout(&works[0], 60000));
  assert_ok(gyre_work_set_timeout(&works[1], 30000));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("hook progress:7");
  assert_string_equal(run_order, "");
  assert_string_equal(completion_order, "10");
  assert_status(statuses[0], UV_ETIMEDOUT);
  assert_status(statuses[1], UV_ETIMEDOUT);
  assert_in_range(get_elapsed_ns() / NS_PER_MS, 60000, 60020);
  assert_ok(gyre_pool_close(&pool));
}

static void queue_after_space(uv_work_t* request, int status) {
  assert_ok(status);
  assert_ok(queue_job(2, GYRE_PRIORITY_NORMAL));
}

static void full_queue_reports_space(void** state) {
  reset_state(1);
  assert_ok(gyre_pool_init_ex(&pool, &(gyre_pool_options_t){.size = 1, .max_queue_length = 2}));
  assert_ok(queue_job(0, GYRE_PRIORITY_NORMAL));
  assert_ok(queue_job(1, GYRE_PRIORITY_NORMAL));
  assert_status(queue_job(2, GYRE_PRIORITY_NORMAL), UV_EAGAIN);
  assert_ok(gyre_pool_wait_for_space(&pool, loop, &jobs[3], queue_after_space));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_string_equal(completion_order, "012");
  assert_ok(gyre_pool_close(&pool));
}

static unsigned started_count;  // Atomic, as are the next two.
static unsigned exited_count;
static unsigned counted_job_count;

static void* create_counter(gyre_pool_t* owner) {
  ATOMIC_ADD(&started_count, 1);
  return calloc(1, sizeof(unsigned));
}

static void free_counter(gyre_pool_t* owner, void* counter) {
  ATOMIC_ADD(&exited_count, 1);
  ATOMIC_ADD(&counted_job_count, *(unsigned*)counter);
  free(counter);
}

static void increment_counter(uv_work_t* request) {
  ++*(unsigned*)gyre_pool_get_worker_data();
}

static void simulated_workers_have_their_own_data(void** state) {
  gyre_pool_options_t options = {
      .size = 2, .worker_start_cb = create_counter, .worker_exit_cb = free_counter};
  assert_ok(gyre_pool_init_ex(&pool, &options));
  for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
    reset_state(seed);
    for (int i = 0; i < JOB_COUNT; i++)
      assert_ok(gyre_pool_queue(&pool, loop, &jobs[i], 0, increment_counter, NULL));
    assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  }
  assert_null(gyre_pool_get_worker_data());
  assert_ok(gyre_pool_close(&pool));
  assert_int_equal(started_count, 4);  // Two real workers, and two simulated ones.
  assert_int_equal(exited_count, 4);
  assert_int_equal(counted_job_count, SEED_COUNT * JOB_COUNT);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(one_worker_runs_jobs_by_priority_then_in_order),
      TEST(pool_size_bounds_the_reordering),
      TEST(cancel_succeeds_exactly_if_the_job_never_runs),
      TEST(advancing_the_clock_completes_jobs),
      TEST(serial_queue_keeps_its_order),
      TEST(timeout_ends_a_running_and_a_queued_job),
      TEST(full_queue_reports_space),
      TEST(simulated_workers_have_their_own_data),
  };
  return RUN_TESTS(tests, argc, argv);
}
