/* Async handles: waking a loop from another thread or from a signal handler. */
#ifndef GY_UV_ASYNC_H
#define GY_UV_ASYNC_H

#include "handle.h"

/**
 * Handles one or more calls of `uv_async_send`. It runs in the poll phase, after the callbacks for
 * I/O events.
 *
 * @param async The handle that was signalled.
 */
typedef void (*uv_async_cb)(uv_async_t* async);

/** An async handle. It is active from its initialization until it is closed. */
struct uv_async_s {
  GY_HANDLE_FIELDS
  /* Private. */
  uint32_t pending;
  uv_async_cb async_cb;
  gy_message_t message;
};

/**
 * Initializes and starts an async handle. It keeps `loop` alive until it is closed or unreferenced.
 *
 * @param loop The loop to wake.
 * @param async The handle to initialize. It must remain valid until its close callback.
 * @param callback The function to call after a send, or NULL to only wake the loop.
 * @return Always 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_async_init(uv_loop_t* loop, uv_async_t* async, uv_async_cb callback);

/**
 * Wakes the handle's loop, and makes it call the handle's callback. Memory writes that precede this
 * call are visible to that callback.
 *
 * Sends coalesce: all those that are made before the callback starts result in one call. A send
 * that is made after it has started results in another. `uv_close` discards a pending send, and
 * later sends have no effect; the caller must ensure that none is made after the handle is freed.
 *
 * @param async An initialized handle.
 * @return Always 0.
 * @thread Any thread. The function is async-signal-safe.
 */
UV_EXTERN int uv_async_send(uv_async_t* async);

#endif
