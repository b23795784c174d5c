// The loop's wait for events, messages or a timer. Loop thread only.
//
// By default the loop spins only for a message that it has reason to expect, and only within its
// spin budget. It never spins for descriptors alone unless the program asks for busy polling.
#include "loop/wait.h"

#include "core/metrics.h"
#include "os/loop.h"

enum { MAX_BUSY_POLL_US = 1000000 };

int gyre_loop_set_busy_poll(uv_loop_t* loop, unsigned int duration_us) {
  if (!gy_loop_is_open(loop) || duration_us > MAX_BUSY_POLL_US)
    return UV_EINVAL;
  loop->core->wait.busy_poll_ns = duration_us * NS_PER_US;
  return 0;
}

static unsigned poll_and_set_time(gy_core_t* core, uint64_t timeout) {
  unsigned event_count = gy_os_loop_poll(core, timeout);
  gy_loop_set_time(core, uv_hrtime());
  return event_count;
}

// The wheel's bound can be earlier than the first deadline. A wake-up at such a bound only queries
// the wheel again, and runs no callback.
static uint64_t get_timer_timeout(gy_core_t* core) {
  gy_wheel_advance(&core->timers, core->now_ns);
  uint64_t deadline = gy_wheel_get_lower_bound(&core->timers);
  return deadline == NO_DEADLINE ? NO_DEADLINE : subtract_saturating(deadline, core->now_ns);
}

static unsigned spin_for_events(gy_core_t* core, uint64_t duration_ns) {
  gy_spin_wait_t wait = gy_spin_begin(core->now_ns, duration_ns);
  unsigned event_count = 0;
  while (!gy_loop_has_events(core, event_count) && gy_spin_continue(&wait, core->now_ns)) {
    for (int i = 0; i < TESTS_PER_SPIN_ITERATION && !gy_loop_has_events(core, 0); i++)
      cpu_relax();
    event_count = poll_and_set_time(core, 0);
  }
  return event_count;
}

static unsigned busy_poll(gy_core_t* core) {
  // Not the wheel's bound: a spin that ended there would be followed by a sleep.
  gy_wheel_advance(&core->timers, core->now_ns);
  uint64_t timeout =
      subtract_saturating(gy_wheel_get_earliest_deadline(&core->timers), core->now_ns);
  return spin_for_events(core, min_u64(core->wait.busy_poll_ns, timeout));
}

static unsigned spin_within_budget(gy_core_t* core) {
  // A sleep could cover from one completion to all that are in flight, so each saves only its
  // share.
  uint64_t saving_ns = 2 * SLEEP_COST_NS / (1 + max_u64(core->jobs.count, 1));
  uint64_t start_time = core->now_ns;
  uint64_t duration_ns = min_u64(MAX_SPIN_NS, get_timer_timeout(core));
  unsigned event_count = spin_for_events(core, duration_ns);
  bool has_message = gy_message_queue_has_items(&core->messages);
  if (has_message || event_count > 0)
    duration_ns = core->now_ns - start_time;
  gy_spin_record(&core->wait.spin, duration_ns, has_message ? saving_ns : 0);
  return event_count;
}

static unsigned sleep_for_events(gy_core_t* core) {
  uint64_t start_time = core->now_ns;
  uint64_t timeout = get_timer_timeout(core);
  unsigned event_count = 0;
  do {
    bool may_sleep = timeout > 0 && gy_message_queue_park(&core->messages);
    event_count = poll_and_set_time(core, may_sleep ? timeout : 0);
    gy_message_queue_unpark(&core->messages);
  } while (!gy_loop_has_events(core, event_count) && (timeout = get_timer_timeout(core)) > 0);
  if (gy_message_queue_has_items(&core->messages))
    gy_spin_record_sleep(&core->wait.spin, start_time, core->now_ns);
  return event_count;
}

unsigned gy_wait_for_events(gy_core_t* core) {
  bool counts_idle_time = core->metrics.counts_idle_time;
  if (counts_idle_time)
    gy_metrics_begin_idle(core, core->now_ns);
  // A thread that has just sent to an async handle may be in an exchange with this loop.
  bool expects_message = core->jobs.count > 0 || core->wait.has_received_async;
  core->wait.has_received_async = false;

  unsigned event_count = 0;
  if (core->wait.busy_poll_ns > 0)
    event_count = busy_poll(core);
  else if (expects_message && gy_spin_has_budget(&core->wait.spin))
    event_count = spin_within_budget(core);
  if (!gy_loop_has_events(core, event_count))
    event_count = sleep_for_events(core);
  if (counts_idle_time)
    gy_metrics_end_idle(core, core->now_ns);
  return event_count;
}
