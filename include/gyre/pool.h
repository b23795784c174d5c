/* Thread pools: additional pools, job priorities, queue limits, worker data and statistics.
 *
 * `gyre_pool_default` gives the same control over the pool that `uv_queue_work` uses.
 */
#ifndef GYRE_POOL_H
#define GYRE_POOL_H

#include "../uv/work.h"

/** The maximum number of worker threads in one pool. */
#define GYRE_POOL_MAX_SIZE 1024

/**
 * A pool of worker threads. The caller allocates it, and must not move or free it between
 * `gyre_pool_init` and a successful `gyre_pool_close`.
 */
typedef struct gyre_pool_s {
  void* data; /* User data. The library never modifies it, not even in `gyre_pool_init`. */
  /* Private. */
  struct gy_pool_s* state;
  size_t request_count;
} gyre_pool_t;

/**
 * The priority of a job. An idle worker takes the oldest job of the highest priority, so a job
 * waits for as long as jobs of a higher priority are queued. Running jobs are never preempted.
 */
typedef enum {
  GYRE_PRIORITY_LOW = -1,   /* Starts only when no job of a higher priority is queued. */
  GYRE_PRIORITY_NORMAL = 0, /* The priority of `uv_queue_work`, file requests and DNS lookups. */
  GYRE_PRIORITY_HIGH = 1    /* Starts before every queued job of a lower priority. */
} gyre_priority_t;

/**
 * A pool's statistics. `size`, `busy` and `queued` are current values; the other members accumulate
 * over the jobs that have run, so subtract two samples to get an interval's averages.
 */
typedef struct {
  unsigned int size;        /* Number of workers that the pool has, or will start with. */
  unsigned int busy;        /* Number of workers that are running a job. */
  uint64_t queued;          /* Number of jobs that are waiting for a worker. */
  uint64_t finished;        /* Number of jobs that have run. */
  uint64_t wait_ns;         /* Total time from the jobs' submission to their start. */
  uint64_t longest_wait_ns; /* Maximum of that time for one job. */
  uint64_t run_ns;          /* Total run time of the jobs. */
  uint64_t longest_run_ns;  /* Maximum run time of one job. */
  uint64_t reserved[4];
} gyre_pool_figures_t;

/**
 * Creates a worker's data, such as a database connection, before the worker runs any job. It runs
 * for every worker, including those that `gyre_pool_resize` adds and those of a forked child, and
 * no caller waits for it. To report a failure, return a value that the jobs recognize.
 *
 * @param pool The worker's pool.
 * @return The value of `gyre_pool_get_worker_data` on this worker; may be NULL.
 * @thread The new worker.
 */
typedef void* (*gyre_worker_start_cb)(gyre_pool_t* pool);

/**
 * Releases a worker's data after its last job, when the pool shrinks or closes. `gyre_pool_close`
 * waits for it. The child of a fork does not call it for the parent's workers.
 *
 * @param pool The worker's pool.
 * @param worker_data The value that `worker_start_cb` returned, or NULL without one.
 * @thread The exiting worker.
 */
typedef void (*gyre_worker_exit_cb)(gyre_pool_t* pool, void* worker_data);

/** The options of `gyre_pool_init_ex`. Zero is the default of every member except `size`. */
typedef struct {
  unsigned int size;       /* The number of workers, from 1 to `GYRE_POOL_MAX_SIZE`. */
  size_t max_queue_length; /* Limits the jobs that have not started, in serial queues too. */
  const char* thread_name; /* Copied, and truncated to 63 bytes or as by `uv_thread_setname`. */
  size_t stack_size;       /* In bytes, as for `uv_thread_create_ex`. The default is 8 MiB. */
  gyre_worker_start_cb worker_start_cb; /* Called by each worker when it starts. */
  gyre_worker_exit_cb worker_exit_cb;   /* Called by each worker when it exits. */
} gyre_pool_options_t;

/**
 * Initializes a pool and starts its workers. Any number of loops may share the pool. After a
 * failure no worker is left running, and the pool need not be closed.
 *
 * @param pool The pool to initialize. It must not be open.
 * @param size The number of workers, from 1 to `GYRE_POOL_MAX_SIZE`.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `pool` is NULL or the default pool, or `size` is out of range.
 * @retval UV_ENOMEM Memory allocation failed.
 * @retval UV_EAGAIN At least one of the threads could not be created.
 * @thread Any thread.
 */
UV_EXTERN int gyre_pool_init(gyre_pool_t* pool, unsigned int size);

/**
 * Initializes a pool as `gyre_pool_init` does, with options.
 *
 * @param pool The pool to initialize. It must not be open. Set its `data` first if a hook reads it.
 * @param options The options, which are not used after the call.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, `pool` is the default pool, or `size` or `stack_size` is
 *     out of range.
 * @retval UV_ENOMEM Memory allocation failed.
 * @retval UV_EAGAIN At least one of the threads, or a thread-local key, could not be created.
 * @thread Any thread.
 */
UV_EXTERN int gyre_pool_init_ex(gyre_pool_t* pool, const gyre_pool_options_t* options);

/**
 * Returns the data of the calling worker.
 *
 * @return The value that its pool's `worker_start_cb` returned, or NULL on any other thread.
 * @thread Any thread.
 */
UV_EXTERN void* gyre_pool_get_worker_data(void);

/**
 * Joins the workers of `pool` and frees its internal state. After success the caller may free the
 * pool or initialize it again. Closing a closed pool succeeds and has no effect.
 *
 * @param pool The pool to close.
 * @return 0 on success, or a negative error code.
 * @retval UV_EBUSY The completion callback of a request on this pool has not been called yet.
 * @retval UV_EINVAL `pool` is NULL or the default pool.
 * @thread Any thread, while no other thread is using `pool`.
 */
UV_EXTERN int gyre_pool_close(gyre_pool_t* pool);

/**
 * Returns the pool that runs `uv_queue_work`, file requests, DNS lookups and `uv_random`. It starts
 * no thread.
 *
 * The first call enables this pool's statistics, which cost three clock reads for each job. The
 * totals cover only the jobs that are submitted afterwards.
 *
 * @return The default pool, which the library owns, or NULL if memory allocation failed.
 * @thread Any thread.
 */
UV_EXTERN gyre_pool_t* gyre_pool_default(void);

/**
 * Queues a job as `uv_queue_work` does, on the given pool and with a priority. `uv_cancel` can
 * cancel the job until it starts.
 *
 * @param pool The pool that runs `work`.
 * @param loop The loop that calls `after_work`. The request keeps it alive.
 * @param request The request, which needs no initialization. It must remain valid until
 *     `after_work` is called.
 * @param priority The job's priority.
 * @param work The function to run on a worker thread.
 * @param after_work The completion callback, or NULL.
 * @return 0 if the job was queued, or a negative error code, in which case neither function is
 *     called.
 * @retval UV_EINVAL `pool`, `loop`, `request` or `work` is NULL, `pool` is closed, or `priority` is
 *     unknown.
 * @retval UV_EAGAIN The pool's queue is full: see `gyre_pool_wait_for_space`.
 * @retval UV_EAGAIN, UV_ENOMEM The pool had no workers yet, and none could be created.
 * @thread The thread of `loop`.
 */
UV_EXTERN int gyre_pool_queue(gyre_pool_t* pool, uv_loop_t* loop, uv_work_t* request,
                              gyre_priority_t priority, uv_work_cb work,
                              uv_after_work_cb after_work);

/**
 * Calls `callback` once, when the queue of `pool` is shorter than its `max_queue_length`. If it is
 * already, or has no limit, that is in the next poll phase. No space is reserved: if another
 * submission takes it first, wait again.
 *
 * @param pool The pool.
 * @param loop The loop that calls `callback`. The request keeps it alive.
 * @param request The request, which needs no initialization and takes no space in the queue. It
 *     must remain valid until `callback` is called. `uv_cancel` ends the wait.
 * @param callback Receives 0, or `UV_ECANCELED` after `uv_cancel` or in the child of a fork.
 * @return 0 on success, or a negative error code, in which case `callback` is not called.
 * @retval UV_EINVAL An argument is NULL, or `pool` or `loop` is closed.
 * @thread The thread of `loop`.
 */
UV_EXTERN int gyre_pool_wait_for_space(gyre_pool_t* pool, uv_loop_t* loop, uv_work_t* request,
                                       uv_after_work_cb callback);

/**
 * Sets the number of workers. For the default pool this overrides `UV_THREADPOOL_SIZE`.
 *
 * The call does not wait for jobs: a surplus worker exits when its current job ends. New workers
 * start immediately, unless the default pool has not been used yet. On failure the size is
 * unchanged.
 *
 * @param pool The pool to resize.
 * @param size The new number of workers, from 1 to `GYRE_POOL_MAX_SIZE`.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `pool` is NULL or closed, or `size` is out of range.
 * @retval UV_EAGAIN, UV_ENOMEM At least one of the new threads could not be created.
 * @thread Any thread.
 */
UV_EXTERN int gyre_pool_resize(gyre_pool_t* pool, unsigned int size);

/**
 * Copies the statistics of `pool`. The totals include every job whose completion callback has been
 * called, and may partly include a job that is finishing during the call.
 *
 * @param pool The pool.
 * @param stats Receives the statistics.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, or `pool` is closed.
 * @thread Any thread.
 */
UV_EXTERN int gyre_pool_figures(gyre_pool_t* pool, gyre_pool_figures_t* stats);

#endif
