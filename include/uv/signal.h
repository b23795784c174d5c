/* Signal handles: signals delivered as loop callbacks.
 *
 * Any number of handles, on any number of loops, may watch the same signal, and each receives it.
 */
#ifndef GY_UV_SIGNAL_H
#define GY_UV_SIGNAL_H

#include "handle.h"

/**
 * Reports one delivery of a signal. It runs in the poll phase, after the callbacks for I/O events.
 * It is not a signal handler, so it may call any function.
 *
 * @param handle The handle that watches the signal.
 * @param signum The signal number.
 */
typedef void (*uv_signal_cb)(uv_signal_t* handle, int signum);

/** A signal handle. */
struct uv_signal_s {
  GY_HANDLE_FIELDS
  uv_signal_cb signal_cb; /* Private. */
  int signum;             /* Read-only: the watched signal, or 0 while stopped. */
  /* Private. */
  uint32_t delivered_count;
  gy_link_t subscription_link;
  void* reserved[3];
};

/**
 * Initializes a stopped signal handle.
 *
 * @param loop The loop that calls the handle's callback.
 * @param handle The handle to initialize. It must remain valid until its close callback.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_signal_init(uv_loop_t* loop, uv_signal_t* handle);

/**
 * Installs the library's handler for `signum`, and calls `callback` once each time that handler
 * runs from now on. Different signals that are pending together are reported in the order of their
 * first arrival.
 *
 * On an active handle the call replaces the signal and the callback. On failure the handle is
 * unchanged.
 *
 * On Windows only the console raises signals: `SIGINT` for Ctrl-C, `SIGBREAK` for Ctrl-Break,
 * `SIGHUP` when it is closed and `SIGWINCH` when it is resized. Other valid signals can be watched,
 * but are never delivered.
 *
 * @param handle An initialized handle.
 * @param callback The function to call for each signal, or NULL to catch the signal and discard it.
 * @param signum The signal number.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `signum` is not a valid signal or cannot be caught, or `handle` is closing.
 * @retval UV_ENOMEM Memory allocation failed.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_signal_start(uv_signal_t* handle, uv_signal_cb callback, int signum);

/**
 * Starts a handle as `uv_signal_start` does, for one delivery. The handle stops when the callback
 * returns, unless the callback has started it again.
 *
 * If all handles that watch `signum` are one-shot, and the signal had its default action before
 * them, the default action is restored as soon as the signal arrives. A second Ctrl-C therefore
 * terminates a program whose loop is blocked.
 *
 * @param handle An initialized handle.
 * @param callback The function to call once, or NULL.
 * @param signum The signal number.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `signum` is not a valid signal or cannot be caught, or `handle` is closing.
 * @retval UV_ENOMEM Memory allocation failed.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_signal_start_oneshot(uv_signal_t* handle, uv_signal_cb callback, int signum);

/**
 * Stops a signal handle, and discards the signals that it has not reported yet. Stopping a stopped
 * handle has no effect.
 *
 * When the process's last handle for a signal stops, the action from before the first one is
 * restored, unless the program has installed another action since.
 *
 * @param handle An initialized handle.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_signal_stop(uv_signal_t* handle);

#endif
