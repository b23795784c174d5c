// Collects the statistics that GYRE_STATS prints.
//
// A loop may still be running when another thread exits, so each loop's statistics have a lock,
// which is uncontended until then. Lock order: `process.lock`, a loop's lock.
#include "diagnostics/exit_stats.h"

#include <string.h>

#include "base/memory.h"
#include "diagnostics/pool_stats.h"
#include "os/thread.h"
#include "system/library.h"
#include "system/once.h"

typedef struct {
  gy_extension_t extension;
  unsigned fork_count;  // If this differs from the process's, the other members are the parent's.
  gy_link_t link;       // In `process.open_loops`.
  uv_mutex_t lock;      // Guards the members below.
  gyre_phase_t phase;
  bool has_jobs;  // At the start of `phase`, as is the next.
  uint64_t saturated_end_count;
  gy_loop_summary_t summary;
} measured_loop_t;

static struct {
  gy_once_t once;  // The child of a fork resets it, and starts again with no loops.
  unsigned fork_count;
  uv_mutex_t lock;  // Guards the members below.
  unsigned loop_count;
  gy_link_t open_loops;
  gy_process_summary_t summary;  // Of the closed loops.
} process;

// Returns the state of `core` with its lock held, or NULL if this process does not measure it.
static measured_loop_t* lock_loop(const gy_core_t* core) {
  measured_loop_t* loop = (measured_loop_t*)core->extensions[EXTENSION_EXIT_STATS];
  if (loop == NULL || loop->fork_count != process.fork_count)
    return NULL;
  uv_mutex_lock(&loop->lock);
  return loop;
}

static void on_phase_end(gy_core_t* core, gyre_phase_t next, uint64_t now) {
  measured_loop_t* loop = lock_loop(core);
  if (loop == NULL)
    return;
  uint64_t elapsed_ns = subtract_saturating(now, loop->summary.stats.last_update_time);
  loop->summary.with_jobs_ns += loop->has_jobs ? elapsed_ns : 0;
  // A loop submits nothing while it waits, so a saturation during its wait dates from the start.
  uint64_t saturated_end_count = gy_pool_stats_get_saturated_end_count();
  if (loop->phase == GYRE_PHASE_WAIT && loop->has_jobs &&
      (saturated_end_count != loop->saturated_end_count || gy_pool_stats_is_saturated()))
    loop->summary.saturated_ns += elapsed_ns;
  gy_loop_stats_end_phase(&loop->summary.stats, loop->phase, next, now);
  loop->phase = next;
  loop->has_jobs = core->jobs.count > 0;
  loop->saturated_end_count = saturated_end_count;
  uv_mutex_unlock(&loop->lock);
}

static void add_call(gy_core_t* core, uintptr_t function, const gy_text_t* label,
                     uint64_t duration_ns) {
  measured_loop_t* loop = lock_loop(core);
  if (loop == NULL)
    return;
  loop->summary.stats.callback_count += function != 0;
  gy_summary_add_call(&loop->summary, function, label != NULL ? label->bytes : "", duration_ns);
  uv_mutex_unlock(&loop->lock);
}

static void on_call_end(gy_core_t* core, const gy_call_t* call, gy_text_t* label, uint64_t now) {
  add_call(core, call->function, label, subtract_saturating(now, call->start_time));
}

static void on_span_end(gy_core_t* core, gy_text_t* label, uint64_t start_time, uint64_t now) {
  add_call(core, 0, label, subtract_saturating(now, start_time));
}

static const gy_observer_ops_t exit_stats_ops = {
    .call_end = on_call_end,
    .span_end = on_span_end,
    .phase_end = on_phase_end,
    .job_event = gy_pool_stats_add,
};

// The caller holds `process.lock`.
static void add_to_process_summary(measured_loop_t* loop) {
  uv_mutex_lock(&loop->lock);
  gy_loop_stats_add_time(&loop->summary.stats, loop->phase, uv_hrtime());
  gy_summary_add_loop(&process.summary, &loop->summary);
  uv_mutex_unlock(&loop->lock);
}

static void print_at_shutdown(void) {
  uv_mutex_lock(&process.lock);
  for (gy_link_t* link; (link = list_pop(&process.open_loops)) != NULL;)
    add_to_process_summary(CONTAINER_OF(link, measured_loop_t, link));
  gy_summary_print(&process.summary);
  memset(&process.summary, 0, sizeof process.summary);
  uv_mutex_unlock(&process.lock);
}

static void reset_after_fork(void) {
  process.fork_count++;
  gy_register_shutdown_hook(GLOBAL_STATS, NULL);
  ATOMIC_STORE(&process.once, 0);
  gy_pool_stats_reset();
}

// Runs again in the child after fork, where the lock may be held by a thread that does not exist.
static int init_process(void) {
  static bool is_observer;
  int error = is_observer ? 0 : gy_os_register_fork_handlers(NULL, NULL, reset_after_fork);
  if (error < 0)
    return error;
  if (!is_observer)
    gy_add_observer(OBSERVER_EXIT_STATS, &exit_stats_ops);
  is_observer = true;
  process.loop_count = 0;
  list_init(&process.open_loops);
  memset(&process.summary, 0, sizeof process.summary);
  return uv_mutex_init(&process.lock);
}

// Also runs in the child after fork, which reports only its own use of the loop.
static int register_loop(gy_extension_t* extension) {
  measured_loop_t* loop = (measured_loop_t*)extension;
  if (loop->summary.loop_count > 0 && loop->fork_count == process.fork_count)
    return 0;
  int error = gy_run_once(&process.once, init_process);
  if (error < 0 || (error = uv_mutex_init(&loop->lock)) < 0)
    return error;
  loop->fork_count = process.fork_count;
  loop->has_jobs = false;
  loop->summary = (gy_loop_summary_t){.loop_count = 1, .stats.last_update_time = uv_hrtime()};
  uv_mutex_lock(&process.lock);
  loop->summary.loop_number = ++process.loop_count;
  list_append(&process.open_loops, &loop->link);
  uv_mutex_unlock(&process.lock);
  gy_register_shutdown_hook(GLOBAL_STATS, print_at_shutdown);
  return 0;
}

static void close_measured_loop(gy_extension_t* extension) {
  measured_loop_t* loop = (measured_loop_t*)extension;
  if (loop->fork_count == process.fork_count) {
    uv_mutex_lock(&process.lock);
    if (list_is_linked(&loop->link))
      add_to_process_summary(loop);
    list_remove(&loop->link);
    uv_mutex_unlock(&process.lock);
    uv_mutex_destroy(&loop->lock);
  }
  gy_free(loop);
}

int gy_exit_stats_start(gy_core_t* core) {
  measured_loop_t* loop = gy_calloc(1, sizeof *loop);
  if (loop == NULL)
    return UV_ENOMEM;
  loop->extension = (gy_extension_t){.close = close_measured_loop, .after_fork = register_loop};
  int error = register_loop(&loop->extension);
  if (error < 0)
    gy_free(loop);
  else
    gy_replace_extension(core, EXTENSION_EXIT_STATS, &loop->extension);
  return error;
}
