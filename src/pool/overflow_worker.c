// The overflow worker: one extra thread for file requests and name lookups that are starved because
// jobs of other classes occupy every worker. It is started when such a request first has to wait.
#include "pool/pool.h"

// How long a request waits before it counts as starved.
#define STARVATION_TIMEOUT_NS (50 * NS_PER_MS)

unsigned gy_pool_get_starvable_classes(const gy_pool_t* pool) {
  // Programs rely on a pool of one worker to run requests one at a time, in order.
  if (pool->target_count < 2 || !pool->is_started || pool->is_stopping ||
      pool->searching_count > 0 || pool->idle_stack != NULL)
    return 0;
  bool has_only_files = pool->queue.enqueued_classes == CLASS_BIT(JOB_CLASS_FILE);
  return CLASS_BIT(JOB_CLASS_LOOKUP) | (has_only_files ? 0 : CLASS_BIT(JOB_CLASS_FILE));
}

// Returns the oldest waiting file request or lookup of a class that no worker is running, or NULL.
static gy_job_t* find_starved_job(gy_pool_t* pool) {
  gy_pool_list_waiting_jobs(pool);
  unsigned classes = gy_pool_get_starvable_classes(pool);
  for (unsigned slot = OVERFLOW_SLOT + 1; slot <= pool->last_used_slot; slot++) {
    if (ATOMIC_LOAD(&pool->workers[slot].pool) != NULL)
      classes &= ~CLASS_BIT(ATOMIC_LOAD_RELAXED(&pool->workers[slot].job_class));
  }
  return gy_job_queue_find_oldest(&pool->queue, classes);
}

void gy_pool_wake_overflow_worker(gy_pool_t* pool) {
  uv_mutex_lock(&pool->overflow_lock);
  pool->has_overflow_wakeup = true;
  uv_mutex_unlock(&pool->overflow_lock);
  uv_cond_signal(&pool->overflow_wakeup);
}

// Releases the pool's lock. Returns when woken, to activate or to stop, or else after the timeout
// unless `parks` is set.
static void wait_for_starvation(gy_pool_t* pool, bool parks) {
  pool->overflow_state = parks ? OVERFLOW_PARKED : OVERFLOW_ACTIVE;
  gy_pool_unlock(pool, NULL);
  uv_mutex_lock(&pool->overflow_lock);
  while (!pool->has_overflow_wakeup) {
    if (parks)
      uv_cond_wait(&pool->overflow_wakeup, &pool->overflow_lock);
    else if (uv_cond_timedwait(&pool->overflow_wakeup, &pool->overflow_lock, STARVATION_TIMEOUT_NS))
      break;
  }
  pool->has_overflow_wakeup = false;
  uv_mutex_unlock(&pool->overflow_lock);
}

void gy_pool_run_overflow_worker(gy_pool_t* pool) {
  uint64_t max_starved_time = 0;  // Jobs that were enqueued by then have waited for the timeout.
  uint64_t grace_deadline = 0;    // Until then, a job that follows a starved one does not wait.
  uv_mutex_lock(&pool->overflow_lock);
  pool->has_overflow_wakeup = false;  // An earlier stop may have left it set.
  uv_mutex_unlock(&pool->overflow_lock);
  for (;;) {
    bool is_in_grace_period = uv_hrtime() < grace_deadline;
    uv_mutex_lock(&pool->lock);
    if (pool->is_stopping)
      break;
    gy_job_t* job = find_starved_job(pool);
    if (job != NULL && (job->enqueue_time <= max_starved_time || is_in_grace_period)) {
      gy_job_queue_start(&pool->queue, job);
      gy_pool_run_single_job(pool, &pool->workers[OVERFLOW_SLOT], job);
      grace_deadline = uv_hrtime() + STARVATION_TIMEOUT_NS;
    } else if (gy_job_queue_count_startable(&pool->queue, gy_pool_get_starvable_classes(pool)) >
               0) {
      max_starved_time = pool->queue.last_enqueue_time;
      wait_for_starvation(pool, false);
    } else {
      wait_for_starvation(pool, true);
    }
  }
  uv_mutex_unlock(&pool->lock);
}
