/* Shared types: buffers, stdio flags, and the declarations of all handle and request types. */
#ifndef GY_UV_TYPES_H
#define GY_UV_TYPES_H

#include "platform.h"

typedef struct uv_loop_s uv_loop_t;

typedef struct uv_handle_s uv_handle_t;
typedef struct uv_async_s uv_async_t;
typedef struct uv_check_s uv_check_t;
typedef struct uv_fs_event_s uv_fs_event_t;
typedef struct uv_fs_poll_s uv_fs_poll_t;
typedef struct uv_idle_s uv_idle_t;
typedef struct uv_pipe_s uv_pipe_t;
typedef struct uv_poll_s uv_poll_t;
typedef struct uv_prepare_s uv_prepare_t;
typedef struct uv_process_s uv_process_t;
typedef struct uv_signal_s uv_signal_t;
typedef struct uv_stream_s uv_stream_t;
typedef struct uv_tcp_s uv_tcp_t;
typedef struct uv_timer_s uv_timer_t;
typedef struct uv_tty_s uv_tty_t;
typedef struct uv_udp_s uv_udp_t;

typedef struct uv_req_s uv_req_t;
typedef struct uv_connect_s uv_connect_t;
typedef struct uv_fs_s uv_fs_t;
typedef struct uv_getaddrinfo_s uv_getaddrinfo_t;
typedef struct uv_getnameinfo_s uv_getnameinfo_t;
typedef struct uv_random_s uv_random_t;
typedef struct uv_shutdown_s uv_shutdown_t;
typedef struct uv_udp_send_s uv_udp_send_t;
typedef struct uv_work_s uv_work_t;
typedef struct uv_write_s uv_write_t;

/**
 * Supplies the buffer for the next read of a stream or a UDP handle. The program owns the memory,
 * which must remain valid until it is passed back to the read or receive callback, whether or not
 * any data was read.
 *
 * @param handle The handle that is about to read.
 * @param suggested_size A recommended capacity in bytes. It is not the amount of data available,
 *     and the buffer may be smaller or larger.
 * @param buf Receives the buffer's address and capacity. A NULL `base` or a `len` of 0 makes the
 *     read callback receive `UV_ENOBUFS`.
 */
typedef void (*uv_alloc_cb)(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf);

/**
 * How `uv_spawn` sets up one descriptor of the child: one of the first four values, combined for
 * `UV_CREATE_PIPE` with the pipe flags. `uv_pipe` and `uv_socketpair` also take `UV_NONBLOCK_PIPE`,
 * which in `uv_spawn` applies to the child's end and has an effect only on Windows.
 */
typedef enum {
  UV_IGNORE = 0,         /* Passes nothing. Descriptors 0 to 2 are opened on the null device. */
  UV_CREATE_PIPE = 1,    /* Connects the child to the unopened `uv_pipe_t` in `data.stream`. */
  UV_INHERIT_FD = 2,     /* Passes a duplicate of `data.fd`. */
  UV_INHERIT_STREAM = 4, /* Passes a duplicate of the descriptor of `data.stream`. */
  UV_READABLE_PIPE = 16, /* The child can read from the pipe, and the parent can write. */
  UV_WRITABLE_PIPE = 32, /* The child can write to the pipe, and the parent can read. */
  UV_NONBLOCK_PIPE = 64, /* Non-blocking, or overlapped on Windows. */
  UV_OVERLAPPED_PIPE = UV_NONBLOCK_PIPE /* An alias. */
} uv_stdio_flags;

/**
 * Constructs a `uv_buf_t`. Use it instead of a positional initializer, because the order of the
 * members differs between platforms. No memory is copied or allocated.
 *
 * @param base The address of the first byte; may be NULL if `len` is 0.
 * @param len The length in bytes.
 * @return A buffer descriptor with those members.
 * @thread Any thread.
 */
UV_EXTERN uv_buf_t uv_buf_init(char* base, unsigned int len);

#endif
