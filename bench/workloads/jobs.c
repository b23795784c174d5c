/* Thread pool workloads. A worker thread owns a Job from its submission to its completion. */
#include "harness/random.h"
#include "workloads/extensions.h"

enum {
  HEAVY_STEP_COUNT = 100000,  // A few hundred microseconds.
  SIZED_JOBS_IN_FLIGHT = 64,
  JOBS_PER_LOOP = 16,
  SAMPLING_INTERVAL_MS = 10,
  DEFAULT_POOL_SIZE = 4,
};

typedef struct {
  uv_work_t request;
  uint64_t result;
  int64_t latency_token;
  bool is_in_flight;
} Job;

static uv_work_cb work_callback;
static size_t step_count = HEAVY_STEP_COUNT;
static uint64_t expected_result;
static gyre_pool_t* custom_pool;

static void run_empty_job(uv_work_t* request) {
  ((Job*)request)->result++;
}

static void run_compute_job(uv_work_t* request) {
  Job* job = (Job*)request;
  uint64_t state = job->result;
  for (size_t i = 0; i < step_count; i++) {
    state ^= generate_random(&state, UINT32_MAX);
  }
  job->result = state;
}

/* Selects `callback` as the work of every job, and runs it once to compute `expected_result`. */
static void select_work_callback(uv_work_cb callback) {
  Job job = {.result = 0};
  callback(&job.request);
  work_callback = callback;
  expected_result = job.result;
}

static void submit_job(uv_loop_t* loop, Job* job, uv_after_work_cb callback) {
  job->result = 0;
  job->is_in_flight = true;
  REQUIRE_OK(custom_pool == NULL ? uv_queue_work(loop, &job->request, work_callback, callback)
                                 : gyre_pool_queue(custom_pool, loop, &job->request,
                                                   GYRE_PRIORITY_NORMAL, work_callback, callback));
}

static void complete_job(Job* job, int status) {
  REQUIRE_OK(status);
  REQUIRE(job->is_in_flight);
  REQUIRE(job->result == expected_result);
  job->is_in_flight = false;
}

static void resubmit_job(uv_work_t* request, int status) {
  complete_job((Job*)request, status);
  if (meter_count_operations(1)) {
    submit_job(request->loop, (Job*)request, resubmit_job);
  }
}

static void resubmit_timed_job(uv_work_t* request, int status) {
  Job* job = (Job*)request;
  complete_job(job, status);
  latency_end_sample(job->latency_token);
  if (meter_count_operations(1)) {
    job->latency_token = latency_begin_sample();
    submit_job(request->loop, job, resubmit_timed_job);
  }
}

static void run_jobs(size_t count) {
  Job* jobs = allocate_array(count, sizeof *jobs);
  meter_start();
  for (size_t i = 0; i < count; i++) {
    submit_job(uv_default_loop(), &jobs[i], count == 1 ? resubmit_timed_job : resubmit_job);
  }
  run_and_close_loop(uv_default_loop());
  for (size_t i = 0; i < count; i++) {
    REQUIRE(!jobs[i].is_in_flight);
  }
  free(jobs);
}

void measure_jobs_empty(size_t concurrency) {
  select_work_callback(run_empty_job);
  run_jobs(concurrency);
}

/* On libuv this falls back to the global pool, which also has DEFAULT_POOL_SIZE threads. */
void measure_jobs_on_custom_pool(size_t concurrency) {
  static gyre_pool_t pool;
  if (is_library_gyre()) {
    custom_pool = &pool;
    REQUIRE_OK(gyre_pool_init(&pool, DEFAULT_POOL_SIZE));
  }
  measure_jobs_empty(concurrency);
  if (is_library_gyre()) {
    REQUIRE_OK(gyre_pool_close(&pool));
  }
}

void measure_jobs_heavy(size_t concurrency) {
  select_work_callback(run_compute_job);
  run_jobs(concurrency);
}

void measure_jobs_sized(size_t steps_per_job) {
  step_count = steps_per_job;
  measure_jobs_heavy(SIZED_JOBS_IN_FLIGHT);
}

static void on_periodic_job_completed(uv_work_t* request, int status) {
  complete_job((Job*)request, status);
  if (!meter_count_operations(1)) {
    close_handles(request->loop);
  }
}

static void on_interval_timer(uv_timer_t* timer) {
  static Job job;
  if (!job.is_in_flight) {
    submit_job(timer->loop, &job, on_periodic_job_completed);
  }
}

void measure_jobs_paced(size_t interval_ms) {
  uv_timer_t timer;
  select_work_callback(run_empty_job);
  REQUIRE_OK(uv_timer_init(uv_default_loop(), &timer));
  REQUIRE_OK(uv_timer_start(&timer, on_interval_timer, interval_ms, interval_ms));
  meter_start();
  run_and_close_loop(uv_default_loop());
}

/* A loop with its own thread and counter. The main thread only sums the counters. */
typedef struct {
  uv_loop_t loop;
  uv_thread_t thread;
  Job jobs[JOBS_PER_LOOP];
  int64_t completed_count;  // Atomic.
} LoopThread;

static bool should_stop;  // Atomic.

static void resubmit_until_stopped(uv_work_t* request, int status) {
  LoopThread* loop_thread = (LoopThread*)request->loop;
  complete_job((Job*)request, status);
  __atomic_store_n(&loop_thread->completed_count, loop_thread->completed_count + 1,
                   __ATOMIC_RELAXED);
  if (!__atomic_load_n(&should_stop, __ATOMIC_RELAXED)) {
    submit_job(request->loop, (Job*)request, resubmit_until_stopped);
  }
}

static void run_loop_thread(void* argument) {
  LoopThread* loop_thread = argument;
  REQUIRE_OK(uv_loop_init(&loop_thread->loop));
  for (size_t i = 0; i < JOBS_PER_LOOP; i++) {
    submit_job(&loop_thread->loop, &loop_thread->jobs[i], resubmit_until_stopped);
  }
  run_and_close_loop(&loop_thread->loop);
}

void measure_jobs_from_loops(size_t loop_count) {
  LoopThread* loop_threads = allocate_array(loop_count, sizeof *loop_threads);
  require_descriptors(loop_count * DESCRIPTORS_PER_LOOP);
  select_work_callback(run_empty_job);
  for (size_t i = 0; i < loop_count; i++) {
    REQUIRE_OK(uv_thread_create(&loop_threads[i].thread, run_loop_thread, &loop_threads[i]));
  }
  meter_start();
  int64_t previous_count;
  int64_t total_count = 0;
  do {
    uv_sleep(SAMPLING_INTERVAL_MS);
    previous_count = total_count;
    total_count = 0;
    for (size_t i = 0; i < loop_count; i++) {
      total_count += __atomic_load_n(&loop_threads[i].completed_count, __ATOMIC_RELAXED);
    }
  } while (meter_count_operations(total_count - previous_count));
  __atomic_store_n(&should_stop, true, __ATOMIC_RELAXED);
  for (size_t i = 0; i < loop_count; i++) {
    REQUIRE_OK(uv_thread_join(&loop_threads[i].thread));
    REQUIRE(loop_threads[i].completed_count >= JOBS_PER_LOOP);
  }
  free(loop_threads);
}
