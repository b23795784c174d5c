// A handle's life cycle: initialization, activation, deferred callbacks and closing. Loop thread
// only.
#ifndef GY_CORE_HANDLE_H
#define GY_CORE_HANDLE_H

#include "core/embed.h"
#include "core/state.h"

// Bits of `handle->flags`. Programs read, set and even copy this word between handles, so the
// three marked values are part of the ABI, and per-descriptor state does not belong here.
enum {
  HANDLE_CLOSING = 1 << 0,  // From uv_close onwards.
  HANDLE_ACTIVE = 1 << 2,
  HANDLE_REFERENCED = 1 << 3,
  HANDLE_READING = 1 << 12,
  HANDLE_BOUND = 1 << 13,
  HANDLE_READABLE = 1 << 14,  // Fixed.
  HANDLE_WRITABLE = 1 << 15,  // Fixed.
  HANDLE_BLOCKING_WRITES = 1 << 19,
  HANDLE_TTY_NOT_REOPENED = 1 << 20,  // Fixed. The terminal's open file description is shared.
  HANDLE_FIRST_TYPE_FLAG = 1 << 21,   // This bit and those above it belong to the handle's type.
};

// The operations of one handle type. Any member may be NULL.
typedef struct gy_handle_ops_s {
  // Called inside uv_close: stops the handle and releases its kernel objects. Runs no callback.
  void (*close)(uv_handle_t* handle);
  // Called in the close phase until it returns false: ends one remaining request, and does not
  // access the handle after that request's callback.
  bool (*finish_close)(uv_handle_t* handle);
  // Called in the pending phase after gy_handle_defer, unless the handle is closing by then.
  void (*run_deferred)(uv_handle_t* handle);
  // Returns the watcher that holds the handle's descriptor, for uv_fileno.
  gy_io_t* (*get_io)(uv_handle_t* handle);
  // Gives the handle a socket that it then owns, for uv_accept. On an error it owns nothing.
  int (*adopt)(uv_handle_t* handle, uv_os_sock_t socket);
  // Called by uv_listen before it listens. An error fails uv_listen.
  int (*prepare_listen)(uv_handle_t* handle);
  // Called by uv_loop_fork, in the child.
  int (*after_fork)(uv_handle_t* handle);
} gy_handle_ops_t;

#define AS_HANDLE(handle) ((uv_handle_t*)(handle))

void gy_handle_init(uv_loop_t* loop, uv_handle_t* handle, uv_handle_type type,
                    const gy_handle_ops_t* ops);

// Undoes gy_handle_init, for an init function that then fails.
void gy_handle_undo_init(uv_handle_t* handle);

// Makes a new handle internal: it is unreferenced, uv_walk skips it, and uv_loop_close ignores it.
// Its owner closes it with gy_handle_close_internal, or with uv_close while the loop still runs.
void gy_handle_mark_internal(uv_handle_t* handle);

// Closes an internal handle that has no requests, synchronously and with no callback.
void gy_handle_close_internal(uv_handle_t* handle);

// Schedules one call of `ops->run_deferred` in the pending phase. Use it to report a result that is
// known already, since no callback may run inside the call that started its operation.
void gy_handle_defer(uv_handle_t* handle);

// Count an operation during which the kernel or another thread uses the handle's memory. The close
// callback is delayed until every such operation has ended.
void gy_handle_begin_operation(uv_handle_t* handle);
void gy_handle_end_operation(uv_handle_t* handle);

// The pending phase and the close phase of a loop iteration.
void gy_run_deferred(gy_core_t* core);
void gy_run_closing(gy_core_t* core);

static inline bool gy_handle_is_closing(const uv_handle_t* handle) {
  return (handle->flags & HANDLE_CLOSING) != 0;
}

static inline void gy_handle_activate(uv_handle_t* handle) {
  if (handle->flags & HANDLE_ACTIVE)
    return;
  handle->flags |= HANDLE_ACTIVE;
  if (handle->flags & HANDLE_REFERENCED)
    handle->loop->active_handles++;
  gy_loop_notify_embedder(handle->loop->core);
}

static inline void gy_handle_deactivate(uv_handle_t* handle) {
  if (!(handle->flags & HANDLE_ACTIVE))
    return;
  handle->flags &= ~(unsigned)HANDLE_ACTIVE;
  if (handle->flags & HANDLE_REFERENCED)
    handle->loop->active_handles--;
}

#endif
