// Serial queues. Modelled in test/model/serial_queue.pml.
//
// The queue and its list of jobs, by `previous` and `next`, belong to the loop's thread. Workers
// share only each job's atomic `successor`: the job to start after it, NULL, or the job itself once
// its turn has ended. So a job is started either by the worker that ends its predecessor's turn, or
// by the loop if it finds that turn ended.
//
// A turn ends before its completion is posted, so completions can arrive out of order. The loop
// defers those that arrive early.
#include "pool/work.h"

// Returns false if the turn of `work`, which may be NULL, has ended.
static bool replace_successor(gyre_work_t* work, gyre_work_t* expected, gyre_work_t* successor) {
  return work != NULL && ATOMIC_COMPARE_EXCHANGE(&work->successor, &expected, successor);
}

void gy_serial_append(gyre_work_t* work) {
  gyre_work_t* last = work->serial_queue->last;
  work->serial_queue->last = work;
  work->previous = last;
  work->next = NULL;
  work->successor = NULL;
  work->is_completion_deferred = false;
  work->follows_pool_stop = ATOMIC_LOAD(&pool_get_state(work->pool)->is_stopping);
  if (last != NULL)
    last->next = work;
  if (!replace_successor(last, NULL, work))
    gy_job_start(&work->node.job);
}

gyre_work_t* gy_serial_take_successor(gyre_work_t* work) {
  return ATOMIC_EXCHANGE(&work->successor, work);
}

static void remove_from_queue(gyre_work_t* work) {
  if (work->previous != NULL)
    work->previous->next = work->next;
  if (work->next != NULL)
    work->next->previous = work->previous;
  else
    work->serial_queue->last = work->previous;
  work->serial_queue = NULL;
}

bool gy_serial_withdraw(gyre_work_t* work) {
  // A worker ends a turn and queues the successor under one hold of the pool's lock. So if `work`
  // is no longer its predecessor's successor, gy_job_withdraw finds it unless a worker has it.
  if (!replace_successor(work->previous, work, work->next)) {
    if (!gy_job_withdraw(&work->node.job))
      return false;
    if (work->next != NULL)
      gy_job_start(&work->next->node.job);
  }
  remove_from_queue(work);
  return true;
}

bool gy_serial_complete(gyre_work_t* work) {
  work->is_completion_deferred = work->previous != NULL;
  if (work->is_completion_deferred)
    return false;
  remove_from_queue(work);
  if (work->next != NULL && work->next->is_completion_deferred) {
    gy_link_t* link = &work->next->node.job.message.link;
    list_remove(link);  // In the child of a fork, it is in a list already.
    list_prepend(&work->loop->core->messages.delivering, link);
  }
  return true;
}

int gyre_serial_queue_is_empty(const gyre_serial_queue_t* queue) {
  return queue == NULL || queue->last == NULL;
}
