// A pool's maximum queue length, and the requests that wait for space. Any thread. Modelled in
// test/model/queue_limit.pml.
//
// A request waits only if it finds the queue full under the lock. Whichever thread then makes the
// queue shorter takes the lock, and completes every waiting request. Such a request is a job of its
// loop that no worker runs, so uv_cancel and a fork end it as they end any other.
#include "os/thread.h"
#include "pool/pool.h"

// A request's `status` while it is in `space_requests`.
enum { AWAITS_SPACE = JOB_IS_LISTED + 1 };

bool gy_pool_reserve_space(gy_pool_t* pool) {
  size_t length = ATOMIC_LOAD(&pool->queue_length);
  while (length < pool->max_queue_length) {
    if (ATOMIC_COMPARE_EXCHANGE(&pool->queue_length, &length, length + 1))
      return true;
  }
  return false;
}

void gy_pool_release_space(gy_pool_t* pool) {
  if (ATOMIC_SUBTRACT(&pool->queue_length, 1) < pool->max_queue_length)
    return;
  gy_link_t requests;
  uv_mutex_lock(&pool->lock);
  list_take_all(&requests, &pool->space_requests);
  LIST_FOR_EACH (link, &requests)
    job_get_request(job_from_link(link))->status = 0;
  uv_mutex_unlock(&pool->lock);
  for (gy_link_t* link; (link = list_pop(&requests)) != NULL;) {
    gy_job_t* job = job_from_link(link);
    WITHOUT_CANCELLATION(gy_message_post_completion(job_get_core(job), &job->message));
  }
}

void gy_pool_await_space(gy_pool_t* pool, gy_job_t* job) {
  uv_mutex_lock(&pool->lock);
  bool is_full =
      pool->max_queue_length > 0 && ATOMIC_LOAD(&pool->queue_length) == pool->max_queue_length;
  if (is_full) {
    job_get_request(job)->status = AWAITS_SPACE;
    list_append(&pool->space_requests, &job->message.link);
  }
  uv_mutex_unlock(&pool->lock);
  if (!is_full)
    gy_message_post(job_get_core(job), &job->message);
}

bool gy_pool_withdraw_space_request(gy_pool_t* pool, gy_job_t* job) {
  uv_mutex_lock(&pool->lock);
  bool is_waiting = job_get_request(job)->status == AWAITS_SPACE;
  if (is_waiting)
    list_remove(&job->message.link);
  uv_mutex_unlock(&pool->lock);
  return is_waiting;
}
