/* High-resolution timers: nanosecond deadlines and drift-free intervals for a `uv_timer_t`.
 *
 * Initialize, stop, unreference and close the timer with the usual functions. These timers never
 * fire early, and fire in order of deadline, then of start. On a simulated loop, the virtual
 * clock of `gyre_loop_get_time_ns` replaces `uv_hrtime` throughout.
 */
#ifndef GYRE_TIMER_H
#define GYRE_TIMER_H

#include "../uv/timer.h"

/**
 * Starts or restarts `timer` with an absolute deadline.
 *
 * A repeating timer fires at `deadline_ns` plus each multiple of `interval_ns`, so delays do not
 * accumulate. Deadlines that a busy loop has missed are skipped. `uv_timer_get_repeat` and
 * `uv_timer_again` treat such a timer as not repeating, and `uv_timer_set_repeat` replaces its
 * interval.
 *
 * @param timer An initialized timer.
 * @param callback The function to call each time the timer fires.
 * @param deadline_ns The value of `uv_hrtime` at which the timer first fires. If it is in the past,
 *     the timer fires in the next timers phase.
 * @param interval_ns The period in nanoseconds, or 0 to fire once.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `callback` is NULL, or `timer` is closing.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_timer_start_at(uv_timer_t* timer, uv_timer_cb callback, uint64_t deadline_ns,
                                  uint64_t interval_ns);

/**
 * Starts or restarts `timer` as `gyre_timer_start_at` does, with a deadline of
 * `uv_hrtime() + timeout_ns`. Unlike `uv_timer_start`, it reads the clock instead of using the
 * loop's cached time.
 *
 * @param timer An initialized timer.
 * @param callback The function to call each time the timer fires.
 * @param timeout_ns The nanoseconds from this call to the first deadline. The sum saturates.
 * @param interval_ns The period in nanoseconds, or 0 to fire once.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `callback` is NULL, or `timer` is closing.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_timer_start(uv_timer_t* timer, uv_timer_cb callback, uint64_t timeout_ns,
                               uint64_t interval_ns);

/**
 * Returns the next deadline of `timer`. Inside the callback of a repeating timer, this is already
 * the deadline of the following call.
 *
 * @param timer An initialized timer, started by any function, `uv_timer_start` included.
 * @return The deadline in nanoseconds on the clock of `uv_hrtime`, or `UINT64_MAX` if the timer is
 *     stopped.
 * @thread The loop's thread.
 */
UV_EXTERN uint64_t gyre_timer_deadline(const uv_timer_t* timer);

#endif
