// The watchdog: a thread that reports callbacks that block their loop for longer than a limit. The
// public functions and the observer hooks run on the loop thread.
//
// The loop thread only records the start and end of each callback, under `lock`. The watchdog
// thread sleeps for at most `limit_ns`. A callback that starts during that sleep cannot exceed the
// limit before the sleep ends, so the loop thread does not need to signal its start.
#include "base/memory.h"
#include "core/observe.h"
#include "diagnostics/stall_report.h"
#include "os/thread.h"

typedef struct {
  gy_extension_t extension;
  uv_loop_t* loop;
  uint64_t limit_ns;
  gyre_watchdog_cb callback;
  void* argument;
  uv_thread_t thread;
  uv_pid_t owner_pid;  // The process in which `thread` exists.

  uv_mutex_t lock;  // Guards the members below.
  uv_cond_t condition;
  bool is_stopping;
  bool is_reported;
  gyre_watchdog_cb end_callback;
  gy_callback_snapshot_t current;
  // These wait to be reported: a callback that exceeded the limit, and one that has since returned.
  gy_callback_snapshot_t stalled;
  gy_callback_snapshot_t ended;
  gy_callback_snapshot_t detected;  // `current` when it exceeded the limit.
} watchdog_t;

static void copy_snapshot(gy_callback_snapshot_t* target, const gy_callback_snapshot_t* source) {
  gy_text_release(target->label);
  *target = *source;
  gy_text_retain(target->label);
}

// Replaces `*report`, which is `stalled` or `ended`, with the last detected stall as of `now`.
static void queue_report(watchdog_t* watchdog, gy_callback_snapshot_t* report, uint64_t now) {
  if (report->function == 0 && watchdog->callback == gy_print_stall)
    gy_begin_printed_report();
  copy_snapshot(report, &watchdog->detected);
  report->blocked_ns = subtract_saturating(now, report->start_time);
}

// If the current callback has exceeded the limit, and this was not detected before, queues a report
// and returns true.
static bool detect_stall(watchdog_t* watchdog, uint64_t now) {
  bool is_new_stall = watchdog->current.function != 0 && !watchdog->is_reported &&
                      subtract_saturating(now, watchdog->current.start_time) > watchdog->limit_ns;
  if (is_new_stall) {
    watchdog->is_reported = true;
    copy_snapshot(&watchdog->detected, &watchdog->current);
    queue_report(watchdog, &watchdog->stalled, now);
  }
  return is_new_stall;
}

static bool is_in_progress(const watchdog_t* watchdog, const gy_callback_snapshot_t* snapshot) {
  return watchdog->current.function != 0 && watchdog->current.start_time == snapshot->start_time;
}

// The caller holds `lock`, which this releases during the slow steps and the callback.
static void deliver_report(watchdog_t* watchdog, gy_callback_snapshot_t* report) {
  gy_callback_snapshot_t snapshot = *report;
  *report = (gy_callback_snapshot_t){0};
  bool is_end = report == &watchdog->ended;
  gyre_watchdog_cb callback = is_end ? watchdog->end_callback : watchdog->callback;
  gy_native_stack_t stack = {.frame_count = 0};
  if (!is_end && is_in_progress(watchdog, &snapshot)) {
    uv_mutex_unlock(&watchdog->lock);
    stack.frame_count = gy_os_capture_stack(snapshot.thread_id, stack.functions, MAX_FRAME_COUNT);
    uv_mutex_lock(&watchdog->lock);
    if (!is_in_progress(watchdog, &snapshot))
      stack.frame_count = 0;
  }
  uv_mutex_unlock(&watchdog->lock);
  if (callback != NULL)
    gy_report_stall(watchdog->loop, &snapshot, &stack, callback, watchdog->argument);
  gy_text_release(snapshot.label);
  if (watchdog->callback == gy_print_stall)
    gy_end_printed_report();
  uv_mutex_lock(&watchdog->lock);
}

static void run_watchdog(void* argument) {
  watchdog_t* watchdog = argument;
  uv_thread_setname("gyre-watchdog");
  uv_mutex_lock(&watchdog->lock);
  for (;;) {
    uint64_t now = uv_hrtime();
    bool has_stall = watchdog->stalled.function != 0 || detect_stall(watchdog, now);
    bool has_end = watchdog->ended.function != 0;
    if (has_stall || has_end) {
      bool is_end_first =
          has_end && (!has_stall || watchdog->ended.start_time < watchdog->stalled.start_time);
      deliver_report(watchdog, is_end_first ? &watchdog->ended : &watchdog->stalled);
      continue;
    }
    if (watchdog->is_stopping)
      break;
    bool is_timing = watchdog->current.function != 0 && !watchdog->is_reported;
    uint64_t elapsed_ns = is_timing ? subtract_saturating(now, watchdog->current.start_time) : 0;
    // A mocked clock can keep `elapsed_ns` at the limit, and a timeout of 0 would then spin.
    uint64_t timeout_ns =
        elapsed_ns < watchdog->limit_ns ? watchdog->limit_ns - elapsed_ns : NS_PER_MS;
    uv_cond_timedwait(&watchdog->condition, &watchdog->lock, timeout_ns);
  }
  uv_mutex_unlock(&watchdog->lock);
}

static void update_current_call(gy_core_t* core, uint64_t now) {
  watchdog_t* watchdog = (watchdog_t*)core->extensions[EXTENSION_WATCHDOG];
  if (watchdog == NULL)
    return;
  const gy_call_t* call = core->observed.call;
  uv_mutex_lock(&watchdog->lock);
  // Under CPU contention, the watchdog thread may not have run while the callback was over the
  // limit.
  if (detect_stall(watchdog, now))
    uv_cond_signal(&watchdog->condition);
  if (watchdog->current.function == 0) {
    watchdog->current.start_time = now;
    watchdog->current.thread_id = gy_os_get_thread_id();
    watchdog->is_reported = false;
  } else if (call == NULL && watchdog->is_reported) {
    queue_report(watchdog, &watchdog->ended, now);
    uv_cond_signal(&watchdog->condition);
  }
  gy_text_release(watchdog->current.label);
  watchdog->current.label = gy_text_retain(gy_get_current_label(core));
  watchdog->current.function = call != NULL ? call->function : 0;
  watchdog->current.phase = core->observed.phase;
  uv_mutex_unlock(&watchdog->lock);
}

static void on_call_begin(gy_core_t* core, const gy_call_t* call) {
  update_current_call(core, call->start_time);
}

static void on_call_end(gy_core_t* core, const gy_call_t* call, gy_text_t* label, uint64_t now) {
  (void)call, (void)label;
  update_current_call(core, now);
}

// Outside callbacks there is nothing to update.
static void on_label_change(gy_core_t* core) {
  if (core->run_exit != NULL && core->observed.call != NULL)
    update_current_call(core, uv_hrtime());
}

static const gy_observer_ops_t watchdog_ops = {
    .call_begin = on_call_begin, .call_end = on_call_end, .label_change = on_label_change};

// Also runs in the child after fork. The watchdog thread does not exist there and may have held
// `lock`, so that is reinitialized.
static int start_thread(gy_extension_t* extension) {
  watchdog_t* watchdog = (watchdog_t*)extension;
  // The parent delivers the reports from before the fork.
  watchdog->stalled = watchdog->ended = (gy_callback_snapshot_t){0};
  int error = uv_mutex_init(&watchdog->lock);
  if (error < 0)
    return error;
  error = uv_cond_init(&watchdog->condition);
  if (error == 0) {
    error = gy_os_thread_create_internal(&watchdog->thread, run_watchdog, watchdog);
    if (error == 0) {
      watchdog->owner_pid = uv_os_getpid();
      return 0;
    }
    uv_cond_destroy(&watchdog->condition);
  }
  uv_mutex_destroy(&watchdog->lock);
  return error;
}

static void close_watchdog(gy_extension_t* extension) {
  watchdog_t* watchdog = (watchdog_t*)extension;
  if (watchdog->owner_pid == uv_os_getpid()) {
    uv_mutex_lock(&watchdog->lock);
    watchdog->is_stopping = true;
    uv_cond_signal(&watchdog->condition);
    uv_mutex_unlock(&watchdog->lock);
    WITHOUT_CANCELLATION(uv_thread_join(&watchdog->thread));
    uv_cond_destroy(&watchdog->condition);
    uv_mutex_destroy(&watchdog->lock);
  }
  gy_text_release(watchdog->current.label);
  gy_text_release(watchdog->detected.label);
  gy_remove_observer();
  gy_free(watchdog);
}

int gyre_watchdog_start(uv_loop_t* loop, uint64_t limit_ms, gyre_watchdog_cb callback,
                        void* argument) {
  if (!gy_loop_is_open(loop) || limit_ms == 0)
    return UV_EINVAL;
  watchdog_t* watchdog = gy_malloc(sizeof *watchdog);
  if (watchdog == NULL)
    return UV_ENOMEM;
  *watchdog = (watchdog_t){.extension = {.close = close_watchdog, .after_fork = start_thread},
                           .loop = loop,
                           .limit_ns = min_u64(limit_ms, NO_DEADLINE / NS_PER_MS) * NS_PER_MS,
                           .callback = callback != NULL ? callback : gy_print_stall,
                           .end_callback = callback != NULL ? NULL : gy_print_stall_end,
                           .argument = argument};
  gy_os_prepare_symbol_lookup();
  int error = start_thread(&watchdog->extension);
  if (error < 0) {
    gy_free(watchdog);
    return error;
  }
  gy_add_observer(OBSERVER_WATCHDOG, &watchdog_ops);
  gy_replace_extension(loop->core, EXTENSION_WATCHDOG, &watchdog->extension);
  return 0;
}

int gyre_watchdog_set_end_callback(uv_loop_t* loop, gyre_watchdog_cb callback) {
  watchdog_t* watchdog =
      gy_loop_is_open(loop) ? (watchdog_t*)loop->core->extensions[EXTENSION_WATCHDOG] : NULL;
  if (watchdog == NULL)
    return UV_EINVAL;
  uv_mutex_lock(&watchdog->lock);
  watchdog->end_callback = callback;
  uv_mutex_unlock(&watchdog->lock);
  return 0;
}

void gyre_watchdog_stop(uv_loop_t* loop) {
  if (gy_loop_is_open(loop))
    gy_replace_extension(loop->core, EXTENSION_WATCHDOG, NULL);
}
