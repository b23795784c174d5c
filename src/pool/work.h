// The interface between the files that implement gyre_work_t. Loop thread only, unless noted.
#ifndef GY_POOL_WORK_H
#define GY_POOL_WORK_H

#include "pool/pool.h"

// Bits of the atomic `work->state`.
enum {
  WORK_STARTED = 1 << 0,
  WORK_FINISHED = 1 << 1,  // Its work function has returned, or will never run.
  WORK_CANCELLED = 1 << 2,
  WORK_HAS_HOOK = 1 << 3,
  WORK_IN_HOOK = 1 << 4,    // The loop's thread is calling the cancel hook.
  WORK_SIMULATED = 1 << 5,  // It has started on the thread of a simulated loop.
};

// The value of the atomic `work->progress` while `progress_message` is not posted.
#define NO_PROGRESS UINT64_MAX

// work.c

// The `run` and `deliver` functions of every gyre_work_t.
void gy_work_run(uv_req_t* request);
void gy_work_deliver(gy_message_t* message);

// Returns NULL if `job` is not a gyre_work_t. Any thread.
static inline gyre_work_t* job_get_work(gy_job_t* job) {
  return job_get_type(job)->run == gy_work_run ? (gyre_work_t*)job_get_request(job) : NULL;
}

// Any thread.
static inline bool work_is_running(const gyre_work_t* work) {
  return work != NULL &&
         (ATOMIC_LOAD(&work->state) & (WORK_STARTED | WORK_FINISHED)) == WORK_STARTED;
}

// work_cancel.c

// Returns true if `work` had not started, and now never will.
bool gy_work_withdraw(gyre_work_t* work);

// Marks `work` as finished in the child of a fork, where no worker has it.
void gy_work_abandon(gyre_work_t* work);

// Clears WORK_HAS_HOOK, and waits for a call of the hook to return. The job's thread.
void gy_work_remove_hook(gyre_work_t* work);

// serial_queue.c. `work->serial_queue` is not NULL.

// Adds `work` to its queue, and starts it unless an earlier job is unfinished.
void gy_serial_append(gyre_work_t* work);

// Ends the turn of `work`, before its completion is posted. Returns the job that the caller must
// start, or NULL. The thread that ran `work`: a worker holds the pool's lock.
gyre_work_t* gy_serial_take_successor(gyre_work_t* work);

// Removes `work` from its queue and returns true, if it has not started.
bool gy_serial_withdraw(gyre_work_t* work);

// Removes the finished `work` from its queue. Returns false instead if an earlier job's completion
// has not been delivered; that of `work` is then delivered again after it.
bool gy_serial_complete(gyre_work_t* work);

#endif
