// Declarations shared by the files of differential_trace. Main thread only; uses only the public
// API.
//
// A scenario is a seeded sequence of actions, executed between calls of uv_run and inside
// callbacks. Two libraries that behave identically consume the same random numbers and print the
// same trace.
#ifndef TEST_DIFFERENTIAL_SCENARIO_H
#define TEST_DIFFERENTIAL_SCENARIO_H

#include "base/base.h"
#include "uv.h"

// trace.c

extern uv_loop_t* loop;

// The context in which the current action runs.
typedef enum {
  BETWEEN_RUNS,
  BEFORE_POLL,
  IN_STREAM_CALLBACK,
  IN_WAKEUP_CALLBACK,
  AFTER_POLL,
  IN_TIMER_CALLBACK,
} action_context_t;
extern action_context_t current_context;

// False if this scenario starts no timers.
extern bool has_timer_actions;

unsigned random_below(size_t limit);
[[gnu::format(printf, 1, 2)]] void print_trace(const char* format, ...);

// Returns the error name if `result` is negative, and otherwise its decimal representation, which
// is valid until the next call.
const char* format_result(long result);

// Exits with status 1 if `condition` is false. For setup steps that are not part of the trace.
#define REQUIRE(condition) check_condition(condition, #condition)
void check_condition(bool condition, const char* condition_string);
void* allocate_zeroed(size_t size);

// Called by every callback: runs up to 3 random actions in `context`.
void run_callback_actions(action_context_t context);

typedef void (*action_t)(void);

// NULL-terminated arrays.
extern const action_t handle_actions[], timer_actions[], phase_actions[], async_actions[],
    work_actions[], stream_actions[], listener_actions[];

// handles.c

// Holds at most one handle at a time. The handle's `data` points to its slot until the close
// callback.
typedef struct {
  const char* name;
  uv_handle_t* handle;
  bool (*before_close)(uv_handle_t* handle);  // Returns false to skip the close. May be NULL.
} slot_t;

// Allocates memory for a handle of any type, stores it in the empty `slot`, and returns it.
void* allocate_handle(slot_t* slot);
const char* get_handle_name(const void* handle);
void close_handle(uv_handle_t* handle);

// wakeups.c

void start_worker(void);
void stop_worker(void);

// Called at the end of a scenario: makes the worker run the jobs that are still queued.
void finish_all_jobs(void);

// kernel.c

void pin_to_one_cpu(void);
void reset_virtual_clock(void);
void advance_time(unsigned duration_ms);

#endif
