/* Handles: the members and functions that all handle types share.
 *
 * A handle is a long-lived object of a loop, such as a timer or a socket. The caller allocates it,
 * and must not move or free it from its initialization until its close callback. A pointer to any
 * handle type can be cast to `uv_handle_t*`.
 */
#ifndef GY_UV_HANDLE_H
#define GY_UV_HANDLE_H

#include "types.h"

/**
 * Expands `X(constant, name)` for every handle type, whose enumerator is `UV_constant` and whose
 * struct is `uv_name_t`.
 */
#define UV_HANDLE_TYPE_MAP(X) \
  X(ASYNC, async)             \
  X(CHECK, check)             \
  X(FS_EVENT, fs_event)       \
  X(FS_POLL, fs_poll)         \
  X(HANDLE, handle)           \
  X(IDLE, idle)               \
  X(NAMED_PIPE, pipe)         \
  X(POLL, poll)               \
  X(PREPARE, prepare)         \
  X(PROCESS, process)         \
  X(STREAM, stream)           \
  X(TCP, tcp)                 \
  X(TIMER, timer)             \
  X(TTY, tty)                 \
  X(UDP, udp)                 \
  X(SIGNAL, signal)

#define GY_ENUMERATE(constant, name) UV_##constant,

/**
 * The type of a handle. `UV_HANDLE` and `UV_STREAM` are abstract base types, which no handle has.
 * `UV_FILE` and `UV_UNKNOWN_HANDLE` are results of `uv_guess_handle` that have no struct.
 */
typedef enum {
  UV_UNKNOWN_HANDLE,
  UV_HANDLE_TYPE_MAP(GY_ENUMERATE) UV_FILE,
  UV_HANDLE_TYPE_MAX
} uv_handle_type;

/**
 * Reports that a handle is closed. The library does not access the handle again, so this function
 * may free it or initialize it again.
 *
 * @param handle The handle that was passed to `uv_close`.
 */
typedef void (*uv_close_cb)(uv_handle_t* handle);

#define GY_HANDLE_FIELDS                                                                   \
  void* data;          /* User data. The library never modifies it, not even in init. */   \
  uv_loop_t* loop;     /* Read-only: the loop that owns the handle. */                     \
  uv_handle_type type; /* Read-only: the handle's type. */                                 \
  /* Private. */                                                                           \
  unsigned int                                                                             \
      pending_operation_count; /* The close callback is delayed while this is non-zero. */ \
  uv_close_cb close_cb;                                                                    \
  const struct gy_handle_ops_s* ops;                                                       \
  gy_link_t loop_link; /* In the loop's list of handles. */                                \
  gy_handle_node_t node;                                                                   \
  gy_handle_extra_t extra;                                                                 \
  unsigned int flags;

/** The base type of all handles. Every handle struct starts with these members. */
struct uv_handle_s {
  GY_HANDLE_FIELDS
};

/**
 * Stops a handle and closes it. Every initialized handle must be closed before its memory is freed.
 *
 * The handle's descriptor is closed before the call returns, except for the descriptor of a
 * `uv_poll_t` and for a descriptor 0, 1 or 2 that the caller passed in. In the close phase its
 * unfinished requests complete with `UV_ECANCELED`, and then `callback` runs. Until then the handle
 * keeps its loop alive, even if it is unreferenced.
 *
 * @param handle The handle to close. If it is already closing or closed, the call has no effect and
 *     `callback` is never called.
 * @param callback The function to call when the handle may be freed, or NULL.
 * @thread The loop's thread.
 */
UV_EXTERN void uv_close(uv_handle_t* handle, uv_close_cb callback);

/**
 * Tests whether a handle is active. A timer or a watcher is active from its start until its stop,
 * an async handle until it is closed, and a process handle until the child's exit. A stream is
 * active while it is reading or listening, and a UDP handle while it is receiving or has unfinished
 * sends. A closing handle is not active.
 *
 * @param handle An initialized handle.
 * @return 1 if the handle is active, or else 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_is_active(const uv_handle_t* handle);

/**
 * Tests whether `uv_close` has been called on a handle.
 *
 * @param handle An initialized handle.
 * @return 1 if the handle is closing or closed, or else 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_is_closing(const uv_handle_t* handle);

/**
 * References a handle, so that it keeps its loop alive while it is active. A new handle is
 * referenced. The reference is a flag, not a count, so a second call has no effect.
 *
 * @param handle An initialized handle.
 * @thread The loop's thread.
 */
UV_EXTERN void uv_ref(uv_handle_t* handle);

/**
 * Unreferences a handle, so that it no longer keeps its loop alive. Its callbacks still run while
 * the loop runs, and its requests still keep the loop alive. A second call has no effect.
 *
 * @param handle An initialized handle.
 * @thread The loop's thread.
 */
UV_EXTERN void uv_unref(uv_handle_t* handle);

/**
 * Tests whether a handle is referenced.
 *
 * @param handle An initialized handle.
 * @return 1 if the handle is referenced, or else 0.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_has_ref(const uv_handle_t* handle);

/**
 * Gets the descriptor of a TCP, pipe, TTY, UDP or poll handle. Ownership does not change: the
 * caller must not close a descriptor that the handle owns.
 *
 * @param handle An initialized handle.
 * @param fd Receives the file descriptor, or on Windows the `HANDLE` or `SOCKET`.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL The handle's type has no descriptor, or `fd` is NULL.
 * @retval UV_EBADF The handle has no descriptor yet, or is closing.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_fileno(const uv_handle_t* handle, uv_os_fd_t* fd);

/**
 * Gets or sets the size of a socket's send buffer (`SO_SNDBUF`). Linux doubles the size that is
 * set, and reports the doubled value.
 *
 * @param handle A TCP or UDP handle, or on POSIX systems a pipe handle on a Unix domain socket.
 * @param size If `*size` is 0, it receives the current size in bytes. Otherwise `*size` is the size
 *     to set.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, or `*size` is negative.
 * @retval UV_ENOTSUP The handle is not a TCP, UDP or pipe handle, or is a pipe on Windows.
 * @retval UV_EBADF The handle has no socket.
 * @retval UV_ENOTSOCK The pipe handle's descriptor is not a socket.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_send_buffer_size(uv_handle_t* handle, int* size);

/**
 * Gets or sets the size of a socket's receive buffer (`SO_RCVBUF`). Linux doubles the size that is
 * set, and reports the doubled value.
 *
 * @param handle A TCP or UDP handle, or on POSIX systems a pipe handle on a Unix domain socket.
 * @param size If `*size` is 0, it receives the current size in bytes. Otherwise `*size` is the size
 *     to set.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, or `*size` is negative.
 * @retval UV_ENOTSUP The handle is not a TCP, UDP or pipe handle, or is a pipe on Windows.
 * @retval UV_EBADF The handle has no socket.
 * @retval UV_ENOTSOCK The pipe handle's descriptor is not a socket.
 * @thread The loop's thread.
 */
UV_EXTERN int uv_recv_buffer_size(uv_handle_t* handle, int* size);

/**
 * Determines which handle type suits a file descriptor, such as standard input.
 *
 * @param fd The descriptor to examine.
 * @return `UV_TTY` for a terminal; `UV_FILE` for a regular file or another character device;
 *     `UV_NAMED_PIPE` for a pipe, a FIFO or a Unix domain stream socket; `UV_TCP` or `UV_UDP` for
 *     an IP socket, on POSIX systems only; and `UV_UNKNOWN_HANDLE` for anything else, including an
 *     invalid descriptor.
 * @thread Any thread.
 */
UV_EXTERN uv_handle_type uv_guess_handle(uv_file fd);

/**
 * Returns the size of a handle type's struct, for bindings that cannot use `sizeof`.
 *
 * @param type The handle type.
 * @return The size in bytes, or `(size_t) -1` if `type` has no struct.
 * @thread Any thread.
 */
UV_EXTERN size_t uv_handle_size(uv_handle_type type);

/**
 * Returns the name of a handle type, as in `UV_HANDLE_TYPE_MAP`.
 *
 * @param type The handle type.
 * @return A static string, such as "pipe" for `UV_NAMED_PIPE` or "file" for `UV_FILE`; or NULL if
 *     `type` is `UV_UNKNOWN_HANDLE` or out of range.
 * @thread Any thread.
 */
UV_EXTERN const char* uv_handle_type_name(uv_handle_type type);

/**
 * Returns the type of a handle, for bindings that do not depend on the struct layout.
 *
 * @param handle An initialized handle.
 * @return `handle->type`.
 * @thread The loop's thread.
 */
UV_EXTERN uv_handle_type uv_handle_get_type(const uv_handle_t* handle);

/**
 * Returns the loop that owns a handle.
 *
 * @param handle An initialized handle.
 * @return `handle->loop`.
 * @thread The loop's thread.
 */
UV_EXTERN uv_loop_t* uv_handle_get_loop(const uv_handle_t* handle);

/**
 * Returns the user data of a handle.
 *
 * @param handle The handle.
 * @return `handle->data`.
 * @thread The loop's thread.
 */
UV_EXTERN void* uv_handle_get_data(const uv_handle_t* handle);

/**
 * Sets the user data of a handle. It may be set before the handle is initialized.
 *
 * @param handle The handle.
 * @param data The value for `handle->data`; may be NULL. The library never dereferences or frees
 *     it.
 * @thread The loop's thread.
 */
UV_EXTERN void uv_handle_set_data(uv_handle_t* handle, void* data);

/**
 * Prints one line for each handle of a loop, for debugging: the flags `R` (referenced) and `A`
 * (active), the type's name and the address. The library's internal handles are omitted.
 *
 * @param loop The loop, or NULL for the default loop. A closed loop prints nothing.
 * @param stream The output stream, or NULL for stderr.
 * @thread The loop's thread.
 */
UV_EXTERN void uv_print_all_handles(uv_loop_t* loop, FILE* stream);

/**
 * Prints one line for each active handle of a loop, in the format of `uv_print_all_handles`.
 *
 * @param loop The loop, or NULL for the default loop. A closed loop prints nothing.
 * @param stream The output stream, or NULL for stderr.
 * @thread The loop's thread.
 */
UV_EXTERN void uv_print_active_handles(uv_loop_t* loop, FILE* stream);

#endif
