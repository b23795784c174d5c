// The round trip of a gyre_work_t. Loop thread only, except for gy_work_run.
#include "pool/work.h"

#include <assert.h>

#include "core/callback.h"

static_assert(offsetof(gyre_work_t, loop) == offsetof(uv_work_t, loop) &&
                  offsetof(gyre_work_t, work_cb) == offsetof(uv_work_t, work_cb) &&
                  offsetof(gyre_work_t, after_work_cb) == offsetof(uv_work_t, after_work_cb) &&
                  offsetof(gyre_work_t, pool) == offsetof(uv_work_t, pool),
              "job.c and the diagnostics read a gyre_work_t as a uv_work_t");

void gy_work_run(uv_req_t* request) {
  gyre_work_t* work = (gyre_work_t*)request;
  pool_release_space(work->pool);
  if (!(ATOMIC_OR(&work->state, WORK_STARTED) & WORK_CANCELLED))
    work->work_cb(work);
  if (ATOMIC_OR(&work->state, WORK_FINISHED) & WORK_HAS_HOOK)
    gy_work_remove_hook(work);
}

void gy_work_deliver(gy_message_t* message) {
  gyre_work_t* work = CONTAINER_OF(message, gyre_work_t, node.job.message);
  if (work->serial_queue == NULL || gy_serial_complete(work))
    gy_job_deliver(message);
}

static void finish_work(uv_req_t* request, int status) {
  gyre_work_t* work = (gyre_work_t*)request;
  if (work->has_timer)
    uv_timer_stop(&work->timer);
  pool_end_request(work->pool);
  if (work->after_work_cb != NULL)
    INVOKE_CALLBACK(work->loop, work->after_work_cb, work,
                    work->cancel_status < 0 ? work->cancel_status : status);
}

static bool are_valid_options(const uv_loop_t* loop, const gyre_work_options_t* options) {
  const gyre_work_t* last = options->serial_queue != NULL ? options->serial_queue->last : NULL;
  return is_valid_priority(options->priority) && pool_get_state(options->pool) != NULL &&
         (last == NULL ||
          (last->loop == loop && pool_get_state(last->pool) == pool_get_state(options->pool)));
}

int gyre_work_queue(uv_loop_t* loop, gyre_work_t* work, const gyre_work_options_t* options,
                    gyre_work_cb work_cb, gyre_after_work_cb after_work_cb) {
  static const gyre_work_options_t default_options = {0};
  static const gy_job_type_t types[] = {
      [JOB_CLASS_HIGH] = {{gy_work_deliver}, JOB_CLASS_HIGH, gy_work_run, finish_work},
      [JOB_CLASS_USER] = {{gy_work_deliver}, JOB_CLASS_USER, gy_work_run, finish_work},
      [JOB_CLASS_LOW] = {{gy_work_deliver}, JOB_CLASS_LOW, gy_work_run, finish_work},
  };
  if (work == NULL)
    return UV_EINVAL;
  if (options == NULL)
    options = &default_options;
  // A rejected request is finished, so that cancelling it has no effect.
  work->type = UV_WORK;
  work->state = WORK_FINISHED;
  gy_job_mark_unqueued((uv_req_t*)work);
  if (!gy_loop_is_open(loop) || work_cb == NULL || !are_valid_options(loop, options))
    return UV_EINVAL;
  work->loop = loop;
  work->work_cb = work_cb;
  work->after_work_cb = after_work_cb;
  work->pool = options->pool;
  int error = gy_job_accept((uv_req_t*)work, &types[get_priority_class(options->priority)]);
  if (error < 0)
    return error;

  pool_begin_request(work->pool);
  work->state = 0;
  work->cancel_status = 0;
  work->has_timer = false;
  work->progress_cb = options->progress_cb;
  work->progress = NO_PROGRESS;
  work->serial_queue = options->serial_queue;
  if (work->serial_queue != NULL)
    gy_serial_append(work);
  else
    gy_job_start(&work->node.job);
  return 0;
}
