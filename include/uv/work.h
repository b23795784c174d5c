/* The work queue: running blocking functions on a thread pool.
 *
 * All loops share the default pool, which also runs file requests, DNS lookups and `uv_random`. It
 * starts on first use with 4 threads, or with the number in the environment variable
 * `UV_THREADPOOL_SIZE`, from 1 to 1024.
 */
#ifndef GY_UV_WORK_H
#define GY_UV_WORK_H

#include "request.h"

/**
 * Performs a job, and may block. It must not use the loop or its handles, except through functions
 * that any thread may call, such as `uv_async_send`.
 *
 * @param request The request that was queued. Its `data` member can carry the job's input and
 *     output.
 * @thread A worker thread.
 */
typedef void (*uv_work_cb)(uv_work_t* request);

/**
 * Reports that a job has run or was cancelled. The job's memory writes are visible to this
 * function, which may free the request or queue it again.
 *
 * @param request The completed request.
 * @param status 0 if the work function has run, or else `UV_ECANCELED`.
 * @retval UV_ECANCELED `uv_cancel` cancelled the job before it started, or it was unfinished at a
 *     `fork` and this is the child.
 */
typedef void (*uv_after_work_cb)(uv_work_t* request, int status);

/** A request to run a function on a worker thread. */
struct uv_work_s {
  GY_REQUEST_FIELDS
  /* Read-only. */
  uv_loop_t* loop;                /* The loop that calls `after_work_cb`. */
  uv_work_cb work_cb;             /* The function that runs on a worker. */
  uv_after_work_cb after_work_cb; /* The completion callback, or NULL. */
  /* Private. */
  struct gyre_pool_s* pool;
  void* reserved[4];
};

/**
 * Queues `work` on the default thread pool, and calls `after_work` on the loop's thread when it has
 * returned. Jobs start in submission order, and may finish in any order. `uv_cancel` can cancel a
 * job until it starts.
 *
 * @param loop The loop that calls `after_work`. The request keeps it alive.
 * @param request The request, which needs no initialization. It must remain valid until
 *     `after_work` is called, or without one until the loop is no longer alive.
 * @param work The function to run on a worker thread.
 * @param after_work The completion callback, or NULL.
 * @return 0 if the job was queued, or a negative error code, in which case neither function is
 *     called.
 * @retval UV_EINVAL `loop`, `request` or `work` is NULL.
 * @retval UV_EAGAIN, UV_ENOMEM The pool had no workers yet, and none could be created.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_queue_work(uv_loop_t* loop, uv_work_t* request, uv_work_cb work,
                            uv_after_work_cb after_work);

#endif
