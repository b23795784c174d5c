// Formats and prints the watchdog's reports. Any thread.
#ifndef GY_DIAGNOSTICS_STALL_REPORT_H
#define GY_DIAGNOSTICS_STALL_REPORT_H

#include "core/label.h"
#include "os/observe.h"

typedef struct {
  uintptr_t function;  // 0 if the snapshot is empty.
  gy_text_t* label;    // A reference, or NULL.
  gyre_phase_t phase;
  uint64_t thread_id;
  uint64_t start_time;  // When the outermost callback started.
  uint64_t blocked_ns;
} gy_callback_snapshot_t;

enum { MAX_FRAME_COUNT = 48 };

typedef struct {
  int frame_count;  // The result of gy_os_capture_stack.
  uintptr_t functions[MAX_FRAME_COUNT];
} gy_native_stack_t;

// Resolves the names in `snapshot` and `stack`, and calls `callback` with them.
void gy_report_stall(uv_loop_t* loop, const gy_callback_snapshot_t* snapshot,
                     const gy_native_stack_t* stack, gyre_watchdog_cb callback, void* argument);

// The default callbacks, which print to stderr.
void gy_print_stall(const gyre_stall_t* stall, void* unused);
void gy_print_stall_end(const gyre_stall_t* stall, void* unused);

// Between these two calls a report waits to be printed, and `exit` waits for it for a limited time.
// A program often exits directly after its longest callback.
void gy_begin_printed_report(void);
void gy_end_printed_report(void);

#endif
