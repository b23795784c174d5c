// Actions on async handles and on the work queue.
//
// The pool has one worker, which is blocked in a barrier job that belongs to another loop. A
// scenario's jobs therefore stay queued, and can be cancelled, until an action queues the next
// barrier job and releases the worker.
#include <stdlib.h>

#include "scenario.h"

enum { MAX_JOB_COUNT = 6 };

typedef struct {
  uv_work_t request;
  enum { UNUSED, QUEUED, POSTED } state;
  bool has_run;  // Written by the worker.
} job_t;

static bool try_discard_send(uv_handle_t* handle);

static slot_t asyncs[] = {{.name = "async0", .before_close = try_discard_send},
                          {.name = "async1", .before_close = try_discard_send},
                          {.name = "async2", .before_close = try_discard_send}};
static job_t jobs[MAX_JOB_COUNT];
static const job_t* last_posted_job;

// Intentional difference: Gyre runs these callbacks in send order, and defers a send from a poll
// phase callback to the next iteration. libuv runs them by rank: completed jobs first, then async
// handles in creation order. Scenarios send only when both rules give the same order.

enum { JOB_RANK = 1 };
static unsigned async_ranks[COUNT_OF(asyncs)];
static bool is_async_pending[COUNT_OF(asyncs)];
static unsigned last_rank = JOB_RANK;
static unsigned callback_rank;
static bool is_wakeup_pending;

static unsigned get_max_pending_rank(void) {
  unsigned rank = 0;
  for (size_t i = 0; i < MAX_JOB_COUNT; i++)
    rank = jobs[i].state == POSTED ? JOB_RANK : rank;
  for (size_t i = 0; i < COUNT_OF(asyncs); i++)
    rank = is_async_pending[i] && async_ranks[i] > rank ? async_ranks[i] : rank;
  return rank;
}

static bool can_send_wakeup(unsigned rank) {
  if (current_context == IN_STREAM_CALLBACK)
    return !is_wakeup_pending;
  if (current_context == IN_WAKEUP_CALLBACK)
    return get_max_pending_rank() == 0 && rank <= callback_rank;
  return rank >= get_max_pending_rank();
}

static void run_wakeup_callback_actions(unsigned rank) {
  callback_rank = rank;
  is_wakeup_pending = get_max_pending_rank() > 0;
  run_callback_actions(IN_WAKEUP_CALLBACK);
}

// Async handles.

static size_t get_async_index(const void* async) {
  return (size_t)((slot_t*)((const uv_handle_t*)async)->data - asyncs);
}

// Intentional difference: in libuv, a send that uv_close has cancelled still ends the next wait
// early. A scenario therefore closes a handle with a pending send only if the current iteration has
// consumed the wakeup, or the next iteration cannot block.
static bool try_discard_send(uv_handle_t* handle) {
  size_t index = get_async_index(handle);
  bool is_observable = current_context == IN_WAKEUP_CALLBACK
                           ? async_ranks[index] <= callback_rank
                           : current_context == IN_STREAM_CALLBACK || current_context == AFTER_POLL;
  if (is_async_pending[index] && is_observable)
    return false;
  is_async_pending[index] = false;
  return true;
}

static void on_async(uv_async_t* async) {
  print_trace("%s called", get_handle_name(async));
  is_async_pending[get_async_index(async)] = false;
  run_wakeup_callback_actions(async_ranks[get_async_index(async)]);
}

static void send_async(void) {
  unsigned index = random_below(COUNT_OF(asyncs));
  slot_t* slot = &asyncs[index];
  if (slot->handle == NULL && current_context == IN_WAKEUP_CALLBACK)
    return;  // libuv would order it among the handles that it is dispatching.
  if (slot->handle == NULL) {
    print_trace("%s init = %s", slot->name,
                format_result(uv_async_init(loop, allocate_handle(slot), on_async)));
    async_ranks[index] = ++last_rank;
  }
  if (uv_is_closing(slot->handle) ||
      (!is_async_pending[index] && !can_send_wakeup(async_ranks[index])))
    return;
  is_async_pending[index] = true;
  is_wakeup_pending = true;
  print_trace("%s send = %s", slot->name, format_result(uv_async_send((uv_async_t*)slot->handle)));
}

const action_t async_actions[] = {send_async, send_async, NULL};

// Barrier jobs. Their loop is never run, because each scenario resets the virtual clock.

static uv_loop_t barrier_loop;
static uv_sem_t blocked_semaphore;
static uv_sem_t release_semaphore;

static void run_barrier_job(uv_work_t* request) {
  (void)request;
  uv_sem_post(&blocked_semaphore);
  uv_sem_wait(&release_semaphore);
}

static void queue_barrier_job(void) {
  REQUIRE(uv_queue_work(&barrier_loop, allocate_zeroed(sizeof(uv_work_t)), run_barrier_job, NULL) ==
          0);
}

void start_worker(void) {
  REQUIRE(setenv("UV_THREADPOOL_SIZE", "1", 1) == 0);
  REQUIRE(uv_loop_init(&barrier_loop) == 0);
  REQUIRE(uv_sem_init(&blocked_semaphore, 0) == 0);
  REQUIRE(uv_sem_init(&release_semaphore, 0) == 0);
  queue_barrier_job();
  uv_sem_wait(&blocked_semaphore);
}

void stop_worker(void) {
  uv_sem_post(&release_semaphore);
}

// Runs the queued jobs. When the worker enters the next barrier job, it has posted the completions
// of all earlier jobs.
static void release_worker(void) {
  bool has_jobs = false;
  for (job_t* job = jobs; job < jobs + MAX_JOB_COUNT; job++) {
    has_jobs |= job->state == QUEUED;
    job->state = job->state == QUEUED ? POSTED : job->state;
  }
  if (!has_jobs)
    return;
  print_trace("release worker");
  is_wakeup_pending = true;
  last_posted_job = NULL;
  queue_barrier_job();
  uv_sem_post(&release_semaphore);
  uv_sem_wait(&blocked_semaphore);
}

void finish_all_jobs(void) {
  release_worker();
  is_wakeup_pending = false;
}

// Jobs.

static void mark_job_run(uv_work_t* request) {
  ((job_t*)request)->has_run = true;
}

static void on_job_done(uv_work_t* request, int status) {
  job_t* job = (job_t*)request;
  print_trace("job%d done: %s, has run %d", (int)(job - jobs), format_result(status), job->has_run);
  job->state = UNUSED;
  run_wakeup_callback_actions(JOB_RANK);
}

static void queue_job(void) {
  unsigned index = random_below(MAX_JOB_COUNT);
  if (jobs[index].state != UNUSED)
    return;
  jobs[index] = (job_t){.state = QUEUED};
  int result = uv_queue_work(loop, &jobs[index].request, mark_job_run, on_job_done);
  print_trace("job%u queue = %s", index, format_result(result));
}

static void cancel_job(void) {
  unsigned index = random_below(MAX_JOB_COUNT);
  job_t* job = &jobs[index];
  if (job->state == UNUSED || (job->state == QUEUED && !can_send_wakeup(JOB_RANK)))
    return;
  // A second uv_cancel has no effect in Gyre. In libuv it moves the job to the end of the
  // completion queue.
  if (job->state == POSTED && !job->has_run &&
      (job != last_posted_job || current_context == IN_WAKEUP_CALLBACK))
    return;
  last_posted_job = job->state == QUEUED ? job : last_posted_job;
  is_wakeup_pending |= job->state == QUEUED;
  job->state = POSTED;
  print_trace("job%u cancel = %s", index, format_result(uv_cancel((uv_req_t*)job)));
}

static void run_jobs(void) {
  if (can_send_wakeup(JOB_RANK))
    release_worker();
}

const action_t work_actions[] = {queue_job, queue_job, cancel_job, run_jobs, NULL};
