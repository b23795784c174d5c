/* Timers.
 *
 * A timer never fires early. Timers that are due in the same millisecond fire in the order in which
 * they were started. `gyre_timer_start` provides nanosecond resolution.
 */
#ifndef GY_UV_TIMER_H
#define GY_UV_TIMER_H

#include "handle.h"

/**
 * Reports that a timer has expired. A repeating timer has already been rescheduled, and any other
 * has been stopped. This function may restart, stop or close the timer.
 *
 * @param timer The expired timer.
 */
typedef void (*uv_timer_cb)(uv_timer_t* timer);

/** A timer handle. */
struct uv_timer_s {
  GY_HANDLE_FIELDS
  /* Private. */
  GY_TIMER_ENTRY_FIELDS
  uv_timer_cb timer_cb;
};

/**
 * Initializes a stopped timer.
 *
 * @param loop The loop that runs the timer.
 * @param timer The handle to initialize. It must remain valid until its close callback.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_timer_init(uv_loop_t* loop, uv_timer_t* timer);

/**
 * Starts a timer, or restarts an active one with the new arguments. It takes constant time and
 * allocates no memory.
 *
 * The timeout is measured from the loop's cached time, `uv_now`; call `uv_update_time` first if
 * that is stale. Each repeat is measured from the loop's time in the iteration in which the timer
 * fired, so delays accumulate.
 *
 * @param timer An initialized timer.
 * @param callback The function to call each time the timer fires.
 * @param timeout_ms The milliseconds until the first call. With 0 the timer fires in the next
 *     timers phase. A timeout of more than about 290 years never expires.
 * @param repeat_ms The milliseconds between later calls, or 0 to fire once.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `callback` is NULL, or `timer` is closing.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_timer_start(uv_timer_t* timer, uv_timer_cb callback, uint64_t timeout_ms,
                             uint64_t repeat_ms);

/**
 * Stops a timer. Its callback is not called, even if the timer is already due in the current
 * iteration. The repeat interval is kept for `uv_timer_again`. Stopping a stopped timer has no
 * effect.
 *
 * @param timer An initialized timer.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_timer_stop(uv_timer_t* timer);

/**
 * Restarts a timer, active or stopped, with its last callback and with its repeat interval as the
 * timeout. If the interval is 0, the call succeeds and has no effect.
 *
 * @param timer An initialized timer.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `timer` has never been started, or it has a repeat interval and is closing.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_timer_again(uv_timer_t* timer);

/**
 * Sets the repeat interval of a timer, without changing its current deadline. A repeating timer is
 * rescheduled before its callback runs, so an interval that the callback sets applies only after
 * the next expiry.
 *
 * @param timer An initialized timer.
 * @param repeat_ms The interval in milliseconds, or 0 to stop repeating. It replaces an interval of
 *     `gyre_timer_start`.
 * @thread The loop's thread.
 */
UV_EXTERN void uv_timer_set_repeat(uv_timer_t* timer, uint64_t repeat_ms);

/**
 * Returns the repeat interval of a timer.
 *
 * @param timer An initialized timer.
 * @return The interval in milliseconds, or 0 if the timer does not repeat or has a nanosecond
 *     interval of `gyre_timer_start`.
 * @thread The loop's thread.
 */
UV_EXTERN uint64_t uv_timer_get_repeat(const uv_timer_t* timer);

/**
 * Returns the time until a timer's deadline. For a stopped timer it uses the deadline of the last
 * start.
 *
 * @param timer An initialized timer.
 * @return The milliseconds from `uv_now` to the deadline, or 0 if the deadline has passed or the
 *     timer has never been started.
 * @thread The loop's thread.
 */
UV_EXTERN uint64_t uv_timer_get_due_in(const uv_timer_t* timer);

#endif
