// A stress scenario for gyre_work_t: serial queues, cancel hooks, timeouts and progress, on a pool
// with a queue limit and worker data that several loops share.
#include "stress.h"

enum { QUEUES_PER_LOOP = 3, MAX_QUEUE_LENGTH = 16, MAX_PROGRESS = 3 };

typedef struct {
  gyre_serial_queue_t queue;
  uint64_t last_run_number;  // Written by the workers.
  uint64_t last_completed_number;
} ordered_queue_t;

typedef struct {
  loop_thread_t* thread;
  uv_work_t space_request;
  ordered_queue_t queues[QUEUES_PER_LOOP];
  uint64_t remaining_count;  // The number of submissions that remain.
  uint64_t submitted_count;
  uint64_t completed_count;
} producer_t;

typedef struct {
  gyre_work_t work;
  producer_t* producer;
  ordered_queue_t* queue;  // NULL for a job that is not serial.
  uint64_t number;
  uint64_t random_value;
  uint64_t received_progress;
  int expected_status;
  bool has_timeout;
  bool has_run;  // Written by the worker.
} job_t;

typedef struct {
  const job_t* job;  // Written by the worker and read by cancel hooks, which the library orders.
} worker_data_t;

static gyre_pool_t pool;

static void* create_worker_data(gyre_pool_t* owner) {
  worker_data_t* data = calloc(1, sizeof *data);
  REQUIRE(data != NULL);
  return data;
}

static void free_worker_data(gyre_pool_t* owner, void* data) {
  free(data);
}

static void check_interrupted_job(void* argument) {
  const worker_data_t* data = argument;
  delay_randomly(data->job->random_value >> 8);
  REQUIRE(gyre_work_is_cancelled(&data->job->work));
}

static void run_job(gyre_work_t* work) {
  job_t* job = (job_t*)work;
  worker_data_t* data = gyre_pool_get_worker_data();
  data->job = job;
  job->has_run = true;
  if (job->queue != NULL) {
    REQUIRE(job->number > job->queue->last_run_number);
    job->queue->last_run_number = job->number;
  }
  int status = gyre_work_set_cancel_hook(work, check_interrupted_job, data);
  REQUIRE(status == 0 || status == UV_ECANCELED);
  for (uint64_t progress = 1; progress <= MAX_PROGRESS; progress++) {
    REQUIRE(gyre_work_report_progress(work, progress) == 0);
    delay_randomly(job->random_value * progress);
  }
  // One job in 64 runs until its first progress callback cancels it.
  while (job->random_value % 64 == 0 && !gyre_work_is_cancelled(work))
    uv_sleep(0);
}

static void cancel_job(job_t* job) {
  if (gyre_work_request_cancel(&job->work) == 0)
    job->expected_status = UV_ECANCELED;
}

static void receive_progress(gyre_work_t* work, uint64_t progress) {
  job_t* job = (job_t*)work;
  REQUIRE(progress > job->received_progress);
  job->received_progress = progress;
  if (job->random_value % 4 == 0)
    cancel_job(job);
}

static void complete_job(gyre_work_t* work, int status) {
  job_t* job = (job_t*)work;
  REQUIRE(status == job->expected_status || (status == UV_ETIMEDOUT && job->has_timeout));
  REQUIRE(job->has_run || status < 0);
  REQUIRE(job->received_progress == (job->has_run ? MAX_PROGRESS : 0));
  if (job->has_run && job->queue != NULL) {
    REQUIRE(job->number > job->queue->last_completed_number);
    job->queue->last_completed_number = job->number;
  }
  job->producer->completed_count++;
  free(job);
  count_hand_off();
}

// Returns false if the pool's queue is full.
static bool submit_job(producer_t* producer) {
  prng_t* generator = &producer->thread->generator;
  uint64_t queue_index = prng_next_below(generator, QUEUES_PER_LOOP + 1);
  job_t* job = malloc(sizeof *job);
  REQUIRE(job != NULL);
  *job = (job_t){.producer = producer,
                 .queue = queue_index < QUEUES_PER_LOOP ? &producer->queues[queue_index] : NULL,
                 .number = producer->submitted_count + 1,
                 .random_value = prng_next_u64(generator)};
  gyre_work_options_t options = {
      .pool = &pool,
      .serial_queue = job->queue != NULL ? &job->queue->queue : NULL,
      .priority = (gyre_priority_t)(GYRE_PRIORITY_LOW + (int)prng_next_below(generator, 3)),
      .progress_cb = receive_progress};
  int status =
      gyre_work_queue(&producer->thread->loop, &job->work, &options, run_job, complete_job);
  if (status < 0) {
    REQUIRE(status == UV_EAGAIN);
    free(job);
    return false;
  }
  producer->submitted_count++;
  delay_randomly(prng_next_u64(generator));
  uint64_t action = prng_next_below(generator, 16);
  if (action == 0)
    cancel_job(job);
  else if (action == 1 && uv_cancel((uv_req_t*)&job->work) == 0)
    job->expected_status = UV_ECANCELED;
  else if (action == 2)
    job->has_timeout = gyre_work_set_timeout(&job->work, 0) == 0;
  return true;
}

static void fill_queue(uv_work_t* request, int status) {
  producer_t* producer = request->data;
  REQUIRE(status == 0);
  while (producer->remaining_count > 0 && submit_job(producer))
    producer->remaining_count--;
  if (producer->remaining_count > 0)
    REQUIRE(gyre_pool_wait_for_space(&pool, request->loop, request, fill_queue) == 0);
}

void run_serial_jobs(uint64_t total_count, unsigned loop_count, prng_t* generator) {
  static producer_t producers[MAX_LOOP_COUNT];
  gyre_pool_options_t options = {.size = 1 + (unsigned)prng_next_below(generator, 4),
                                 .max_queue_length = MAX_QUEUE_LENGTH,
                                 .worker_start_cb = create_worker_data,
                                 .worker_exit_cb = free_worker_data};
  REQUIRE(gyre_pool_init_ex(&pool, &options) == 0);
  init_loops(loop_count, generator);
  for (unsigned i = 0; i < loop_count; i++) {
    producers[i] = (producer_t){.thread = &loop_threads[i],
                                .space_request.data = &producers[i],
                                .remaining_count = total_count / loop_count};
    REQUIRE(gyre_pool_wait_for_space(&pool, &loop_threads[i].loop, &producers[i].space_request,
                                     fill_queue) == 0);
  }
  run_loops(loop_count);
  for (unsigned i = 0; i < loop_count; i++)
    REQUIRE(producers[i].completed_count == total_count / loop_count);
  REQUIRE(gyre_pool_close(&pool) == 0);
}
