// The start and exit hooks of a pool's workers, and the data that they share with jobs. Any thread.
#include "base/memory.h"
#include "pool/job_record.h"
#include "system/once.h"

static gy_once_t key_once;
static uv_key_t key;
static bool has_key;  // Atomic.

static int create_key(void) {
  int error = uv_key_create(&key);
  ATOMIC_STORE(&has_key, error == 0);
  return error;
}

int gy_pool_init_worker_data(void) {
  return gy_run_once(&key_once, create_key);
}

void* gy_pool_run_start_hook(gy_pool_t* pool) {
  if (pool->worker_start_cb == NULL)
    return NULL;
  void* data = pool->worker_start_cb(pool->owner);
  uv_key_set(&key, data);
  return data;
}

void gy_pool_run_exit_hook(gy_pool_t* pool, void* data) {
  if (pool->worker_exit_cb != NULL)
    pool->worker_exit_cb(pool->owner, data);
}

void* gyre_pool_get_worker_data(void) {
  return ATOMIC_LOAD(&has_key) ? uv_key_get(&key) : NULL;
}

// A simulated worker has data of its own, because another loop may be using the real workers. It
// belongs to the pool, so it outlasts a loop as a real worker's does.
typedef struct gy_simulated_worker_s {
  struct gy_simulated_worker_s* next;
  unsigned number;
  void* data;
} simulated_worker_t;

// Removes and returns the simulated worker with `number`, or NULL.
static simulated_worker_t* take_simulated_worker(gy_pool_t* pool, unsigned number) {
  uv_mutex_lock(&pool->lock);
  simulated_worker_t** link = &pool->simulated_workers;
  while (*link != NULL && (*link)->number != number)
    link = &(*link)->next;
  simulated_worker_t* worker = *link;
  if (worker != NULL)
    *link = worker->next;
  uv_mutex_unlock(&pool->lock);
  return worker;
}

void gy_pool_run_as_worker(gy_pool_t* pool, unsigned worker_number, gy_job_t* job) {
  if (pool->worker_start_cb == NULL) {
    gy_job_run_recorded(worker_number, job);
    return;
  }
  void* outer_data = uv_key_get(&key);
  simulated_worker_t* worker = take_simulated_worker(pool, worker_number);
  void* data = worker != NULL ? worker->data : gy_pool_run_start_hook(pool);
  uv_key_set(&key, data);
  gy_job_run_recorded(worker_number, job);
  if (worker == NULL && (worker = gy_malloc(sizeof *worker)) == NULL) {
    gy_pool_run_exit_hook(pool, data);  // The next job starts a new worker.
  } else {
    uv_mutex_lock(&pool->lock);
    *worker = (simulated_worker_t){pool->simulated_workers, worker_number, data};
    pool->simulated_workers = worker;
    uv_mutex_unlock(&pool->lock);
  }
  uv_key_set(&key, outer_data);
}

void gy_pool_exit_simulated_workers(gy_pool_t* pool) {
  for (simulated_worker_t* worker; (worker = pool->simulated_workers) != NULL; gy_free(worker)) {
    pool->simulated_workers = worker->next;
    gy_pool_run_exit_hook(pool, worker->data);
  }
}
