// The macros through which a loop invokes every callback of the program. Loop thread only.
//
// A callback may close the loop, and free it and every handle. These macros then jump to the end of
// the innermost uv_run, so the code after a callback can rely on an open loop. In exchange, no
// function may hold memory across a callback that only it would free.
#ifndef GY_CORE_CALLBACK_H
#define GY_CORE_CALLBACK_H

#include "core/observe.h"
#include "core/registry.h"
#include "os/jump.h"

// Jumps to `run_exit` if `core` has been closed since gy_close_epoch equalled `epoch`.
void gy_exit_run_if_closed(const gy_core_t* core, size_t epoch, gy_run_exit_t* run_exit);

// Moves the queued tasks of `kind` to the end of `batch`, and runs that. A task that a callback
// queues waits for the next call. One in `batch` can still be cancelled.
void gy_run_task_batch(gy_core_t* core, int kind, gy_link_t* batch);

// Runs the immediates that were queued before this call.
static inline void gy_run_immediates(gy_core_t* core) {
  gy_run_task_batch(core, TASK_IMMEDIATE, &core->immediate_batch);
}

// Runs ticks, microtasks and the drain hook until none is left.
void gy_drain_tasks(gy_core_t* core);

static inline void gy_drain_if_needed(gy_core_t* core) {
  if (UNLIKELY(core->tasks.needs_drain))
    gy_drain_tasks(core);
}

// Evaluates `expression`, which runs the program's code. `run_exit` is restored because the program
// may have left a nested uv_run by a longjmp of its own.
#define EXIT_RUN_IF_CLOSED_BY(core, expression)                   \
  do {                                                            \
    gy_run_exit_t* run_exit_ = (core)->run_exit;                  \
    size_t epoch_ = ATOMIC_LOAD_RELAXED(&gy_close_epoch);         \
    expression;                                                   \
    if (UNLIKELY(ATOMIC_LOAD_RELAXED(&gy_close_epoch) != epoch_)) \
      gy_exit_run_if_closed(core, epoch_, run_exit_);             \
    (core)->run_exit = run_exit_;                                 \
  } while (0)

// Like EXIT_RUN_IF_CLOSED_BY, and reports a call of `function` to observers.
#define INVOKE_OBSERVED(core, function, expression)           \
  do {                                                        \
    gy_call_t call_;                                          \
    gy_call_begin(core, &call_, (uintptr_t)(function), NULL); \
    EXIT_RUN_IF_CLOSED_BY(core, expression);                  \
    gy_call_end(core, &call_);                                \
  } while (0)

// The extra expansion is for MSVC's traditional preprocessor.
#define FIRST_ARGUMENT(...) EXPAND_ARGUMENT(SELECT_FIRST(__VA_ARGS__, 0))
#define SELECT_FIRST(first, ...) first
#define EXPAND_ARGUMENT(argument) argument

// Calls `callback`, which is not NULL, and then the ticks and microtasks that it has queued. Those
// may do whatever the callback may, such as close any handle. The callback's first argument is its
// handle, request or task, and is evaluated twice.
#define INVOKE_CALLBACK(loop, callback, ...)                                          \
  do {                                                                                \
    gy_core_t* core_ = (loop)->core;                                                  \
    gy_call_t call_;                                                                  \
    gy_call_begin(core_, &call_, (uintptr_t)(callback), FIRST_ARGUMENT(__VA_ARGS__)); \
    EXIT_RUN_IF_CLOSED_BY(core_, (callback)(__VA_ARGS__));                            \
    gy_drain_if_needed(core_);                                                        \
    gy_call_end(core_, &call_);                                                       \
  } while (0)

// Calls an `alloc_cb`, which is not observed and is not followed by tasks.
static inline uv_buf_t gy_call_allocator(uv_handle_t* handle, uv_alloc_cb allocate, size_t size) {
  gy_core_t* core = handle->loop->core;
  uv_buf_t buf = {0};
  EXIT_RUN_IF_CLOSED_BY(core, allocate(handle, size, &buf));
  return buf;
}

#endif
