// Scenarios for gyre_work_t and gyre_pool_init_ex.
#include "base/atomic.h"
#include "faults/scenario.h"
#include "gyre.h"

static gyre_pool_t pool;
static int worker_count;  // Atomic: start hooks minus exit hooks.
static unsigned timed_out_count;
static unsigned run_count;
static bool has_space;

static void* count_start(gyre_pool_t* owner) {
  ATOMIC_ADD(&worker_count, 1);
  return &worker_count;
}

static void count_exit(gyre_pool_t* owner, void* data) {
  ATOMIC_SUBTRACT(&worker_count, 1);
}

static void post_semaphore(void* semaphore) {
  uv_sem_post(semaphore);
}

static void block_until_interrupted(gyre_work_t* work) {
  REQUIRE(gyre_pool_get_worker_data() == &worker_count);
  REQUIRE(gyre_work_set_cancel_hook(work, post_semaphore, work->data) == 0);
  REQUIRE(gyre_work_report_progress(work, 1) == 0);
  uv_sem_wait(work->data);
}

static void count_run(gyre_work_t* work) {
  run_count++;
}

static void start_timeout(gyre_work_t* work, uint64_t progress) {
  REQUIRE(gyre_work_set_timeout(work, 1) == 0);
}

static void finish_work(gyre_work_t* work, int status) {
  timed_out_count += status == UV_ETIMEDOUT;
  FINISH_REQUEST(work, status == UV_ETIMEDOUT ? 0 : status);
}

static void finish_wait(uv_work_t* request, int status) {
  has_space = true;
  FINISH_REQUEST(request, status);
}

static void test_serial_jobs(void) {
  timed_out_count = run_count = 0;
  has_space = false;
  gyre_pool_options_t pool_options = {.size = 2,
                                      .max_queue_length = 2,
                                      .thread_name = "serial",
                                      .worker_start_cb = count_start,
                                      .worker_exit_cb = count_exit};
  TRY(gyre_pool_init_ex(&pool, &pool_options));
  uv_sem_t semaphore;
  TRY(uv_sem_init(&semaphore, 0));
  bool has_semaphore = !is_scenario_aborted();
  gyre_serial_queue_t queue = {0};
  gyre_work_options_t options = {&pool, &queue, GYRE_PRIORITY_NORMAL, start_timeout};
  SUBMIT_REQUEST(gyre_work_t,
                 (request->data = &semaphore,
                  gyre_work_queue(loop, request, &options, block_until_interrupted, finish_work)));
  SUBMIT_REQUEST(gyre_work_t, gyre_work_queue(loop, request, &options, count_run, finish_work));
  SUBMIT_REQUEST(uv_work_t, gyre_pool_wait_for_space(&pool, loop, request, finish_wait));
  ALWAYS_RUN_UNTIL(get_pending_request_count() == 0);
  EXPECT(timed_out_count == 1 && run_count == 1 && has_space);
  REQUIRE(gyre_pool_close(&pool) == 0);
  REQUIRE(worker_count == 0);
  if (has_semaphore)
    uv_sem_destroy(&semaphore);
}

const scenario_t work_scenarios[] = {
    {"serial_jobs", test_serial_jobs, NULL},
    {NULL, NULL, NULL},
};
