// Requests that run on a pool of worker threads. Loop thread only.
#ifndef GY_POOL_JOB_H
#define GY_POOL_JOB_H

#include "core/state.h"

// USER, FILE and LOOKUP have normal priority, and start oldest first.
typedef enum {
  JOB_CLASS_HIGH,
  JOB_CLASS_USER,
  JOB_CLASS_FILE,
  JOB_CLASS_LOOKUP,  // May occupy only half the workers, since a name server can take seconds.
  JOB_CLASS_LOW,
  JOB_CLASS_COUNT
} gy_job_class_t;

typedef struct {
  gy_message_type_t completion;  // Always {gy_job_deliver}.
  gy_job_class_t job_class;
  // Called on a worker thread. NULL for gy_job_complete_inline.
  void (*run)(uv_req_t* request);
  // Called on the loop's thread with 0 or UV_ECANCELED, once `request` has ended.
  void (*finish)(uv_req_t* request, int status);
} gy_job_type_t;

void gy_job_deliver(gy_message_t* message);

// Queues `request`, whose `type` and `loop` are set. If no worker can be started, returns the error
// and calls nothing.
int gy_job_submit(uv_req_t* request, const gy_job_type_t* type);

// The first half of gy_job_submit: makes `request` a job of its loop, which no worker can run yet.
int gy_job_accept(uv_req_t* request, const gy_job_type_t* type);

// The second half: passes an accepted job to its pool. Every job starts here, except one that a
// worker obtains from gy_serial_take_successor.
void gy_job_start(gy_job_t* job);

// Undoes gy_job_start. Returns false if a worker has taken `job`.
bool gy_job_withdraw(gy_job_t* job);

// gyre_pool_wait_for_space, with valid arguments.
void gy_job_wait_for_space(gyre_pool_t* pool, uv_loop_t* loop, uv_work_t* request,
                           uv_after_work_cb callback);

static inline bool is_valid_priority(gyre_priority_t priority) {
  return priority >= GYRE_PRIORITY_LOW && priority <= GYRE_PRIORITY_HIGH;
}

static inline gy_job_class_t get_priority_class(gyre_priority_t priority) {
  static const gy_job_class_t classes[] = {JOB_CLASS_LOW, JOB_CLASS_USER, JOB_CLASS_HIGH};
  return classes[priority - GYRE_PRIORITY_LOW];
}

// uv_queue_work for JOB_CLASS_HIGH, _USER or _LOW. A NULL `pool` is the default pool.
int gy_job_queue_work(gyre_pool_t* pool, gy_job_class_t job_class, uv_loop_t* loop,
                      uv_work_t* request, uv_work_cb work, uv_after_work_cb after_work);

// True if work that is done now on the thread of `core` overtakes no job and no job's callback.
bool gy_job_may_run_inline(const gy_core_t* core);

// For a request whose work is done already: calls only `type->finish`, in the next poll phase.
void gy_job_complete_inline(uv_req_t* request, const gy_job_type_t* type);

// Makes uv_cancel return UV_EBUSY for a request that runs synchronously or is rejected.
static inline void gy_job_mark_unqueued(uv_req_t* request) {
  request->node.job.message.type = NULL;
}

// Returns UV_EBUSY if a worker has started `request`.
int gy_job_cancel(uv_req_t* request);

// Cancels the unfinished jobs that `core` inherited, if the process has forked since the last call.
void gy_job_cancel_inherited(gy_core_t* core);

typedef enum { JOB_STATE_QUEUED, JOB_STATE_RUNNING, JOB_STATE_FINISHED } gy_job_state_t;

// Calls `visit`, with no lock held, for each job of `core` whose callback has not begun.
void gy_job_for_each(gy_core_t* core, void (*visit)(const uv_req_t*, gy_job_state_t, void* context),
                     void* context);

#endif
