/* Loop diagnostics: what keeps a loop alive, which callbacks block it, and where its time is spent.
 *
 * While any watchdog, trace or statistics collection is active, every loop of the process reads the
 * clock twice for each callback.
 */
#ifndef GYRE_OBSERVE_H
#define GYRE_OBSERVE_H

#include "../uv/loop.h"
#include "../uv/request.h"

/** The phases of a loop iteration, as stall reports, traces and statistics identify them. */
typedef enum {
  GYRE_PHASE_OUTSIDE, /* The thread is not in `uv_run`. */
  GYRE_PHASE_TIMERS,  /* Timer callbacks. */
  GYRE_PHASE_PENDING, /* Deferred callbacks, and the tasks that were queued before `uv_run`. */
  GYRE_PHASE_IDLE,    /* Idle callbacks. */
  GYRE_PHASE_PREPARE, /* Prepare callbacks. */
  GYRE_PHASE_WAIT,    /* First half of the poll phase: polling the kernel, spinning, sleeping. */
  GYRE_PHASE_POLL,    /* Second half: callbacks for I/O, async handles and completed jobs. */
  GYRE_PHASE_CHECK,   /* Immediates and check callbacks. */
  GYRE_PHASE_CLOSE,   /* Close callbacks, and those of the requests that closing cancelled. */
  GYRE_PHASE_COUNT    /* The number of phases. */
} gyre_phase_t;

/**
 * Returns the lowercase name of a phase.
 *
 * @param phase The phase.
 * @return A static string, such as "timers", or NULL if `phase` is not a valid phase.
 * @thread Any thread.
 */
UV_EXTERN const char* gyre_phase_name(gyre_phase_t phase);

/**
 * Prints one line for each handle, request and task that keeps `loop` alive, with its address, its
 * state and the name of its callback, and then flushes `stream`. The format is for debugging, and
 * may change in any release.
 *
 * @param loop The loop to describe.
 * @param stream The output stream, or NULL for stderr.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `loop` is NULL or closed.
 * @retval UV_EIO Writing to `stream` or flushing it failed.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_loop_explain(uv_loop_t* loop, FILE* stream);

/**
 * A watchdog's report of a callback that has exceeded the time limit. `stack` is also empty if the
 * callback returned before the stack was captured.
 */
typedef struct {
  uv_loop_t* loop;      /* The blocked loop. */
  gyre_phase_t phase;   /* The phase in which the callback was called. */
  const char* function; /* The callback's symbol name, or else its module and offset. */
  uint64_t blocked_ns;  /* How long the loop had been blocked when the stall was detected. */
  const char* label;    /* That of the innermost span, or else of the handle or request, or NULL. */
  const char* stack;    /* The blocked thread's functions, innermost first, one in each line. */
  int stack_error;      /* 0, or why `stack` is empty: `UV_ENOSYS` except on Linux x86-64. */
} gyre_stall_t;

/**
 * Receives a stall report. The loop is usually still blocked, so this function must not use the
 * loop or its handles.
 *
 * @param stall The report. It and its strings are valid until this function returns.
 * @param argument The value that was passed to `gyre_watchdog_start`.
 * @thread The watchdog's thread, which blocks every signal except fault signals such as `SIGSEGV`.
 */
typedef void (*gyre_watchdog_cb)(const gyre_stall_t* stall, void* argument);

/**
 * Starts a thread that reports each callback of `loop` that runs for longer than `limit_ms`. The
 * ticks and microtasks that follow a callback count as part of it, and each stall is reported once.
 *
 * A loop has at most one watchdog. On success the new one replaces the previous one; on failure the
 * previous one keeps running. A watchdog does not keep its loop alive.
 *
 * @param loop The loop to monitor.
 * @param limit_ms The time limit in milliseconds; at least 1.
 * @param callback Receives each report. If NULL, each report is printed to stderr as one line,
 *     followed by the stack, and by a line with the stall's duration once it has ended.
 * @param argument Passed to `callback`; may be NULL. It must remain valid until the watchdog stops.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `loop` is NULL or closed, or `limit_ms` is 0.
 * @retval UV_ENOMEM Memory allocation failed.
 * @retval UV_EAGAIN The thread could not be created.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_watchdog_start(uv_loop_t* loop, uint64_t limit_ms, gyre_watchdog_cb callback,
                                  void* argument);

/**
 * Makes the watchdog of `loop` report each stall a second time, when the callback has returned. In
 * that report `blocked_ns` is the whole duration of the stall, and `stack` is empty.
 *
 * @param loop The monitored loop.
 * @param callback Receives the report and the watchdog's `argument`. NULL disables these reports.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `loop` is NULL, is closed or has no watchdog.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_watchdog_set_end_callback(uv_loop_t* loop, gyre_watchdog_cb callback);

/**
 * Stops the watchdog of `loop`, and blocks until its thread has delivered any pending report and
 * exited. `uv_loop_close` also stops it.
 *
 * @param loop The loop. Nothing happens if it is NULL, is closed or has no watchdog.
 * @thread The loop's thread.
 */
UV_EXTERN void gyre_watchdog_stop(uv_loop_t* loop);

/**
 * Starts recording the phases and callbacks of all loops, and the jobs of all pools, to a file in
 * Chrome trace JSON format. A process has at most one trace.
 *
 * A background thread appends to the file ten times a second, and leaves it valid JSON each time.
 * If events are produced faster than they can be written, they are dropped and counted, and no loop
 * waits. The child of a `fork` is not traced.
 *
 * @param path The file to create or truncate. The string is not used after the call.
 * @param max_bytes The approximate size at which the file stops growing, or 0 for 256 MiB.
 * @return 0 on success, or a negative error code, including any error of opening `path`.
 * @retval UV_EALREADY A trace is already being recorded.
 * @retval UV_ENOMEM Memory allocation failed.
 * @retval UV_EAGAIN The writer thread could not be created.
 * @thread Any thread.
 */
UV_EXTERN int gyre_trace_start(const char* path, uint64_t max_bytes);

/**
 * Writes the remaining events, joins the writer thread and closes the trace file. The trace ends
 * even if an error is returned. `uv_library_shutdown` also does this, and so does `exit` except on
 * Windows.
 *
 * @return 0 on success or if no trace is being recorded, or else the trace's first write error.
 * @retval UV_EFBIG The file reached its size limit, so later events are missing.
 * @retval UV_EBADF The program closed the trace's file descriptor.
 * @thread Any thread.
 */
UV_EXTERN int gyre_trace_stop(void);

/** The length in bytes at which a label is truncated. No UTF-8 sequence is split. */
#define GYRE_MAX_LABEL_LENGTH 255

/**
 * Sets the name by which reports, statistics and traces identify `handle` and its callbacks. The
 * label lasts until the handle's close callback has returned.
 *
 * @param handle An initialized handle.
 * @param label Any string, which is copied. NULL or an empty string removes the label.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `handle` is NULL or has finished closing.
 * @retval UV_ENOMEM Memory allocation failed. The previous label remains.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_handle_set_label(uv_handle_t* handle, const char* label);

/**
 * Sets the name by which reports, statistics and traces identify `request`, its job and its
 * callback. Call this after the function that starts the request has succeeded. The label lasts
 * until the callback has returned, and does not apply to a later use of `request`.
 *
 * @param request A request that has been started. If it has a handle, that is not freed yet.
 * @param label Any string, which is copied. NULL or an empty string removes the label.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `request` is NULL, ran synchronously or was rejected, or its callback has
 * begun.
 * @retval UV_ENOMEM Memory allocation failed. The previous label remains.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_request_set_label(uv_req_t* request, const char* label);

/**
 * Begins a named interval on the loop's thread, which traces and statistics record, and which the
 * watchdog names if the loop is blocked during it. Spans nest. One that a callback leaves open ends
 * with that callback. While the process has no trace, watchdog or statistics, this does nothing.
 *
 * @param loop The loop.
 * @param label Any string, which is copied.
 * @return 0 on success, or a negative error code. After an error no span has begun.
 * @retval UV_EINVAL `loop` is NULL or closed, or `label` is NULL.
 * @retval UV_ENOMEM Memory allocation failed.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_trace_begin_span(uv_loop_t* loop, const char* label);

/**
 * Ends the innermost span. Inside a callback, only a span that the same callback began can end.
 *
 * @param loop The loop. Nothing happens if it is NULL, is closed or has no such span.
 * @thread The loop's thread.
 */
UV_EXTERN void gyre_trace_end_span(uv_loop_t* loop);

/**
 * A loop's statistics since `gyre_trace_measure` enabled them.
 *
 * The lag of an iteration is the time that the loop spent running callbacks and its own code
 * between two polls of the kernel, during which it could not detect new events. The two percentiles
 * come from a histogram, and overestimate by up to 12.5%.
 */
typedef struct {
  uint64_t phase_ns[GYRE_PHASE_COUNT]; /* Total time in each phase, indexed by `gyre_phase_t`. */
  uint64_t callbacks;                  /* Number of callbacks called. */
  uint64_t turns;                      /* Number of iterations that reached the poll phase. */
  uint64_t median_lag_ns;              /* 50th percentile of the iterations' lag. */
  uint64_t p99_lag_ns;                 /* 99th percentile of the iterations' lag. */
  uint64_t longest_lag_ns;             /* Maximum lag. */
  uint64_t reserved[4];
} gyre_loop_figures_t;

/**
 * Enables or disables the collection of statistics for `loop`. Either way the statistics collected
 * so far are discarded. No trace file is needed.
 *
 * @param loop The loop to measure.
 * @param enable Non-zero to start collecting from zero, or 0 to stop.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `loop` is NULL or closed.
 * @retval UV_ENOMEM Memory allocation failed. A collection in progress continues.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_trace_measure(uv_loop_t* loop, int enable);

/**
 * Copies the statistics of `loop`, including the elapsed part of the current phase. Collection
 * continues.
 *
 * @param loop The measured loop.
 * @param stats Receives the statistics.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL, `loop` is closed, or `gyre_trace_measure` has not enabled
 *     collection.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_trace_figures(uv_loop_t* loop, gyre_loop_figures_t* stats);

#endif
