// Cancellation and timeouts of a gyre_work_t. Modelled in test/model/work_cancel.pml.
//
// The loop's thread sets WORK_CANCELLED at most once, and never after WORK_FINISHED. If the job has
// a hook, the same atomic operation sets WORK_IN_HOOK, and the job's thread neither replaces the
// hook nor ends the job until that bit is clear. The loop's thread never waits.
#include "core/handle.h"
#include "os/thread.h"
#include "pool/simulated_pool.h"
#include "pool/work.h"

enum { HOOK_POLL_INTERVAL_NS = 50000 };

static int cancel_work(gyre_work_t* work, int status);

// What the job calls.

int gyre_work_is_cancelled(const gyre_work_t* work) {
  if (work == NULL)
    return false;
  // No timer fires while a simulated loop runs a job, so its timeout is tested here.
  if (UNLIKELY(ATOMIC_LOAD(&work->state) & WORK_SIMULATED) && work_is_running(work) &&
      gy_simulated_work_poll_timeout(work))
    (void)cancel_work((gyre_work_t*)work, UV_ETIMEDOUT);
  return (ATOMIC_LOAD(&work->state) & WORK_CANCELLED) != 0;
}

void gy_work_remove_hook(gyre_work_t* work) {
  ATOMIC_SUBTRACT(&work->state, WORK_HAS_HOOK);
  while (ATOMIC_LOAD(&work->state) & WORK_IN_HOOK)
    gy_os_thread_sleep(HOOK_POLL_INTERVAL_NS);
}

int gyre_work_set_cancel_hook(gyre_work_t* work, gyre_cancel_hook_cb hook, void* argument) {
  if (!work_is_running(work))
    return UV_EINVAL;
  if (ATOMIC_LOAD(&work->state) & WORK_HAS_HOOK)
    gy_work_remove_hook(work);
  work->cancel_hook = hook;
  work->cancel_hook_argument = argument;
  unsigned state = ATOMIC_OR(&work->state, hook != NULL ? WORK_HAS_HOOK : 0);
  return state & WORK_CANCELLED ? UV_ECANCELED : 0;
}

// What the loop's thread calls.

bool gy_work_withdraw(gyre_work_t* work) {
  if (ATOMIC_LOAD(&work->state) & (WORK_STARTED | WORK_FINISHED))
    return false;
  if (work->serial_queue != NULL ? !gy_serial_withdraw(work) : !gy_job_withdraw(&work->node.job))
    return false;
  ATOMIC_STORE(&work->state, WORK_CANCELLED | WORK_FINISHED);
  return true;
}

void gy_work_abandon(gyre_work_t* work) {
  ATOMIC_STORE(&work->state, WORK_CANCELLED | WORK_FINISHED);
  if (work->serial_queue != NULL)
    (void)gy_serial_take_successor(work);
}

static bool is_cancellable(unsigned state) {
  return !(state & (WORK_FINISHED | WORK_CANCELLED));
}

static int cancel_work(gyre_work_t* work, int status) {
  // The loop of a finished request may be closed.
  if (is_cancellable(ATOMIC_LOAD(&work->state)))
    gy_job_cancel_inherited(work->loop->core);
  unsigned state = ATOMIC_LOAD(&work->state);
  unsigned in_hook = 0;
  do {
    if (!is_cancellable(state))
      return UV_EALREADY;
    in_hook = state & WORK_HAS_HOOK ? WORK_IN_HOOK : 0;
  } while (!ATOMIC_COMPARE_EXCHANGE(&work->state, &state, state | WORK_CANCELLED | in_hook));
  work->cancel_status = status;
  if (in_hook) {
    WITHOUT_CANCELLATION(work->cancel_hook(work->cancel_hook_argument));
    ATOMIC_SUBTRACT(&work->state, WORK_IN_HOOK);
  } else if (!(state & WORK_STARTED)) {
    // This fails if a worker has just taken the job, and then gy_work_run skips the work function.
    (void)gy_job_cancel((uv_req_t*)work);
  }
  return 0;
}

int gyre_work_request_cancel(gyre_work_t* work) {
  return work != NULL && work->type == UV_WORK ? cancel_work(work, UV_ECANCELED) : UV_EINVAL;
}

static void expire_work(uv_timer_t* timer) {
  (void)cancel_work(CONTAINER_OF(timer, gyre_work_t, timer), UV_ETIMEDOUT);
}

int gyre_work_set_timeout(gyre_work_t* work, uint64_t timeout_ms) {
  if (work == NULL || work->type != UV_WORK)
    return UV_EINVAL;
  if (!is_cancellable(ATOMIC_LOAD(&work->state)))
    return UV_EALREADY;
  if (!work->has_timer) {
    // A stopped internal timer is in no list, so it needs no closing.
    uv_timer_init(work->loop, &work->timer);
    gy_handle_mark_internal(AS_HANDLE(&work->timer));
    work->has_timer = true;
  }
  return uv_timer_start(&work->timer, expire_work, timeout_ms, 0);
}
