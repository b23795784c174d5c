/* Idle, prepare and check handles: callbacks that run once in each loop iteration.
 *
 * Within one phase, the most recently started handle runs first. A handle that is started during
 * its own phase first runs in the next iteration.
 */
#ifndef GY_UV_PHASE_H
#define GY_UV_PHASE_H

#include "handle.h"

/* Private: a handle's entry in the loop's list for its phase. */
typedef struct {
  gy_link_t link;
  union {
    void (*idle)(uv_idle_t*);
    void (*prepare)(uv_prepare_t*);
    void (*check)(uv_check_t*);
  } callback;
} gy_phase_entry_t;

/**
 * Runs in the idle phase of every iteration, however busy the loop is.
 *
 * @param idle The active handle, which this function may stop or close.
 */
typedef void (*uv_idle_cb)(uv_idle_t* idle);

/** An idle handle, whose callback runs before the prepare phase. */
struct uv_idle_s {
  GY_HANDLE_FIELDS
  /* Private. */
  gy_phase_entry_t entry;
};

/**
 * Initializes a stopped idle handle.
 *
 * @param loop The loop that runs the handle.
 * @param idle The handle to initialize. It must remain valid until its close callback.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_idle_init(uv_loop_t* loop, uv_idle_t* idle);

/**
 * Starts calling `callback` in the idle phase of every iteration. While any idle handle is active
 * the poll phase does not block, so the loop uses a whole CPU.
 *
 * @param idle An initialized handle. If it is already active, the call succeeds and the previous
 *     callback is kept.
 * @param callback The function to call in each iteration.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL The handle is closing, or it is stopped and `callback` is NULL.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_idle_start(uv_idle_t* idle, uv_idle_cb callback);

/**
 * Stops an idle handle. Its callback is not called again, even in the current iteration. Stopping a
 * stopped handle has no effect.
 *
 * @param idle An initialized handle.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_idle_stop(uv_idle_t* idle);

/**
 * Runs in the prepare phase of every iteration.
 *
 * @param prepare The active handle, which this function may stop or close.
 */
typedef void (*uv_prepare_cb)(uv_prepare_t* prepare);

/** A prepare handle, whose callback runs just before the loop polls for I/O. */
struct uv_prepare_s {
  GY_HANDLE_FIELDS
  /* Private. */
  gy_phase_entry_t entry;
};

/**
 * Initializes a stopped prepare handle.
 *
 * @param loop The loop that runs the handle.
 * @param prepare The handle to initialize. It must remain valid until its close callback.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_prepare_init(uv_loop_t* loop, uv_prepare_t* prepare);

/**
 * Starts calling `callback` in every iteration, just before the poll phase. The handle does not
 * prevent that phase from blocking.
 *
 * @param prepare An initialized handle. If it is already active, the call succeeds and the previous
 *     callback is kept.
 * @param callback The function to call in each iteration.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL The handle is closing, or it is stopped and `callback` is NULL.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_prepare_start(uv_prepare_t* prepare, uv_prepare_cb callback);

/**
 * Stops a prepare handle. Its callback is not called again, even in the current iteration. Stopping
 * a stopped handle has no effect.
 *
 * @param prepare An initialized handle.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_prepare_stop(uv_prepare_t* prepare);

/**
 * Runs in the check phase of every iteration, after the tasks of `gyre_immediate`.
 *
 * @param check The active handle, which this function may stop or close.
 */
typedef void (*uv_check_cb)(uv_check_t* check);

/** A check handle, whose callback runs after the loop has polled for I/O. */
struct uv_check_s {
  GY_HANDLE_FIELDS
  /* Private. */
  gy_phase_entry_t entry;
};

/**
 * Initializes a stopped check handle.
 *
 * @param loop The loop that runs the handle.
 * @param check The handle to initialize. It must remain valid until its close callback.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_check_init(uv_loop_t* loop, uv_check_t* check);

/**
 * Starts calling `callback` in every iteration, after the poll phase. The handle does not prevent
 * that phase from blocking.
 *
 * @param check An initialized handle. If it is already active, the call succeeds and the previous
 *     callback is kept.
 * @param callback The function to call in each iteration.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL The handle is closing, or it is stopped and `callback` is NULL.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_check_start(uv_check_t* check, uv_check_cb callback);

/**
 * Stops a check handle. Its callback is not called again, even in the current iteration. Stopping a
 * stopped handle has no effect.
 *
 * @param check An initialized handle.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_check_stop(uv_check_t* check);

#endif
