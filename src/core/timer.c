// Timer handles, on the loop's wheel. A timer is active exactly while its entry is linked.
// Loop thread only.
#include "core/timer.h"
#include "core/callback.h"
#include "core/handle.h"

enum { TIMER_IS_EXACT = HANDLE_FIRST_TYPE_FLAG };  // Its interval is in nanoseconds.

static gy_timer_entry_t* get_entry(uv_timer_t* timer) {
  return (gy_timer_entry_t*)(void*)((char*)timer + offsetof(uv_timer_t, link));
}

static void close_timer(uv_handle_t* handle) {
  uv_timer_stop((uv_timer_t*)handle);
}

static const gy_handle_ops_t timer_ops = {.close = close_timer};

// About 280 years. No deadline overflows up to this delay, and a longer one never expires.
#define MAX_DELAY_MS (NO_DEADLINE / NS_PER_MS / 2)

static bool is_finite_delay(uint64_t delay_ms) {
  return delay_ms > 0 && delay_ms <= MAX_DELAY_MS;
}

static void schedule_timer(gy_core_t* core, uv_timer_t* timer, uint64_t delay_ms) {
  timer->timeout = add_saturating(core->now_ms, delay_ms);
  if (delay_ms > 0) {
    gy_wheel_add(&core->timers, get_entry(timer),
                 is_finite_delay(delay_ms) ? core->now_ns + delay_ms * NS_PER_MS : NO_DEADLINE);
    return;
  }
  // A timer with no delay must not queue behind a timer that is due later in this millisecond.
  gy_wheel_advance(&core->timers, core->now_ns);
  gy_wheel_add_due(&core->timers, get_entry(timer), core->now_ns);
}

static void schedule_exact_timer(gy_core_t* core, uv_timer_t* timer, uint64_t deadline) {
  timer->timeout = add_saturating(deadline, NS_PER_MS - 1) / NS_PER_MS;
  gy_wheel_add_exact(&core->timers, get_entry(timer), deadline);
}

// Makes `timer` active and unlinked. The caller then adds its entry to the wheel.
static int prepare_to_start(uv_timer_t* timer, uv_timer_cb callback, uint64_t repeat) {
  if (callback == NULL || gy_handle_is_closing(AS_HANDLE(timer)))
    return UV_EINVAL;
  timer->timer_cb = callback;
  timer->extra.timer.interval = repeat;
  timer->flags &= ~(unsigned)TIMER_IS_EXACT;
  if (timer->flags & HANDLE_ACTIVE)
    gy_wheel_remove(&timer->loop->core->timers, get_entry(timer));
  gy_handle_activate(AS_HANDLE(timer));
  return 0;
}

NOINLINE static int restart_timer(uv_timer_t* timer, uv_timer_cb callback, uint64_t delay_ms,
                                  uint64_t repeat) {
  int error = prepare_to_start(timer, callback, repeat);
  if (error == 0) {
    schedule_timer(timer->loop->core, timer, delay_ms);
    gy_loop_notify_embedder(timer->loop->core);
  }
  return error;
}

int uv_timer_init(uv_loop_t* loop, uv_timer_t* timer) {
  gy_handle_init(loop, AS_HANDLE(timer), UV_TIMER, &timer_ops);
  timer->prefetch_hint = NULL;
  timer->timer_cb = NULL;
  timer->timeout = 0;
  timer->extra.timer.interval = 0;
  return 0;
}

int uv_timer_start(uv_timer_t* timer, uv_timer_cb callback, uint64_t timeout, uint64_t repeat) {
  gy_core_t* core = timer->loop->core;
  bool can_reschedule = (timer->flags & HANDLE_ACTIVE) &&
                        gy_wheel_can_reschedule(get_entry(timer)) && callback != NULL &&
                        is_finite_delay(timeout) && !core->embedder.is_waiting;
  if (UNLIKELY(!can_reschedule))
    return restart_timer(timer, callback, timeout, repeat);
  timer->timer_cb = callback;
  timer->extra.timer.interval = repeat;
  timer->timeout = core->now_ms + timeout;
  gy_wheel_reschedule(&core->timers, get_entry(timer), core->now_ns + timeout * NS_PER_MS);
  return 0;
}

int uv_timer_stop(uv_timer_t* timer) {
  if (!(timer->flags & HANDLE_ACTIVE))
    return 0;
  gy_core_t* core = timer->loop->core;
  gy_wheel_remove(&core->timers, get_entry(timer));
  gy_handle_deactivate(AS_HANDLE(timer));
  gy_loop_notify_embedder(core);
  return 0;
}

int uv_timer_again(uv_timer_t* timer) {
  if (timer->timer_cb == NULL)
    return UV_EINVAL;
  uint64_t repeat = uv_timer_get_repeat(timer);
  return repeat > 0 ? uv_timer_start(timer, timer->timer_cb, repeat, repeat) : 0;
}

void uv_timer_set_repeat(uv_timer_t* timer, uint64_t repeat) {
  timer->flags &= ~(unsigned)TIMER_IS_EXACT;
  timer->extra.timer.interval = repeat;
}

uint64_t uv_timer_get_repeat(const uv_timer_t* timer) {
  return timer->flags & TIMER_IS_EXACT ? 0 : timer->extra.timer.interval;
}

uint64_t uv_timer_get_due_in(const uv_timer_t* timer) {
  return subtract_saturating(timer->timeout, timer->loop->core->now_ms);
}

int gyre_timer_start_at(uv_timer_t* timer, uv_timer_cb callback, uint64_t deadline_ns,
                        uint64_t interval_ns) {
  int error = prepare_to_start(timer, callback, interval_ns);
  if (error == 0) {
    gy_core_t* core = timer->loop->core;
    timer->flags |= TIMER_IS_EXACT;
    schedule_exact_timer(core, timer, gy_to_loop_time(core, deadline_ns));
    gy_loop_notify_embedder(core);
  }
  return error;
}

int gyre_timer_start(uv_timer_t* timer, uv_timer_cb callback, uint64_t timeout_ns,
                     uint64_t interval_ns) {
  uint64_t deadline_ns = add_saturating(gy_loop_read_clock(timer->loop->core), timeout_ns);
  return gyre_timer_start_at(timer, callback, deadline_ns, interval_ns);
}

uint64_t gyre_timer_deadline(const uv_timer_t* timer) {
  return timer->flags & HANDLE_ACTIVE ? gy_to_clock_time(timer->loop->core, timer->deadline)
                                      : NO_DEADLINE;
}

static bool is_referenced_and_finite(const gy_link_t* link) {
  const uv_timer_t* timer = CONTAINER_OF(link, uv_timer_t, link);
  return (timer->flags & HANDLE_REFERENCED) && timer->deadline != NO_DEADLINE;
}

bool gy_has_referenced_timer(const gy_core_t* core) {
  return gy_wheel_has_match(&core->timers, is_referenced_and_finite);
}

// Returns the first deadline after the loop's time that is a whole number of intervals after the
// previous one.
static uint64_t compute_next_deadline(const gy_core_t* core, const uv_timer_t* timer) {
  uint64_t interval = timer->extra.timer.interval;
  uint64_t last_deadline = core->now_ns - (core->now_ns - timer->deadline) % interval;
  return add_saturating(last_deadline, interval);
}

void gy_run_timers(gy_core_t* core) {
  gy_wheel_advance(&core->timers, core->now_ns);
  if (list_is_empty(&core->timers.due))
    return;

  gy_enter_phase(core, GYRE_PHASE_TIMERS);
  // A timer that a callback starts fires in a later iteration. One in the batch can still be
  // stopped.
  gy_link_t batch;
  list_take_all(&batch, &core->timers.due);
  for (gy_link_t* link; (link = list_pop(&batch)) != NULL;) {
    uv_timer_t* timer = CONTAINER_OF(link, uv_timer_t, link);
    gy_wheel_prefetch_successor(get_entry(timer));
    if (timer->extra.timer.interval == 0)
      gy_handle_deactivate(AS_HANDLE(timer));
    else if (timer->flags & TIMER_IS_EXACT)
      schedule_exact_timer(core, timer, compute_next_deadline(core, timer));
    else
      schedule_timer(core, timer, timer->extra.timer.interval);
    INVOKE_CALLBACK(timer->loop, timer->timer_cb, timer);
  }
}
