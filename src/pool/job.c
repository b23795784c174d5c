// A request's round trip to a worker, and uv_queue_work. Loop thread only.
//
// From submission until its callback a job has a `message.type` and is in its loop's
// `jobs.in_flight`. So the loop knows its own jobs, and the pool keeps no list of running ones.
#include "pool/job.h"

#include <assert.h>

#include "core/callback.h"
#include "core/request.h"
#include "pool/job_record.h"
#include "pool/simulated_pool.h"
#include "pool/work.h"

static_assert(offsetof(uv_work_t, loop) == offsetof(uv_random_t, loop) &&
                  offsetof(uv_work_t, loop) == offsetof(uv_getaddrinfo_t, loop) &&
                  offsetof(uv_work_t, loop) == offsetof(uv_getnameinfo_t, loop),
              "job_get_core reads these requests as a uv_work_t");

static gy_pool_t* get_pool(const uv_req_t* request) {
  return pool_get_state(request->type == UV_WORK ? ((const uv_work_t*)request)->pool : NULL);
}

// True for a request of gyre_pool_wait_for_space.
static bool is_space_request(const uv_req_t* request) {
  return request->type == UV_WORK && ((const uv_work_t*)request)->work_cb == NULL;
}

void gy_job_deliver(gy_message_t* message) {
  gy_job_t* job = CONTAINER_OF(message, gy_job_t, message);
  const gy_job_type_t* type = job_get_type(job);
  uv_req_t* request = job_get_request(job);
  gy_job_mark_unqueued(request);
  list_remove(&job->loop_link);
  gy_core_t* core = job_get_core(job);
  core->jobs.count--;
  gy_request_complete(core->loop, request);
  type->finish(request, request->status);
}

static void move_posted_jobs(gy_link_t* messages, gy_link_t* destination) {
  LIST_FOR_EACH (link, messages) {
    const gy_message_type_t* type = CONTAINER_OF(link, gy_message_t, link)->type;
    if (type->deliver == gy_job_deliver || type->deliver == gy_work_deliver ||
        type->deliver == gy_job_deliver_recorded) {
      list_remove(&job_from_link(link)->loop_link);
      list_append(destination, &job_from_link(link)->loop_link);
    }
  }
}

// Moves the jobs whose completion is not posted from `jobs.in_flight` to the new list `unfinished`.
static void take_unfinished_jobs(gy_core_t* core, gy_link_t* unfinished) {
  list_take_all(unfinished, &core->jobs.in_flight);
  gy_message_queue_drain(&core->messages);
  move_posted_jobs(&core->messages.delivering, &core->jobs.in_flight);
  move_posted_jobs(&core->messages.drained, &core->jobs.in_flight);
}

void gy_job_cancel_inherited(gy_core_t* core) {
  if (LIKELY(core->jobs.fork_count == gy_pool_fork_count))
    return;
  core->jobs.fork_count = gy_pool_fork_count;
  if (gy_is_simulated(core))
    gy_simulated_pools_free(gy_get_simulation(core));
  gy_link_t unfinished;
  take_unfinished_jobs(core, &unfinished);
  LIST_FOR_EACH (link, &unfinished) {
    gy_job_t* job = CONTAINER_OF(link, gy_job_t, loop_link);
    job_get_request(job)->status = UV_ECANCELED;
    if (job_get_work(job) != NULL)
      gy_work_abandon(job_get_work(job));
    list_append(&core->messages.drained, &job->message.link);
  }
  list_append_all(&core->jobs.in_flight, &unfinished);
}

static bool is_queued(uv_req_t* request) {
  const gyre_work_t* work = job_get_work(&request->node.job);
  if (work != NULL)
    return !(ATOMIC_LOAD(&work->state) & WORK_STARTED);
  return is_space_request(request) || gy_pool_is_job_queued(get_pool(request), &request->node.job);
}

void gy_job_for_each(gy_core_t* core, void (*visit)(const uv_req_t*, gy_job_state_t, void* context),
                     void* context) {
  gy_job_cancel_inherited(core);
  gy_link_t unfinished;
  take_unfinished_jobs(core, &unfinished);
  LIST_FOR_EACH (link, &core->jobs.in_flight)
    visit(CONTAINER_OF(link, uv_req_t, node.job.loop_link), JOB_STATE_FINISHED, context);
  LIST_FOR_EACH (link, &unfinished) {
    uv_req_t* request = CONTAINER_OF(link, uv_req_t, node.job.loop_link);
    visit(request, is_queued(request) ? JOB_STATE_QUEUED : JOB_STATE_RUNNING, context);
  }
  list_append_all(&core->jobs.in_flight, &unfinished);
}

// Returns the loop of `request`.
static gy_core_t* begin_job(uv_req_t* request, const gy_job_type_t* type) {
  gy_core_t* core = job_get_core(&request->node.job);
  gy_job_cancel_inherited(core);
  request->status = 0;
  request->node.job.message.type = &type->completion;
  list_append(&core->jobs.in_flight, &request->node.job.loop_link);
  core->jobs.count++;
  gy_request_begin(core->loop);
  return core;
}

int gy_job_accept(uv_req_t* request, const gy_job_type_t* type) {
  gy_pool_t* pool = get_pool(request);
  int error = LIKELY(ATOMIC_LOAD(&pool->is_started)) ? 0 : gy_pool_start(pool);
  if (is_job_simulated(&request->node.job) && error == 0)
    error = gy_simulated_pool_prepare(job_get_core(&request->node.job), pool);
  if (UNLIKELY(pool->max_queue_length > 0) && error == 0 && !gy_pool_reserve_space(pool))
    error = UV_EAGAIN;
  if (error < 0) {
    gy_job_mark_unqueued(request);
    return error;
  }
  gy_core_t* core = begin_job(request, type);
  mpsc_set_prefetch_hint(&core->jobs.prefetch_ring, &request->node.job.message.link);
  if (gy_is_observed())
    gy_job_record_submission(pool, &request->node.job);
  return 0;
}

void gy_job_start(gy_job_t* job) {
  gy_pool_t* pool = get_pool(job_get_request(job));
  if (is_job_simulated(job))
    gy_simulated_pool_submit(pool, job);
  else
    gy_pool_submit(pool, job);
}

bool gy_job_withdraw(gy_job_t* job) {
  gy_pool_t* pool = get_pool(job_get_request(job));
  return is_job_simulated(job) ? gy_simulated_pool_withdraw(pool, job)
                               : gy_pool_withdraw(pool, job);
}

int gy_job_submit(uv_req_t* request, const gy_job_type_t* type) {
  int error = gy_job_accept(request, type);
  if (error == 0)
    gy_job_start(&request->node.job);
  return error;
}

bool gy_job_may_run_inline(const gy_core_t* core) {
  // If the newest job ran inline, so did all the others, and their completions are posted.
  const gy_link_t* jobs = &core->jobs.in_flight;
  return (list_is_empty(jobs) ||
          job_get_type(CONTAINER_OF(jobs->previous, gy_job_t, loop_link))->run == NULL) &&
         gy_pool_is_idle(&gy_default_pool) && !gy_is_simulated(core);
}

void gy_job_complete_inline(uv_req_t* request, const gy_job_type_t* type) {
  gy_message_post(begin_job(request, type), &request->node.job.message);
}

// Returns true if `request` had not started, and now never will.
static bool withdraw_request(uv_req_t* request) {
  gy_job_t* job = &request->node.job;
  gy_pool_t* pool = get_pool(request);
  if (is_space_request(request))
    return gy_pool_withdraw_space_request(pool, job);
  if (job_get_work(job) != NULL ? !gy_work_withdraw(job_get_work(job)) : !gy_job_withdraw(job))
    return false;
  if (pool->max_queue_length > 0)
    gy_pool_release_space(pool);
  return true;
}

int gy_job_cancel(uv_req_t* request) {
  if (request->node.job.message.type == NULL || job_get_type(&request->node.job)->run == NULL)
    return UV_EBUSY;
  gy_core_t* core = job_get_core(&request->node.job);
  gy_job_cancel_inherited(core);
  // No other thread writes the status of a job that has left the queue.
  if (!withdraw_request(request))
    return request->status == UV_ECANCELED ? 0 : UV_EBUSY;
  request->status = UV_ECANCELED;
  gy_message_post(core, &request->node.job.message);
  return 0;
}

static void run_work(uv_req_t* request) {
  uv_work_t* work = (uv_work_t*)request;
  pool_release_space(work->pool);
  work->work_cb(work);
}

static void finish_work(uv_req_t* request, int status) {
  uv_work_t* work = (uv_work_t*)request;
  pool_end_request(work->pool);
  if (work->after_work_cb != NULL)
    INVOKE_CALLBACK(work->loop, work->after_work_cb, work, status);
}

static const gy_job_type_t work_types[] = {
    [JOB_CLASS_HIGH] = {{gy_job_deliver}, JOB_CLASS_HIGH, run_work, finish_work},
    [JOB_CLASS_USER] = {{gy_job_deliver}, JOB_CLASS_USER, run_work, finish_work},
    [JOB_CLASS_LOW] = {{gy_job_deliver}, JOB_CLASS_LOW, run_work, finish_work},
};

static void init_work(gyre_pool_t* pool, uv_loop_t* loop, uv_work_t* request, uv_work_cb work,
                      uv_after_work_cb after_work) {
  request->type = UV_WORK;
  request->loop = loop;
  request->work_cb = work;
  request->after_work_cb = after_work;
  request->pool = pool;
  pool_begin_request(pool);
}

int gy_job_queue_work(gyre_pool_t* pool, gy_job_class_t job_class, uv_loop_t* loop,
                      uv_work_t* request, uv_work_cb work, uv_after_work_cb after_work) {
  if (loop == NULL || request == NULL || work == NULL)
    return UV_EINVAL;
  init_work(pool, loop, request, work, after_work);
  int error = gy_job_submit((uv_req_t*)request, &work_types[job_class]);
  if (error < 0)
    pool_end_request(pool);
  return error;
}

void gy_job_wait_for_space(gyre_pool_t* pool, uv_loop_t* loop, uv_work_t* request,
                           uv_after_work_cb callback) {
  init_work(pool, loop, request, NULL, callback);
  begin_job((uv_req_t*)request, &work_types[JOB_CLASS_USER]);
  gy_pool_await_space(pool->state, &request->node.job);
}

int uv_queue_work(uv_loop_t* loop, uv_work_t* request, uv_work_cb work,
                  uv_after_work_cb after_work) {
  return gy_job_queue_work(NULL, JOB_CLASS_USER, loop, request, work, after_work);
}
