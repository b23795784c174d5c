/* Task queues: the ticks, microtasks and immediates of Node.js, for any runtime, and tasks that
 * other threads post to a loop.
 *
 * Each queue runs in FIFO order, and queueing allocates no memory.
 */
#ifndef GYRE_TASK_H
#define GYRE_TASK_H

#include "../uv/loop.h"

typedef struct gyre_task_s gyre_task_t;

/**
 * Runs a task. The task has already left its queue, so this function may free it or queue it again.
 *
 * @param task The task that was queued.
 */
typedef void (*gyre_task_cb)(gyre_task_t* task);

/**
 * A task, which the caller allocates and must zero-initialize before its first use. While it is
 * queued it keeps its loop alive, and must not be moved or freed.
 */
struct gyre_task_s {
  void* data;      /* User data. The library never modifies it. */
  uv_loop_t* loop; /* Read-only: the loop on which the task was last queued. */
  /* Private. */
  gyre_task_cb callback;
  gy_link_t link;
};

/**
 * Queues a tick, which runs as soon as the current callback of `loop` returns. A tick that is
 * queued outside `uv_run` runs when `uv_run` starts.
 *
 * Ticks that are queued by ticks run before the loop continues, so an endless chain blocks the
 * loop. Ticks that are queued by a `uv_alloc_cb` run after the read callback that follows it.
 *
 * @param loop The loop that runs the task.
 * @param task The task. It must remain valid until `callback` is called or the task is cancelled.
 * @param callback The function to call once.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, or `loop` is closed.
 * @retval UV_EALREADY `task` is already in one of the queues.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_next_tick(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback);

/**
 * Queues a microtask, which runs after the current callback of `loop` and after all ticks. A
 * microtask that is queued outside `uv_run` runs when `uv_run` starts.
 *
 * Once microtasks are running, all of them run, newly queued ones included, before any tick that
 * they queue.
 *
 * @param loop The loop that runs the task.
 * @param task The task. It must remain valid until `callback` is called or the task is cancelled.
 * @param callback The function to call once.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, or `loop` is closed.
 * @retval UV_EALREADY `task` is already in one of the queues.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_microtask(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback);

/**
 * Queues an immediate, which runs at the start of the next check phase. The poll phase does not
 * block while an immediate is queued. An immediate that is queued by an immediate runs in the next
 * iteration.
 *
 * @param loop The loop that runs the task.
 * @param task The task. It must remain valid until `callback` is called or the task is cancelled.
 * @param callback The function to call once.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, or `loop` is closed.
 * @retval UV_EALREADY `task` is already in one of the queues.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_immediate(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback);

/**
 * Queues a task from any thread, and wakes `loop`, which runs it in its poll phase. Each successful
 * call results in one call of `callback`, unless the task is cancelled. A thread's tasks run in the
 * order of posting, and before that thread's later job completion. `callback` sees everything that
 * the thread wrote before this call. The function takes no lock.
 *
 * A posted task keeps `loop` alive, but a future post does not: to wait for one, keep a handle
 * active. The call may race with `uv_loop_close`: either it fails, or `uv_loop_close` returns
 * `UV_EBUSY` until the task has run. The memory of `loop` must remain valid until the call has
 * failed or queued the task.
 *
 * @param loop The loop that runs the task. It need not be running.
 * @param task The task. It must remain valid until `callback` is called or the task is cancelled.
 *     `callback` may start, and free the task, before this function returns.
 * @param callback The function to call once.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, or `loop` is closed. The caller still owns `task`.
 * @retval UV_EALREADY `task` is already in one of the queues.
 * @thread Any thread, and signal handlers. Calls for the same `task` must not overlap.
 */
UV_EXTERN int gyre_loop_post_task(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback);

/**
 * Removes a task from its queue. Its callback is not called, and the caller may free or reuse the
 * task immediately.
 *
 * @param task The task to cancel.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `task` is NULL.
 * @retval UV_ENOENT `task` is not queued: it has run, is running, was cancelled or was never
 *     queued.
 * @thread The thread of the task's loop, while no other thread is posting `task`.
 */
UV_EXTERN int gyre_task_cancel(gyre_task_t* task);

/**
 * Runs a virtual machine's own job queue. It may queue tasks.
 *
 * @param loop The loop whose tick and microtask queues have just become empty.
 */
typedef void (*gyre_drain_cb)(uv_loop_t* loop);

/**
 * Sets the function that `loop` calls when `uv_run` starts and after every callback, once the tick
 * and microtask queues are empty. If the hook queues ticks or microtasks, they run, and the hook is
 * called again. A loop has one hook, which does not keep it alive.
 *
 * @param loop An open loop.
 * @param drain The hook, which replaces the previous one, or NULL to remove it.
 * @thread The loop's thread.
 */
UV_EXTERN void gyre_loop_set_drain_hook(uv_loop_t* loop, gyre_drain_cb drain);

#endif
