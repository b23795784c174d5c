/* Cryptographically secure random bytes. */
#ifndef GY_UV_RANDOM_H
#define GY_UV_RANDOM_H

#include "request.h"

/**
 * Reports the result of `uv_random`. It may free or reuse the request and the buffer.
 *
 * @param request The completed request.
 * @param status 0 if all of `buffer` was filled, or else a negative error code, in which case its
 *     contents must not be used.
 * @param buffer The buffer that was passed to `uv_random`.
 * @param size The size that was passed to `uv_random`.
 * @retval UV_ECANCELED `uv_cancel` cancelled the request, or it was unfinished at a `fork` and this
 *     is the child.
 * @retval UV_EIO The system's generator failed. An error of opening or reading `/dev/urandom` is
 *     passed as it is.
 */
typedef void (*uv_random_cb)(uv_random_t* request, int status, void* buffer, size_t size);

/** An asynchronous request for random bytes. */
struct uv_random_s {
  GY_REQUEST_FIELDS
  /* Read-only. */
  uv_loop_t* loop; /* The loop that calls the callback. */
  /* Private. */
  uv_random_cb callback;
  void* buffer;
  size_t size;
  int result;
  void* reserved[5];
};

/**
 * Fills `buffer` from the operating system's cryptographically secure generator. It never returns a
 * partial result, and waits if the generator is not seeded yet.
 *
 * With a `callback` the work runs on the default thread pool, and `uv_cancel` can cancel it until
 * it starts. Without one the call is synchronous.
 *
 * @param loop The loop that calls `callback`. It may be NULL for a synchronous call.
 * @param request The request, which needs no initialization and must remain valid until `callback`
 *     is called. It may be NULL for a synchronous call.
 * @param buffer Receives the bytes. It must remain valid until `callback` is called, and may be
 *     NULL if `size` is 0.
 * @param size The number of bytes, less than 2 GiB.
 * @param flags Must be 0.
 * @param callback The completion callback, or NULL for a synchronous call.
 * @return 0 if the buffer was filled or the request was queued, or a negative error code, in which
 *     case `callback` is not called.
 * @retval UV_E2BIG `size` is 2 GiB or more.
 * @retval UV_EINVAL `flags` is not 0, or an argument that is required is NULL.
 * @retval UV_EAGAIN, UV_ENOMEM The pool had no workers yet, and none could be created.
 * @retval UV_EIO The system's generator failed in a synchronous call.
 * @thread The loop's thread, or any thread for a synchronous call.
 */
UV_EXTERN int uv_random(uv_loop_t* loop, uv_random_t* request, void* buffer, size_t size,
                        unsigned int flags, uv_random_cb callback);

#endif
