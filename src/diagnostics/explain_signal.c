// Implements diagnostics/explain_signal.h.
//
// The signal handler only posts a semaphore. A thread then sends to an internal async handle of
// each loop, and reports the loops that have not responded after RESPONSE_TIMEOUT_MS. Each loop
// prints its own report, on its own thread.
#include "diagnostics/explain_signal.h"

#include "base/memory.h"
#include "core/handle.h"
#include "diagnostics/text.h"
#include "os/thread.h"
#include "process/signal_registry.h"
#include "system/library.h"
#include "system/once.h"

enum { RESPONSE_TIMEOUT_MS = 500, CHECK_INTERVAL_MS = 10 };

typedef struct {
  gy_extension_t extension;
  uv_async_t request_async;
  unsigned fork_count;  // If this differs from the process's, `link` is in the parent's list.
  gy_link_t link;
  bool is_requested;
} explained_loop_t;

static struct {
  gy_once_t once;  // The child of a fork resets it, and starts again with no loops.
  int signum;      // Atomic.
  unsigned fork_count;
  int has_run;     // Atomic.
  int is_running;  // Atomic: `thread` exists, and `semaphore` may be posted.
  uv_thread_t thread;
  uv_sem_t semaphore;
  uv_mutex_t lock;  // Guards `loops` and their `is_requested`, and keeps reports from interleaving.
  gy_link_t loops;
} explainer;

// Async-signal-safe.
static void on_signal(int signum) {
  if (ATOMIC_LOAD(&explainer.is_running) && signum == ATOMIC_LOAD(&explainer.signum))
    uv_sem_post(&explainer.semaphore);
}

static void handle_explain_signal(uv_async_t* request_async) {
  explained_loop_t* loop = CONTAINER_OF(request_async, explained_loop_t, request_async);
  if (loop->fork_count != explainer.fork_count)
    return;
  uv_mutex_lock(&explainer.lock);
  if (loop->is_requested)
    gyre_loop_explain(loop->request_async.loop, stderr);
  loop->is_requested = false;
  uv_mutex_unlock(&explainer.lock);
}

static void send_requests(void) {
  uv_mutex_lock(&explainer.lock);
  gy_print_process_heading("loops");
  if (list_is_empty(&explainer.loops))
    (void)fprintf(stderr, "process %ld has no open loop\n", (long)uv_os_getpid());
  LIST_FOR_EACH (link, &explainer.loops) {
    explained_loop_t* loop = CONTAINER_OF(link, explained_loop_t, link);
    loop->is_requested = true;
    uv_async_send(&loop->request_async);
  }
  uv_mutex_unlock(&explainer.lock);
}

static void print_unresponsive_loop(const uv_loop_t* loop) {
  gyre_phase_t phase = ATOMIC_LOAD_RELAXED(&loop->core->observed.phase);
  if (phase == GYRE_PHASE_OUTSIDE)
    (void)fprintf(stderr, "loop %p cannot respond until it runs: no thread is in uv_run\n",
                  (const void*)loop);
  else
    (void)fprintf(stderr,
                  "loop %p cannot respond until it resumes: it is blocked in the %s phase\n",
                  (const void*)loop, gyre_phase_name(phase));
}

// Returns true if every loop has responded. Prints the others if `is_timed_out` is set.
static bool check_responses(bool is_timed_out) {
  bool is_complete = true;
  uv_mutex_lock(&explainer.lock);
  LIST_FOR_EACH (link, &explainer.loops) {
    explained_loop_t* loop = CONTAINER_OF(link, explained_loop_t, link);
    is_complete &= !loop->is_requested;
    if (loop->is_requested && is_timed_out)
      print_unresponsive_loop(loop->request_async.loop);
  }
  uv_mutex_unlock(&explainer.lock);
  return is_complete;
}

static void run_explainer(void* unused) {
  (void)unused;
  uv_thread_setname("gyre-explain");
  for (;;) {
    uv_sem_wait(&explainer.semaphore);
    while (uv_sem_trywait(&explainer.semaphore) == 0)
      continue;
    if (!ATOMIC_LOAD(&explainer.is_running))
      return;
    send_requests();
    for (int elapsed_ms = 0; !check_responses(elapsed_ms == RESPONSE_TIMEOUT_MS) &&
                             elapsed_ms < RESPONSE_TIMEOUT_MS && ATOMIC_LOAD(&explainer.is_running);
         elapsed_ms += CHECK_INTERVAL_MS)
      gy_os_thread_sleep(CHECK_INTERVAL_MS * NS_PER_MS);
  }
}

// The semaphore is not destroyed, because a handler on another thread may be posting it.
static void stop_at_shutdown(void) {
  gy_os_restore_signal(ATOMIC_LOAD(&explainer.signum));
  if (!ATOMIC_EXCHANGE(&explainer.is_running, 0))
    return;
  uv_sem_post(&explainer.semaphore);
  uv_thread_join(&explainer.thread);
}

static void reset_after_fork(void) {
  explainer.fork_count++;
  ATOMIC_STORE(&explainer.is_running, 0);
  ATOMIC_STORE(&explainer.once, 0);
}

// Runs again in the child after fork, which has no thread, and whose lock may be held.
static int start_explainer(void) {
  list_init(&explainer.loops);
  int error = uv_mutex_init(&explainer.lock);
  if (error < 0)
    return error;
  if ((error = uv_sem_init(&explainer.semaphore, 0)) == 0) {
    error = gy_os_thread_create_internal(&explainer.thread, run_explainer, NULL);
    ATOMIC_STORE(&explainer.is_running, error == 0);
    if (error == 0)
      return 0;
    uv_sem_destroy(&explainer.semaphore);
  }
  uv_mutex_destroy(&explainer.lock);
  return error;
}

// Also runs in the child after fork.
static int register_loop(gy_extension_t* extension) {
  explained_loop_t* loop = (explained_loop_t*)extension;
  int error = gy_run_once(&explainer.once, start_explainer);
  if (error < 0 || (loop->link.next != NULL && loop->fork_count == explainer.fork_count))
    return error;
  // The parent responds to a request from before the fork.
  loop->request_async.ops->after_fork(AS_HANDLE(&loop->request_async));
  loop->is_requested = false;
  loop->fork_count = explainer.fork_count;
  uv_mutex_lock(&explainer.lock);
  list_append(&explainer.loops, &loop->link);
  uv_mutex_unlock(&explainer.lock);
  return 0;
}

static void close_explained_loop(gy_extension_t* extension) {
  explained_loop_t* loop = (explained_loop_t*)extension;
  if (loop->link.next != NULL && loop->fork_count == explainer.fork_count) {
    uv_mutex_lock(&explainer.lock);
    list_remove(&loop->link);
    uv_mutex_unlock(&explainer.lock);
  }
  gy_handle_close_internal(AS_HANDLE(&loop->request_async));
  gy_free(loop);
}

static int catch_signal(void) {
  static bool has_fork_handler;
  int error = has_fork_handler ? 0 : gy_os_register_fork_handlers(NULL, NULL, reset_after_fork);
  has_fork_handler = error == 0;
  if (error < 0 || (error = gy_os_signal_init()) < 0)
    return error;
  gy_signal_set_listener(on_signal);
  gy_register_shutdown_hook(GLOBAL_EXPLAIN, stop_at_shutdown);
  return gy_os_intercept_signal(ATOMIC_LOAD(&explainer.signum));
}

int gy_explain_signal_start(gy_core_t* core, int signum) {
  static gy_once_t catch_once;
  ATOMIC_STORE(&explainer.signum, signum);
  int error = gy_run_once(&catch_once, catch_signal);
  if (error < 0)
    return error;
  explained_loop_t* loop = gy_calloc(1, sizeof *loop);
  if (loop == NULL)
    return UV_ENOMEM;
  loop->extension = (gy_extension_t){.close = close_explained_loop, .after_fork = register_loop};
  uv_async_init(core->loop, &loop->request_async, handle_explain_signal);
  gy_handle_mark_internal(AS_HANDLE(&loop->request_async));
  error = register_loop(&loop->extension);
  if (error < 0)
    close_explained_loop(&loop->extension);
  else
    gy_replace_extension(core, EXTENSION_EXPLAIN, &loop->extension);
  return error;
}

void gy_explain_signal_enter_run(void) {
  if (!ATOMIC_LOAD_RELAXED(&explainer.has_run) && ATOMIC_LOAD(&explainer.is_running) &&
      !ATOMIC_EXCHANGE(&explainer.has_run, 1))
    gy_os_intercept_signal(ATOMIC_LOAD(&explainer.signum));
}
