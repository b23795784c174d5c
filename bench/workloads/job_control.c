/* Serial queues, timeouts, cancellation, progress and a bounded pool. On libuv, each workload uses
 * what a program would write by hand. An operation is one job, or one progress report. */
#include <stdatomic.h>

#include "workloads/extensions.h"

enum { TIMEOUT_MS = 60000, REPORTS_PER_JOB = 10000, WORKER_COUNT = 4 };

typedef struct {
  gyre_work_t work;
  // The rest is for libuv.
  uv_work_t request;
  uv_timer_t timer;
  atomic_bool is_cancelled;
} Job;

static bool is_gyre;
static Job* jobs;
static size_t job_count;
static uint64_t submitted_count;
static uint64_t completed_count;
static gyre_work_options_t options;

/* The workload's functions. `submit_job` calls queue_job, now or later. */
static void (*submit_job)(Job* job);
static void (*run_job)(Job* job);
static void (*check_job)(Job* job, int status);
static int64_t operations_per_job = 1;

static void finish_job(Job* job, int status) {
  check_job(job, status);
  completed_count++;
  if (meter_count_operations(operations_per_job)) {
    submitted_count++;
    submit_job(job);
  }
}

static void run_gyre_job(gyre_work_t* work) {
  run_job((Job*)work);
}

static void finish_gyre_job(gyre_work_t* work, int status) {
  finish_job((Job*)work, status);
}

static void run_uv_job(uv_work_t* request) {
  run_job(request->data);
}

static void finish_uv_job(uv_work_t* request, int status) {
  finish_job(request->data, status);
}

static int try_queue_job(Job* job) {
  uv_loop_t* loop = uv_default_loop();
  return is_gyre ? gyre_work_queue(loop, &job->work, &options, run_gyre_job, finish_gyre_job)
                 : uv_queue_work(loop, &job->request, run_uv_job, finish_uv_job);
}

static void queue_job(Job* job) {
  REQUIRE_OK(try_queue_job(job));
}

static void run_workload(size_t count, void (*submit)(Job*), void (*run)(Job*),
                         void (*check)(Job*, int)) {
  is_gyre = is_library_gyre();
  submit_job = submit;
  run_job = run;
  check_job = check;
  job_count = count;
  jobs = allocate_array(count, sizeof *jobs);
  for (size_t i = 0; i < count; i++) {
    jobs[i].request.data = jobs[i].timer.data = &jobs[i];
    REQUIRE_OK(uv_timer_init(uv_default_loop(), &jobs[i].timer));
  }
  meter_start();
  for (size_t i = 0; i < count; i++) {
    submitted_count++;
    submit_job(&jobs[i]);
  }
  run_and_close_loop(uv_default_loop());
  REQUIRE(completed_count == submitted_count);
  free(jobs);
}

static void run_nothing(Job* job) {
}

/* A serial queue. By hand, the completion of each job queues the next. */

static uint64_t run_count;

static void submit_serial_job(Job* job) {
  if (is_gyre || submitted_count == completed_count + 1) {
    queue_job(job);
  }
}

static void run_serial_job(Job* job) {
  REQUIRE(job == &jobs[run_count++ % job_count]);
}

static void check_serial_job(Job* job, int status) {
  REQUIRE_OK(status);
  REQUIRE(job == &jobs[completed_count % job_count]);
  if (!is_gyre && submitted_count > completed_count + 1) {
    queue_job(&jobs[(completed_count + 1) % job_count]);
  }
}

void measure_jobs_serial(size_t queue_length) {
  static gyre_serial_queue_t queue;
  options.serial_queue = &queue;
  run_workload(queue_length, submit_serial_job, run_serial_job, check_serial_job);
}

/* Timeouts that do not expire. By hand, each job has a timer and a flag. */

static void cancel_uv_job(uv_timer_t* timer) {
  Job* job = timer->data;
  job->is_cancelled = true;
  uv_cancel((uv_req_t*)&job->request);
}

static void submit_job_with_timeout(Job* job) {
  queue_job(job);
  int status = is_gyre ? gyre_work_set_timeout(&job->work, TIMEOUT_MS)
                       : uv_timer_start(&job->timer, cancel_uv_job, TIMEOUT_MS, 0);
  REQUIRE(status == 0 || status == UV_EALREADY);
}

static void check_job_with_timeout(Job* job, int status) {
  REQUIRE_OK(status);
  if (!is_gyre) {
    REQUIRE_OK(uv_timer_stop(&job->timer));
  }
}

void measure_jobs_with_timeouts(size_t concurrency) {
  run_workload(concurrency, submit_job_with_timeout, run_nothing, check_job_with_timeout);
}

/* Progress. By hand, an atomic value and an async handle. */

static uv_async_t progress_async;
static _Atomic uint64_t reported_progress;
static uint64_t received_progress;
static bool cancels_on_progress;

static void receive_progress(gyre_work_t* work, uint64_t progress) {
  received_progress = progress;
  if (cancels_on_progress && is_gyre) {
    REQUIRE_OK(gyre_work_request_cancel(work));
  } else if (cancels_on_progress) {
    cancel_uv_job(&jobs->timer);
    uv_sem_post(progress_async.data);
  }
}

static void receive_uv_progress(uv_async_t* async) {
  receive_progress(nullptr, reported_progress);
}

static void report_progress(Job* job, uint64_t progress) {
  if (is_gyre) {
    REQUIRE_OK(gyre_work_report_progress(&job->work, progress));
  } else {
    reported_progress = progress;
    REQUIRE_OK(uv_async_send(&progress_async));
  }
}

static void enable_progress(void) {
  options.progress_cb = receive_progress;
  REQUIRE_OK(uv_async_init(uv_default_loop(), &progress_async, receive_uv_progress));
  uv_unref((uv_handle_t*)&progress_async);
}

static void report_repeatedly(Job* job) {
  for (uint64_t progress = 1; progress <= REPORTS_PER_JOB; progress++) {
    report_progress(job, progress);
  }
}

static void check_progress(Job* job, int status) {
  REQUIRE_OK(status);
  REQUIRE((is_gyre ? received_progress : reported_progress) == REPORTS_PER_JOB);
  received_progress = 0;
}

void measure_jobs_progress(size_t unused) {
  enable_progress();
  operations_per_job = REPORTS_PER_JOB;
  run_workload(1, queue_job, report_repeatedly, check_progress);
}

/* Cancellation of a job that has reported that it is about to block on a semaphore. */

static void post_semaphore(void* semaphore) {
  uv_sem_post(semaphore);
}

static void block_until_cancelled(Job* job) {
  if (is_gyre) {
    REQUIRE_OK(gyre_work_set_cancel_hook(&job->work, post_semaphore, progress_async.data));
  }
  report_progress(job, 1);
  uv_sem_wait(progress_async.data);
}

static void check_cancelled_job(Job* job, int status) {
  REQUIRE(is_gyre ? status == UV_ECANCELED : atomic_exchange(&job->is_cancelled, false));
}

void measure_jobs_cancelled(size_t unused) {
  uv_sem_t semaphore;
  REQUIRE_OK(uv_sem_init(&semaphore, 0));
  enable_progress();
  progress_async.data = &semaphore;
  cancels_on_progress = true;
  run_workload(1, queue_job, block_until_cancelled, check_cancelled_job);
  uv_sem_destroy(&semaphore);
}

/* A bounded pool with worker data, and twice as many jobs as its queue holds. By hand, a count of
 * the jobs in flight, and a thread-local key that each job tests. */

static uv_work_t space_request;
static uv_key_t data_key;
static uint64_t queued_count;
static Job** backlog;  // A ring of the jobs from `queued_count` to `submitted_count`.

static void* create_worker_data(gyre_pool_t* pool) {
  return &data_key;
}

static void use_worker_data(Job* job) {
  if (!is_gyre && uv_key_get(&data_key) == nullptr) {
    uv_key_set(&data_key, create_worker_data(nullptr));
  }
  REQUIRE((is_gyre ? gyre_pool_get_worker_data() : uv_key_get(&data_key)) == &data_key);
}

static void queue_backlog(uv_work_t* request, int status) {
  request->data = nullptr;
  for (; queued_count < submitted_count; queued_count++) {
    if (!is_gyre && queued_count - completed_count >= job_count / 2 + WORKER_COUNT) {
      return;
    }
    status = try_queue_job(backlog[queued_count % job_count]);
    if (status == UV_EAGAIN) {
      request->data = request;  // It is waiting.
      REQUIRE_OK(gyre_pool_wait_for_space(options.pool, uv_default_loop(), request, queue_backlog));
      return;
    }
    REQUIRE_OK(status);
  }
}

static void submit_bounded_job(Job* job) {
  backlog[(submitted_count - 1) % job_count] = job;
  if (space_request.data == nullptr) {
    queue_backlog(&space_request, 0);
  }
}

static void check_bounded_job(Job* job, int status) {
  REQUIRE_OK(status);
  if (!is_gyre) {
    queue_backlog(&space_request, 0);
  }
}

void measure_jobs_bounded(size_t max_queue_length) {
  static gyre_pool_t pool;
  REQUIRE_OK(uv_key_create(&data_key));
  if (is_library_gyre()) {
    options.pool = &pool;
    REQUIRE_OK(gyre_pool_init_ex(&pool, &(gyre_pool_options_t){
                                            .size = WORKER_COUNT,
                                            .max_queue_length = max_queue_length,
                                            .worker_start_cb = create_worker_data,
                                        }));
  }
  backlog = allocate_array(2 * max_queue_length, sizeof(Job*));
  run_workload(2 * max_queue_length, submit_bounded_job, use_worker_data, check_bounded_job);
  free(backlog);
  if (is_gyre) {
    REQUIRE_OK(gyre_pool_close(&pool));
  }
}
