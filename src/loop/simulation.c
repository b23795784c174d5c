// Enabling simulation, the virtual clock, and a simulated loop's wait. Loop thread only.
#include "loop/simulation.h"

#include "base/memory.h"
#include "core/metrics.h"
#include "core/simulation.h"
#include "core/timer.h"
#include "loop/run.h"
#include "os/loop.h"
#include "pool/simulated_pool.h"
#include "stream/simulated_tcp.h"

// A loop that never waits, such as one with an idle handle, must still reach its timers.
enum { BUSY_ITERATIONS_PER_MS = 1000 };

#define INITIAL_MAX_SLEEP_NS NS_PER_MS

// The timers' arithmetic cannot overflow up to this time, so the clock never passes it.
#define MAX_TIME_NS ((uint64_t)INT64_MAX)

static void close_simulation(gy_extension_t* extension) {
  gy_simulated_pools_free((gy_simulation_t*)extension);
  gy_free(extension);
}

static void reset_clock(gy_core_t* core) {
  ATOMIC_STORE_RELAXED(&core->clock_offset, 0);
  core->now_ns = 0;
  gy_loop_set_time(core, GYRE_SIMULATION_START_NS);
  gy_wheel_init(&core->timers, core->now_ns);
  // uv_timer_get_due_in reads the last deadline of a stopped timer, which is on the real clock.
  LIST_FOR_EACH (link, &core->handles) {
    uv_handle_t* handle = CONTAINER_OF(link, uv_handle_t, loop_link);
    if (handle->type == UV_TIMER)
      ((uv_timer_t*)handle)->timeout = 0;
  }
}

int gyre_loop_enable_simulation(uv_loop_t* loop, uint64_t seed) {
  if (!gy_loop_is_open(loop))
    return UV_EINVAL;
  gy_core_t* core = loop->core;
  gy_end_abandoned_run(core);
  if (gy_is_simulated(core))
    return UV_EALREADY;
  if (core->embedder.is_present)
    return UV_ENOTSUP;
  // How far these have progressed depends on real time, so no seed could reproduce the run.
  if (core->run_exit != NULL || loop->active_reqs.count > 0 || !gy_wheel_is_empty(&core->timers))
    return UV_EBUSY;
  gy_simulation_t* simulation = gy_malloc(sizeof *simulation);
  if (simulation == NULL)
    return UV_ENOMEM;
  *simulation = (gy_simulation_t){.extension = {.close = close_simulation},
                                  .random_state = seed,
                                  .max_sleep_ns = INITIAL_MAX_SLEEP_NS};
  list_init(&simulation->pools);
  gy_table_init(&simulation->sockets);
  list_init(&simulation->candidate_sockets);
  list_init(&simulation->socket_batch);
  gy_replace_extension(core, EXTENSION_SIMULATION, &simulation->extension);
  reset_clock(core);
  return 0;
}

uint64_t gyre_loop_get_time_ns(const uv_loop_t* loop) {
  return gy_loop_is_open(loop) ? gy_loop_read_clock(loop->core) : 0;
}

int gyre_loop_advance_time(uv_loop_t* loop, uint64_t duration_ns) {
  if (!gy_loop_is_open(loop) || !gy_is_simulated(loop->core))
    return UV_EINVAL;
  gy_core_t* core = loop->core;
  if (duration_ns > MAX_TIME_NS - core->now_ns)
    return UV_ERANGE;
  gy_loop_set_time(core, core->now_ns + duration_ns);
  gy_get_simulation(core)->busy_iteration_count = 0;
  return 0;
}

static void jump_to(gy_core_t* core, uint64_t time) {
  uint64_t duration_ns = subtract_saturating(time, core->now_ns);
  if (core->metrics.counts_idle_time)
    gy_metrics_add_idle(core, duration_ns);
  gyre_loop_advance_time(core->loop, duration_ns);
}

// Really waits, for at most `timeout_ns`. Returns false if an event or a message arrives first.
static bool sleep_until_timeout(gy_core_t* core, uint64_t timeout_ns) {
  uint64_t deadline = add_saturating(uv_hrtime(), timeout_ns);
  while (timeout_ns > 0) {
    if (!gy_message_queue_park(&core->messages))
      return false;
    unsigned event_count = gy_os_loop_poll(core, timeout_ns);
    gy_message_queue_unpark(&core->messages);
    if (gy_loop_has_events(core, event_count))
      return false;
    if (deadline != NO_DEADLINE)
      timeout_ns = subtract_saturating(deadline, uv_hrtime());
  }
  return true;
}

// Called when nothing is ready. Without a referenced timer or a job, the loop may be waiting for
// another thread or process, and jumps to unreferenced timers would never end. So each of those
// follows a real sleep, whose limit doubles until the virtual clock runs at the real clock's rate.
static void advance_or_sleep(gy_core_t* core) {
  gy_simulation_t* simulation = gy_get_simulation(core);
  uint64_t job_deadline = gy_simulated_pools_get_deadline(simulation);
  uint64_t deadline = min_u64(gy_wheel_get_earliest_deadline(&core->timers), job_deadline);
  if (deadline > MAX_TIME_NS) {
    sleep_until_timeout(core, NO_DEADLINE);
  } else if (job_deadline != NO_DEADLINE) {
    jump_to(core, deadline);
  } else if (gy_has_referenced_timer(core)) {
    simulation->max_sleep_ns = INITIAL_MAX_SLEEP_NS;
    jump_to(core, deadline);
  } else if (sleep_until_timeout(core,
                                 min_u64(deadline - core->now_ns, simulation->max_sleep_ns))) {
    simulation->max_sleep_ns = add_saturating(simulation->max_sleep_ns, simulation->max_sleep_ns);
    jump_to(core, deadline);
  }
}

// Returns true if the loop has a callback to run.
static bool collect_events(gy_core_t* core, gy_simulated_events_t* events) {
  gy_simulation_t* simulation = gy_get_simulation(core);
  gy_simulated_pools_run(core);
  events->kernel_count = gy_os_loop_poll_shuffled(core);
  events->socket_count = gy_simulated_tcp_poll(simulation);
  unsigned event_count = events->kernel_count + events->socket_count;
  if (event_count > 0)
    simulation->max_sleep_ns = INITIAL_MAX_SLEEP_NS;
  gy_wheel_advance(&core->timers, core->now_ns);
  return gy_loop_has_events(core, event_count) || !list_is_empty(&core->timers.due);
}

gy_simulated_events_t gy_simulation_poll(gy_core_t* core, bool may_wait) {
  if (++gy_get_simulation(core)->busy_iteration_count > BUSY_ITERATIONS_PER_MS)
    gyre_loop_advance_time(core->loop, NS_PER_MS);
  gy_simulated_events_t events = {0};
  while (!collect_events(core, &events) && may_wait) {
    advance_or_sleep(core);
    events.has_waited = true;
  }
  return events;
}

// Each batch is shuffled, so a weighted choice between the two makes every order equally likely.
void gy_simulation_dispatch(gy_core_t* core, gy_simulated_events_t events) {
  gy_simulation_t* simulation = gy_get_simulation(core);
  for (unsigned count = events.kernel_count + events.socket_count; count > 0; count--) {
    if (gy_simulation_draw(simulation, count) < events.kernel_count) {
      events.kernel_count--;
      gy_os_loop_dispatch_next(core);
    } else {
      gy_simulated_tcp_dispatch_next(simulation);
    }
  }
}
