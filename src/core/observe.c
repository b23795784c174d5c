// Dispatches a loop's phase changes and callbacks to its observers. Loop thread only.
#include "core/observe.h"

unsigned gy_observer_count;
static const gy_observer_ops_t* observer_ops[OBSERVER_KIND_COUNT];  // Atomic.

#define CALL_HOOKS(hook, ...)                                       \
  do {                                                              \
    for (size_t i = 0; i < OBSERVER_KIND_COUNT; i++) {              \
      const gy_observer_ops_t* ops = ATOMIC_LOAD(&observer_ops[i]); \
      if (ops != NULL && ops->hook != NULL)                         \
        ops->hook(__VA_ARGS__);                                     \
    }                                                               \
  } while (0)

void gy_add_observer(gy_observer_kind_t kind, const gy_observer_ops_t* ops) {
  ATOMIC_STORE(&observer_ops[kind], ops);
  ATOMIC_ADD(&gy_observer_count, 1);
}

void gy_remove_observer(void) {
  ATOMIC_SUBTRACT(&gy_observer_count, 1);
}

const char* gyre_phase_name(gyre_phase_t phase) {
  static const char* const names[GYRE_PHASE_COUNT] = {
      "outside", "timers", "pending", "idle", "prepare", "wait", "poll", "check", "close",
  };
  return (size_t)phase < COUNT_OF(names) ? names[phase] : NULL;
}

void gy_observe_call_begin(gy_core_t* core, gy_call_t* call, uintptr_t function,
                           const void* subject) {
  size_t outer_label_scope = gy_has_labels(core) ? gy_begin_label_scope(core, subject) : 0;
  *call = (gy_call_t){function, uv_hrtime(), core->observed.call, outer_label_scope};
  core->observed.call = call;
  CALL_HOOKS(call_begin, core, call);
}

void gy_observe_call_end(gy_core_t* core, const gy_call_t* call) {
  uint64_t now = uv_hrtime();
  gy_text_t* label = NULL;
  if (gy_has_labels(core)) {
    gy_end_open_spans(core, now);
    label = gy_text_retain(gy_get_current_label(core));
    gy_end_label_scope(core, call->outer_label_scope);
  }
  core->observed.call = call->outer;
  CALL_HOOKS(call_end, core, call, label, now);
  gy_text_release(label);
}

void gy_observe_span_end(gy_core_t* core, gy_text_t* label, uint64_t start_time, uint64_t now) {
  CALL_HOOKS(span_end, core, label, start_time, now);
}

void gy_observe_label_change(gy_core_t* core) {
  CALL_HOOKS(label_change, core);
}

void gy_observe_phase_end(gy_core_t* core, gyre_phase_t next) {
  uint64_t now = uv_hrtime();
  if (gy_has_labels(core))
    gy_discard_ended_label(core);
  CALL_HOOKS(phase_end, core, next, now);
  core->observed.phase_start_time = now;
}

void gy_observe_job(gy_job_event_t event, const gy_job_record_t* job) {
  CALL_HOOKS(job_event, event, job);
}

bool gy_are_jobs_observed(void) {
  for (size_t i = 0; i < OBSERVER_KIND_COUNT; i++) {
    const gy_observer_ops_t* ops = ATOMIC_LOAD(&observer_ops[i]);
    if (ops != NULL && ops->job_event != NULL)
      return true;
  }
  return false;
}
