// Starting, resizing and stopping a pool's threads, and resetting every pool after a fork.
//
// Threads are created under the registry's lock, which is taken before any pool's. `is_stopping`
// and `target_count` change only under both locks.
#include <limits.h>

#include "base/setting.h"
#include "os/thread.h"
#include "pool/pool.h"
#include "system/library.h"
#include "system/once.h"

enum { DEFAULT_POOL_SIZE = 4, WORKER_STACK_BYTES = 8 << 20 };

gy_pool_t gy_default_pool;
unsigned gy_pool_fork_count;

static struct {
  gy_once_t once;
  uv_mutex_t lock;
  gy_link_t pools;
} registry;

unsigned gy_pool_parse_size(const char* setting) {
  long long count = gy_parse_setting(setting);
  if (count < 0)
    return DEFAULT_POOL_SIZE;
  return count == 0 ? 1 : (unsigned)min_u64((uint64_t)count, GYRE_POOL_MAX_SIZE);
}

unsigned gy_pool_get_default_size(void) {
  // Not getenv, which on Windows reads a copy that uv_os_setenv does not change.
  char setting[256];
  bool is_set = uv_os_getenv("UV_THREADPOOL_SIZE", setting, &(size_t){sizeof setting}) == 0;
  return gy_pool_parse_size(is_set ? setting : NULL);
}

// Threads.

// Does not join the calling thread, which is a worker if a job calls exit. Returns false then.
static bool join_thread(uv_thread_t* thread) {
  return !gy_os_thread_is_current(*thread) && uv_thread_join(thread) == 0;
}

static void set_worker_count(gy_pool_t* pool, unsigned count) {
  ATOMIC_STORE_RELAXED(&pool->worker_count, count);
  pool->queue.max_lookup_count = get_max_lookup_count(count);
  pool->queue.max_batch_size =
      (unsigned)min_u64((uint64_t)count * BATCH_JOBS_PER_WORKER, BATCH_CAPACITY);
}

static void run_thread(void* argument) {
  gy_worker_t* worker = argument;
  gy_pool_t* pool = worker->pool;
  // Tools and tests identify workers by the default name.
  uv_thread_setname(pool->thread_name[0] != '\0' ? pool->thread_name : "libuv-worker");
  if (worker == &pool->workers[OVERFLOW_SLOT]) {
    gy_pool_run_overflow_worker(pool);
    return;
  }
  void* data = gy_pool_run_start_hook(pool);
  gy_job_t* completed = gy_pool_run_worker(pool, worker);
  if (pool->is_stopping) {
    gy_pool_unlock(pool, completed);
    gy_pool_run_exit_hook(pool, data);
    return;
  }
  // A surplus worker frees its slot, and joins the surplus worker that exited before it.
  bool has_predecessor = pool->has_exited_thread;
  uv_thread_t predecessor = pool->exited_thread;
  pool->has_exited_thread = true;
  pool->exited_thread = worker->thread;
  set_worker_count(pool, pool->worker_count - 1);
  ATOMIC_STORE(&worker->pool, NULL);
  gy_pool_unlock(pool, completed);
  gy_pool_run_exit_hook(pool, data);
  if (has_predecessor)
    join_thread(&predecessor);
}

// With the registry's lock held. A slot keeps its semaphore for later threads.
static int start_thread(gy_pool_t* pool, gy_worker_t* worker) {
  int error = worker->has_semaphore ? 0 : uv_sem_init(&worker->wakeup, 0);
  if (error < 0)
    return error;
  worker->has_semaphore = true;
  ATOMIC_STORE(&worker->pool, pool);
  uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE,
                                 pool->stack_size > 0 ? pool->stack_size : WORKER_STACK_BYTES};
  // The overflow worker is started by any thread at any time, so it inherits no signal mask.
  error = worker == &pool->workers[OVERFLOW_SLOT]
              ? gy_os_thread_create_internal(&worker->thread, run_thread, worker)
              : uv_thread_create_ex(&worker->thread, &options, run_thread, worker);
  if (error < 0)
    ATOMIC_STORE(&worker->pool, NULL);
  return error;
}

void gy_pool_start_overflow_worker(gy_pool_t* pool) {
  gy_worker_t* worker = &pool->workers[OVERFLOW_SLOT];
  uv_mutex_lock(&registry.lock);
  bool may_start = pool->is_started && !pool->is_stopping && worker->pool == NULL;
  if (may_start && start_thread(pool, worker) < 0) {
    uv_mutex_lock(&pool->lock);
    pool->overflow_state = OVERFLOW_ABSENT;
    uv_mutex_unlock(&pool->lock);
  }
  uv_mutex_unlock(&registry.lock);
}

// Adds idle workers up to `target_count`, and stops at the first error. Both locks are held, but
// the pool's is released during each creation.
static int add_workers(gy_pool_t* pool) {
  for (unsigned slot = OVERFLOW_SLOT + 1; pool->worker_count < pool->target_count; slot++) {
    gy_worker_t* worker = &pool->workers[slot];
    if (worker->pool != NULL)
      continue;
    if (slot > pool->last_used_slot)
      pool->last_used_slot = slot;
    uv_mutex_unlock(&pool->lock);
    int error = start_thread(pool, worker);
    uv_mutex_lock(&pool->lock);
    if (error < 0)
      return error;
    worker->next_idle = pool->idle_stack;
    pool->idle_stack = worker;
    set_worker_count(pool, pool->worker_count + 1);
  }
  return 0;
}

static void lock_registry_and_pool(gy_pool_t* pool) {
  uv_mutex_lock(&registry.lock);
  uv_mutex_lock(&pool->lock);
}

// gy_pool_unlock may take the registry's lock, and releasing that can be a system call.
static void unlock_registry_and_pool(gy_pool_t* pool) {
  uv_mutex_unlock(&pool->lock);
  uv_mutex_unlock(&registry.lock);
  uv_mutex_lock(&pool->lock);
  gy_pool_unlock(pool, NULL);
}

// For a pool whose threads have all ended.
static void reset_threads(gy_pool_t* pool) {
  ATOMIC_STORE(&pool->is_started, false);
  set_worker_count(pool, 0);
  ATOMIC_STORE(&pool->is_stopping, false);
  pool->queue.max_startable_time = UINT64_MAX;
  pool->running_count = 0;
  pool->searching_count = 0;
  pool->idle_stack = NULL;
  pool->spinner = SPINNER_ABSENT;
  pool->overflow_state = OVERFLOW_ABSENT;
  pool->has_exited_thread = false;
  for (unsigned slot = 0; slot <= pool->last_used_slot; slot++) {
    pool->workers[slot].pool = NULL;
    pool->workers[slot].has_semaphore = false;
  }
}

// Waits until the workers have run the jobs that are submitted by now, and have exited. Later jobs
// stay queued until the pool starts again.
static void stop_pool(gy_pool_t* pool) {
  lock_registry_and_pool(pool);
  gy_pool_list_waiting_jobs(pool);
  pool->queue.max_startable_time = pool->queue.last_enqueue_time;
  pool->queue.max_lookup_count = UINT_MAX;  // A worker exits as soon as no job can start.
  ATOMIC_STORE(&pool->is_stopping, true);
  unlock_registry_and_pool(pool);
  gy_pool_wake_overflow_worker(pool);

  bool has_joined_all = !pool->has_exited_thread || join_thread(&pool->exited_thread);
  for (unsigned slot = 0; slot <= pool->last_used_slot; slot++) {
    gy_worker_t* worker = &pool->workers[slot];
    if (worker->pool != NULL && !join_thread(&worker->thread))
      has_joined_all = false;
    else if (worker->has_semaphore)
      uv_sem_destroy(&worker->wakeup);
  }
  if (!has_joined_all)
    return;
  lock_registry_and_pool(pool);
  reset_threads(pool);
  pool->target_count = 0;
  unlock_registry_and_pool(pool);
}

static void stop_default_pool(void) {
  stop_pool(&gy_default_pool);
}

// The registry.

static int init_pool(gy_pool_t* pool) {
  mpsc_init(&pool->submitted);
  gy_job_queue_init(&pool->queue);
  pool->is_busy = false;
  pool->queue_length = 0;
  list_init(&pool->space_requests);
  reset_threads(pool);
  int error = uv_mutex_init(&pool->lock);
  if (error < 0)
    return error;
  error = uv_mutex_init(&pool->overflow_lock);
  if (error == 0 && (error = uv_cond_init(&pool->overflow_wakeup)) < 0)
    uv_mutex_destroy(&pool->overflow_lock);
  if (error < 0)
    uv_mutex_destroy(&pool->lock);
  return error;
}

static void lock_registry(void) {
  uv_mutex_lock(&registry.lock);
}

static void unlock_registry(void) {
  uv_mutex_unlock(&registry.lock);
}

// The workers exist only in the parent, and may have held a pool's lock, so each pool starts again
// empty. Each loop cancels its own jobs, in gy_job_cancel_inherited.
static void reset_pools_in_child(void) {
  gy_pool_fork_count++;
  LIST_FOR_EACH (link, &registry.pools)
    (void)init_pool(CONTAINER_OF(link, gy_pool_t, registry_link));
  unlock_registry();
}

static int init_registry(void) {
  list_init(&registry.pools);
  int error = uv_mutex_init(&registry.lock);
  if (error == 0 && (error = gy_os_register_fork_handlers(lock_registry, unlock_registry,
                                                          reset_pools_in_child)) < 0)
    uv_mutex_destroy(&registry.lock);
  return error;
}

int gy_pool_register(gy_pool_t* pool) {
  int error = gy_run_once(&registry.once, init_registry);
  if (error < 0)
    return error;
  lock_registry();
  if (pool->registry_link.next == NULL && (error = init_pool(pool)) == 0)
    list_append(&registry.pools, &pool->registry_link);
  unlock_registry();
  return error;
}

int gy_pool_start(gy_pool_t* pool) {
  int error = gy_pool_register(pool);
  if (error < 0)
    return error;
  unsigned default_size = gy_pool_get_default_size();
  bool has_one_cpu = uv_available_parallelism() == 1;
  lock_registry_and_pool(pool);
  if (!pool->is_started) {
    pool->has_one_cpu = has_one_cpu;
    unsigned configured_size = pool->target_count;
    pool->target_count = configured_size > 0 ? configured_size : default_size;
    error = add_workers(pool);
    if (pool->worker_count > 0)
      error = 0;
    else
      pool->target_count = configured_size;
    if (pool == &gy_default_pool)
      gy_register_shutdown_hook(GLOBAL_POOL, stop_default_pool);
    ATOMIC_STORE(&pool->is_started, error == 0);
  }
  unlock_registry_and_pool(pool);
  return error;
}

int gy_pool_resize(gy_pool_t* pool, unsigned size) {
  lock_registry_and_pool(pool);
  unsigned old_size = pool->target_count;
  pool->target_count = size;
  int error = pool->is_started && !pool->is_stopping ? add_workers(pool) : 0;
  if (error < 0)
    pool->target_count = old_size;
  // With the batch empty, a surplus worker takes the lock after its job, and exits.
  gy_job_queue_recall_batch(&pool->queue);
  unlock_registry_and_pool(pool);
  return error;
}

void gy_pool_destroy(gy_pool_t* pool) {
  WITHOUT_CANCELLATION(stop_pool(pool));
  gy_pool_exit_simulated_workers(pool);
  lock_registry();
  list_remove(&pool->registry_link);
  unlock_registry();
  uv_cond_destroy(&pool->overflow_wakeup);
  uv_mutex_destroy(&pool->overflow_lock);
  uv_mutex_destroy(&pool->lock);
}
