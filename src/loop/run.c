// uv_run: the order of the phases, and the condition for another iteration. Loop thread only.
#include "loop/run.h"

#include "core/callback.h"
#include "core/handle.h"
#include "core/metrics.h"
#include "core/phase.h"
#include "core/timer.h"
#include "diagnostics/explain_signal.h"
#include "loop/simulation.h"
#include "loop/wait.h"
#include "os/loop.h"

// Callbacks deferred by the poll phase run before the check phase, and so may the ones that they
// defer. The limit keeps such a chain from starving everything else.
enum { MAX_DEFERRED_PASSES = 8 };

// Returns true if the phase had any handles.
static bool run_phase(gy_core_t* core, int phase, gyre_phase_t name) {
  if (list_is_empty(&core->phases[phase]))
    return false;
  gy_enter_phase(core, name);
  gy_run_phase_handles(core, phase);
  return true;
}

// Returns true if the phase had any callbacks.
static bool run_check(gy_core_t* core) {
  if (LIKELY(list_is_empty(&core->tasks.queues[TASK_IMMEDIATE])))
    return run_phase(core, PHASE_CHECK, GYRE_PHASE_CHECK);
  gy_enter_phase(core, GYRE_PHASE_CHECK);
  gy_run_immediates(core);
  gy_run_phase_handles(core, PHASE_CHECK);
  return true;
}

static void count_events(gy_core_t* core, unsigned count, bool has_waited) {
  core->metrics.events += count;
  if (!has_waited)
    core->metrics.events_waiting += count;
}

static inline void deliver_messages(gy_core_t* core, bool has_waited) {
  // A message that a callback drains, as closing an async handle does, waits for the next
  // iteration.
  gy_message_queue_t* queue = &core->messages;
  list_append_all(&queue->delivering, &queue->drained);
  for (gy_link_t* link; (link = list_pop(&queue->delivering)) != NULL;) {
    gy_message_t* message = CONTAINER_OF(link, gy_message_t, link);
    count_events(core, 1, has_waited);
    message->type->deliver(message);
  }
}

// Messages are drained now and delivered last, so that what a sender wrote to a descriptor
// beforehand is seen first: a child's output comes before its exit. Returns true if there are any.
static inline bool begin_poll_phase(gy_core_t* core) {
  gy_message_queue_drain(&core->messages);
  gy_enter_phase(core, GYRE_PHASE_POLL);
  return !list_is_empty(&core->messages.drained);
}

NOINLINE static void run_simulated_poll(gy_core_t* core, bool may_wait) {
  gy_simulated_events_t events = gy_simulation_poll(core, may_wait);
  bool has_messages = begin_poll_phase(core);
  count_events(core, events.kernel_count + events.socket_count, events.has_waited);
  gy_simulation_dispatch(core, events);
  if (has_messages)
    deliver_messages(core, events.has_waited);
}

// Updates the loop's time, and returns true if that may be stale again because callbacks have run.
static bool run_poll(gy_core_t* core, bool may_wait) {
  gy_enter_phase(core, GYRE_PHASE_WAIT);
  if (UNLIKELY(gy_is_simulated(core))) {
    run_simulated_poll(core, may_wait);
    return false;
  }
  may_wait =
      may_wait && list_is_empty(&core->timers.due) && !gy_message_queue_has_items(&core->messages);

  // A first poll that does not wait separates idle time from work. It is a wasted call when the
  // loop then sleeps, so it is made only for the metrics.
  unsigned events = 0;
  if (!may_wait || core->metrics.counts_idle_time)
    events = gy_os_loop_poll(core, 0);
  gy_loop_set_time(core, uv_hrtime());
  bool has_waited = may_wait && !gy_loop_has_events(core, events);
  if (has_waited)
    events = gy_wait_for_events(core);

  bool has_messages = begin_poll_phase(core);
  if (events > 0) {
    count_events(core, events, has_waited);
    gy_os_loop_dispatch(core);
  }
  if (has_messages)
    deliver_messages(core, has_waited);
  return events > 0 || has_messages;
}

static void run_iteration(gy_core_t* core, uv_run_mode mode) {
  bool has_run_callbacks = !list_is_empty(&core->deferred);
  if (has_run_callbacks)
    gy_run_deferred(core);
  has_run_callbacks |= run_phase(core, PHASE_IDLE, GYRE_PHASE_IDLE);
  run_phase(core, PHASE_PREPARE, GYRE_PHASE_PREPARE);

  core->metrics.iteration_count++;
  bool mode_allows_wait = mode == UV_RUN_DEFAULT || (mode == UV_RUN_ONCE && !has_run_callbacks);
  bool is_time_stale = run_poll(core, mode_allows_wait && gy_loop_may_wait(core));

  for (int pass = 0; pass < MAX_DEFERRED_PASSES && !list_is_empty(&core->deferred); pass++) {
    gy_run_deferred(core);
    is_time_stale = true;
  }
  is_time_stale |= run_check(core);
  if (!list_is_empty(&core->closing)) {
    gy_run_closing(core);
    is_time_stale = true;
  }

  if (is_time_stale)
    gy_loop_set_time(core, gy_loop_read_clock(core));
  gy_run_timers(core);
}

// Observers see this as one call, so that the watchdog reports an endless chain of ticks.
static void run_initial_tasks(gy_core_t* core) {
  gy_enter_phase(core, GYRE_PHASE_PENDING);
  INVOKE_OBSERVED(core, gy_drain_tasks, gy_drain_tasks(core));
}

static void requeue_batch(gy_link_t* queue, gy_link_t* batch) {
  list_append_all(batch, queue);
  list_append_all(queue, batch);
}

// Returns the outer uv_run's unprocessed items to their queues. Without them a nested uv_run might
// never finish.
static void requeue_batches(gy_core_t* core) {
  requeue_batch(&core->deferred, &core->deferred_batch);
  requeue_batch(&core->closing, &core->closing_batch);
  requeue_batch(&core->tasks.queues[TASK_IMMEDIATE], &core->immediate_batch);
  requeue_batch(&core->messages.drained, &core->messages.delivering);
}

void gy_end_abandoned_run(gy_core_t* core) {
  // No callback runs in the wait phase, so the caller cannot be nested in that uv_run.
  if (core->observed.phase != GYRE_PHASE_WAIT)
    return;
  core->run_exit = NULL;
  core->observed.call = NULL;
  gy_enter_phase(core, GYRE_PHASE_OUTSIDE);
  gy_message_queue_unpark(&core->messages);
  gy_loop_set_time(core, gy_loop_read_clock(core));
  gy_metrics_end_idle(core, core->now_ns);
}

// Returns true if the loop is still alive.
NOINLINE static bool run_iterations(gy_core_t* core, uv_run_mode mode) {
  if (core->embedder.is_waiting)
    gy_embedder_enter_run(core);

  gyre_phase_t outer_phase = core->observed.phase;
  if (UNLIKELY(core->tasks.needs_drain))
    run_initial_tasks(core);

  bool is_alive = gy_loop_is_alive(core);
  bool begins_with_timers = is_alive && mode == UV_RUN_DEFAULT && !core->loop->stop_flag;
  if (!is_alive || begins_with_timers)
    gy_loop_set_time(core, gy_loop_read_clock(core));
  if (begins_with_timers)
    gy_run_timers(core);

  while (is_alive && !core->loop->stop_flag) {
    run_iteration(core, mode);
    is_alive = gy_loop_is_alive(core);
    if (mode != UV_RUN_DEFAULT)
      break;
  }

  gy_enter_phase(core, outer_phase);
  core->loop->stop_flag = 0;
  return is_alive;
}

// Does not return if a callback closes the loop: `core` is then freed, and uv_run returns 0.
static bool run_with_exit(gy_core_t* core, uv_run_mode mode, gy_run_exit_t* run_exit) {
  gy_run_exit_t* outer_exit = core->run_exit;
  core->run_exit = run_exit;
  bool is_alive = run_iterations(core, mode);
  core->run_exit = outer_exit;
  if (outer_exit == NULL && core->embedder.is_present)
    gy_embedder_leave_run(core);
  return is_alive;
}

int uv_run(uv_loop_t* loop, uv_run_mode mode) {
  gy_core_t* core = loop->core;
  if (UNLIKELY(core->run_exit != NULL)) {  // Nesting is not allowed, but some programs do it.
    gy_end_abandoned_run(core);
    requeue_batches(core);
  }
  if (UNLIKELY(core->extensions[EXTENSION_EXPLAIN] != NULL))
    gy_explain_signal_enter_run();
  return gy_os_call_with_jump_target(run_with_exit, core, mode);
}

void uv_stop(uv_loop_t* loop) {
  loop->stop_flag = 1;
  gy_loop_notify_embedder(loop->core);
}

void uv_update_time(uv_loop_t* loop) {
  gy_loop_set_time(loop->core, gy_loop_read_clock(loop->core));
  gy_loop_notify_embedder(loop->core);
}
