/* Deterministic simulation: a loop with a virtual clock, whose order of events follows from a seed.
 *
 * Other threads, other processes, the file system and `uv_hrtime` stay real.
 */
#ifndef GYRE_SIMULATION_H
#define GYRE_SIMULATION_H

#include "../uv/loop.h"

/** The time at which every virtual clock starts, in nanoseconds. `uv_now` then returns 1,000. */
#define GYRE_SIMULATION_START_NS UINT64_C(1000000000)

/**
 * Makes `loop` a simulated loop until it is closed. Call it directly after `uv_loop_init`.
 *
 * The loop's clock is set to `GYRE_SIMULATION_START_NS`, and jumps to the next timer whenever
 * nothing is ready. Jobs and file requests run on the loop's thread, after virtual delays. Ready
 * sockets and pipes are served in a pseudorandom order, and their reads are split. A TCP connection
 * to a listener of the same loop transfers its data in memory.
 *
 * @param loop The loop to simulate.
 * @param seed Any value. It determines every delay, order and split.
 * @return 0 on success, or a negative error code. After an error the loop is unchanged.
 * @retval UV_EINVAL `loop` is NULL or closed.
 * @retval UV_EALREADY `loop` is already simulated.
 * @retval UV_EBUSY `loop` is running, or has an active timer or request.
 * @retval UV_ENOTSUP `uv_backend_fd` has returned a descriptor for `loop`.
 * @retval UV_ENOMEM Out of memory.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_loop_enable_simulation(uv_loop_t* loop, uint64_t seed);

/**
 * Reads the clock that the timers of `loop` use: the virtual clock if the loop is simulated, and
 * otherwise `uv_hrtime`. Code that calls this instead of `uv_hrtime` works on both kinds of loop.
 *
 * @param loop The loop.
 * @return The time in nanoseconds, or 0 if `loop` is NULL or closed.
 * @thread The loop's thread.
 */
UV_EXTERN uint64_t gyre_loop_get_time_ns(const uv_loop_t* loop);

/**
 * Advances the virtual clock of `loop`, and `uv_now` with it, as if the thread had been blocked for
 * `duration_ns`. It runs no callback: the timers and jobs that become due run in `uv_run`.
 *
 * @param loop A simulated loop.
 * @param duration_ns The nanoseconds to add to the clock.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `loop` is NULL, closed or not simulated.
 * @retval UV_ERANGE The clock would exceed `INT64_MAX` nanoseconds, which is about 292 years.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_loop_advance_time(uv_loop_t* loop, uint64_t duration_ns);

#endif
