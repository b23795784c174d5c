// The hooks by which a loop reports to its observers: the watchdog, statistics and the trace. While
// the process has no observer, a hook costs one test of a flag. Loop thread only, unless noted.
#ifndef GY_CORE_OBSERVE_H
#define GY_CORE_OBSERVE_H

#include "core/label.h"

// A callback in progress.
typedef struct gy_call_s {
  uintptr_t function;  // 0 if the call is not observed; then the rest is not set.
  uint64_t start_time;
  const struct gy_call_s* outer;
  size_t outer_label_scope;
} gy_call_t;

// What is known about a job. A time is 0 until its event, so a cancelled job has no `start_time`.
typedef struct {
  const uv_req_t* request;
  // These are 0 if the job's submission was not observed. Its completion is not observed then.
  gy_core_t* core;
  unsigned job_class;          // A gy_job_class_t.
  unsigned default_pool_size;  // The number of workers, or 0 for a job of another pool.
  uv_thread_t submit_thread;
  uint64_t submit_time;

  unsigned worker_number;  // From 1 in each pool. The overflow worker has 0.
  uv_thread_t worker_thread;
  uint64_t start_time;
  uint64_t end_time;
} gy_job_record_t;

// START and END are reported on the worker's thread, and the other two on the loop's.
typedef enum {
  JOB_EVENT_SUBMIT,
  JOB_EVENT_START,
  JOB_EVENT_END,
  JOB_EVENT_COMPLETE,  // The request's callback is next.
} gy_job_event_t;

// The hooks of one kind of observer. Any member may be NULL. Once registered, the hooks run for
// every loop while the process has any observer, so each checks that it applies to `core`.
typedef struct {
  // `core->observed.call` has just become `call`.
  void (*call_begin)(gy_core_t* core, const gy_call_t* call);
  // `core->observed.call` has just been restored to `call->outer`. `label` may be NULL.
  void (*call_end)(gy_core_t* core, const gy_call_t* call, gy_text_t* label, uint64_t now);
  void (*span_end)(gy_core_t* core, gy_text_t* label, uint64_t start_time, uint64_t now);
  // The program has begun or ended a span, which changes gy_get_current_label.
  void (*label_change)(gy_core_t* core);
  // `core->observed.phase` is about to become `next`.
  void (*phase_end)(gy_core_t* core, gyre_phase_t next, uint64_t now);
  void (*job_event)(gy_job_event_t event, const gy_job_record_t* job);
} gy_observer_ops_t;

// Hooks run in this order.
typedef enum {
  OBSERVER_STATS,
  OBSERVER_EXIT_STATS,
  OBSERVER_WATCHDOG,
  OBSERVER_TRACE,
  OBSERVER_KIND_COUNT
} gy_observer_kind_t;

// Increments gy_observer_count, and registers `ops` for the life of the process. Any thread.
void gy_add_observer(gy_observer_kind_t kind, const gy_observer_ops_t* ops);

// Decrements gy_observer_count. Any thread.
void gy_remove_observer(void);

// Atomic: how many observers the process has.
extern unsigned gy_observer_count;

// Any thread.
static inline bool gy_is_observed(void) {
  return UNLIKELY(ATOMIC_LOAD_RELAXED(&gy_observer_count) != 0);
}

void gy_observe_call_begin(gy_core_t* core, gy_call_t* call, uintptr_t function,
                           const void* subject);
void gy_observe_call_end(gy_core_t* core, const gy_call_t* call);
void gy_observe_phase_end(gy_core_t* core, gyre_phase_t next);
void gy_observe_span_end(gy_core_t* core, gy_text_t* label, uint64_t start_time, uint64_t now);
void gy_observe_label_change(gy_core_t* core);

// Any thread.
void gy_observe_job(gy_job_event_t event, const gy_job_record_t* job);

// True if an observer with a `job_event` hook has been registered. Any thread.
bool gy_are_jobs_observed(void);

// `subject` is the handle or request whose label the call has, or NULL.
static inline void gy_call_begin(gy_core_t* core, gy_call_t* call, uintptr_t function,
                                 const void* subject) {
  call->function = 0;
  if (gy_is_observed())
    gy_observe_call_begin(core, call, function, subject);
}

static inline void gy_call_end(gy_core_t* core, const gy_call_t* call) {
  if (UNLIKELY(call->function != 0))
    gy_observe_call_end(core, call);
}

// Records the start of `phase`. A phase that has no callbacks need not be entered.
static inline void gy_enter_phase(gy_core_t* core, gyre_phase_t phase) {
  if (gy_is_observed())
    gy_observe_phase_end(core, phase);
  ATOMIC_STORE_RELAXED(&core->observed.phase, phase);
}

#endif
