// Fault injection scenarios for loops, embedding, fork, the thread pool and signals.

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/atomic.h"
#include "faults/scenario.h"
#include "gyre.h"

static struct {
  unsigned timers, phases, asyncs, tasks, signals, readable, fs_events;
  unsigned jobs_run, jobs_cancelled;
} counts;

static void on_timer(uv_timer_t* timer) {
  counts.timers++;
}

static void on_idle(uv_idle_t* idle) {
  counts.phases++;
  uv_idle_stop(idle);
}

static void on_prepare(uv_prepare_t* prepare) {
  counts.phases++;
  uv_prepare_stop(prepare);
}

static void on_check(uv_check_t* check) {
  counts.phases++;
  uv_check_stop(check);
}

static void on_async(uv_async_t* async) {
  counts.asyncs++;
}

static void on_signal(uv_signal_t* handle, int signum) {
  counts.signals++;
}

static void on_readable(uv_poll_t* poll, int status, int events) {
  if (CHECK_RESULT(status) && (events & UV_READABLE))
    counts.readable++;
  uv_poll_stop(poll);
}

static void on_file_event(uv_fs_event_t* handle, const char* name, int events, int status) {
  counts.fs_events += CHECK_RESULT(status);
}

static void test_loop_init(void) {
  uv_loop_t* new_loop = NEW(uv_loop_t);
  TRY(uv_loop_init(new_loop));
  EXPECT(uv_run(new_loop, UV_RUN_NOWAIT) == 0);
  EXPECT(uv_loop_close(new_loop) == 0);
  free(new_loop);
  TRY((new_loop = uv_loop_new()) != NULL ? 0 : UV_ENOMEM);
  if (!is_scenario_aborted())
    uv_loop_delete(new_loop);
  TRY(uv_default_loop() != NULL ? 0 : UV_ENOMEM);
  EXPECT(uv_loop_close(uv_default_loop()) == 0);
}

static void start_timer(uint64_t timeout_ms) {
  uv_timer_t* timer = NEW(uv_timer_t);
  TRY(uv_timer_init(loop, timer));
  TRY(uv_timer_start(timer, on_timer, timeout_ms, 0));
}

static void send_async_after_delay(void* async) {
  usleep(1000);
  uv_async_send(async);
}

static void test_loop_iteration(void) {
  memset(&counts, 0, sizeof counts);
  TRY(uv_loop_configure(loop, UV_METRICS_IDLE_TIME));
  TRY(uv_loop_configure(loop, UV_LOOP_BLOCK_SIGNAL, SIGPROF));
  uv_idle_t* idle = NEW(uv_idle_t);
  uv_prepare_t* prepare = NEW(uv_prepare_t);
  uv_check_t* check = NEW(uv_check_t);
  TRY(uv_idle_init(loop, idle));
  TRY(uv_idle_start(idle, on_idle));
  TRY(uv_prepare_init(loop, prepare));
  TRY(uv_prepare_start(prepare, on_prepare));
  TRY(uv_check_init(loop, check));
  TRY(uv_check_start(check, on_check));
  uint64_t start_ns = uv_hrtime();
  uv_update_time(loop);
  start_timer(2);
  RUN_UNTIL(counts.timers == 1);
  EXPECT(counts.phases == 3);
  EXPECT(uv_hrtime() - start_ns >= 2 * NS_PER_MS);

  uv_async_t* async = NEW(uv_async_t);
  uv_thread_t sender;
  TRY(uv_async_init(loop, async, on_async));
  TRY(uv_thread_create(&sender, send_async_after_delay, async));
  RUN_UNTIL(counts.asyncs == 1);
  TRY(uv_thread_join(&sender));
}

static void on_posted_task(gyre_task_t* task) {
  counts.tasks++;
}

static void post_task_after_delay(void* task) {
  usleep(1000);
  REQUIRE(gyre_loop_post_task(loop, task, on_posted_task) == 0);
}

// The second task has to wake the loop, and the third is inherited by uv_loop_fork.
static void test_posted_tasks(void) {
  static gyre_task_t task;
  uv_thread_t sender;
  memset(&counts, 0, sizeof counts);
  uv_async_t* keep_alive_handle = NEW(uv_async_t);
  TRY(uv_async_init(loop, keep_alive_handle, NULL));
  TRY(gyre_loop_post_task(loop, &task, on_posted_task));
  RUN_UNTIL(counts.tasks == 1);
  TRY(uv_thread_create(&sender, post_task_after_delay, &task));
  if (is_scenario_aborted())
    return;
  ALWAYS_RUN_UNTIL(counts.tasks == 2);
  REQUIRE(uv_thread_join(&sender) == 0);
  TRY(gyre_loop_post_task(loop, &task, on_posted_task));
  TRY(uv_loop_fork(loop));
  RUN_UNTIL(counts.tasks == 3);
}

// Creates a pipe and starts `watcher` on its read end, which is stored in `read_fd`. Returns the
// write end.
static int watch_pipe(uv_poll_t* watcher, int* read_fd) {
  int fds[2];
  REQUIRE(pipe(fds) == 0);
  *read_fd = track_fd(fds[0]);
  track_fd(fds[1]);
  TRY(uv_poll_init(loop, watcher, fds[0]));
  TRY(uv_poll_start(watcher, UV_READABLE, on_readable));
  return fds[1];
}

static void test_poll_handle(void) {
  memset(&counts, 0, sizeof counts);
  int read_fd = -1;
  uv_poll_t* watcher = NEW(uv_poll_t);
  int write_fd = watch_pipe(watcher, &read_fd);
  uv_run(loop, UV_RUN_NOWAIT);
  TRY(uv_poll_start(watcher, UV_READABLE | UV_DISCONNECT, on_readable));
  REQUIRE(write(write_fd, "x", 1) == 1);
  RUN_UNTIL(counts.readable == 1);
}

// If a duplicated descriptor is closed while it is registered, epoll keeps reporting it until the
// library rebuilds the epoll instance.
static void test_epoll_rebuild(void) {
  memset(&counts, 0, sizeof counts);
  int read_fd = -1;
  uv_poll_t* watcher = NEW(uv_poll_t);
  int write_fd = watch_pipe(watcher, &read_fd);
  uv_run(loop, UV_RUN_NOWAIT);
  if (is_scenario_aborted())
    return;
  track_fd(dup(read_fd));
  untrack_fd(read_fd);
  REQUIRE(close(read_fd) == 0);
  REQUIRE(write(write_fd, "x", 1) == 1);
  close_and_free(watcher);
  uv_run(loop, UV_RUN_NOWAIT);
  test_poll_handle();
}

static void test_embedded_loop(void) {
  memset(&counts, 0, sizeof counts);
  struct pollfd backend = {.events = POLLIN};
  int read_fd = -1;
  int write_fd = watch_pipe(NEW(uv_poll_t), &read_fd);
  TRY(backend.fd = uv_backend_fd(loop));
  start_timer(1);
  REQUIRE(write(write_fd, "x", 1) == 1);
  while (!is_scenario_aborted() && counts.timers + counts.readable < 2) {
    REQUIRE(poll(&backend, 1, -1) == 1);
    uv_run(loop, UV_RUN_NOWAIT);
  }
}

static void test_epoll_fd_closed(void) {
  memset(&counts, 0, sizeof counts);
  int read_fd = -1;
  int epoll_fd = -1;
  int write_fd = watch_pipe(NEW(uv_poll_t), &read_fd);
  TRY(epoll_fd = uv_backend_fd(loop));
  // Closes the epoll descriptor, and the poller's eventfd and timerfd.
  for (int fd = 0; fd < 64 && !is_scenario_aborted(); fd++) {
    struct statfs status;
    if (fstatfs(fd, &status) == 0 && status.f_type == ANON_INODE_FS_MAGIC)
      REQUIRE(close(fd) == 0);
  }
  EXPECT(fcntl(epoll_fd, F_GETFD) == -1);
  EXPECT(write(write_fd, "x", 1) == 1);
  RUN_UNTIL(counts.readable == 1);
}

static void test_signals(void) {
  memset(&counts, 0, sizeof counts);
  uv_signal_t* persistent = NEW(uv_signal_t);
  uv_signal_t* oneshot = NEW(uv_signal_t);
  TRY(uv_signal_init(loop, persistent));
  TRY(uv_signal_init(loop, oneshot));
  TRY(uv_signal_start(persistent, on_signal, SIGUSR1));
  TRY(uv_signal_start_oneshot(oneshot, on_signal, SIGUSR2));
  TRY(uv_kill(getpid(), SIGUSR1));
  TRY(uv_kill(getpid(), SIGUSR2));
  RUN_UNTIL(counts.signals == 2);
  TRY(uv_signal_stop(persistent));
}

// uv_loop_fork does the same work whether or not the process has forked, so no fork is needed.
static void test_loop_fork(void) {
  memset(&counts, 0, sizeof counts);
  int read_fd = -1;
  int write_fd = watch_pipe(NEW(uv_poll_t), &read_fd);
  uv_signal_t* signal_watcher = NEW(uv_signal_t);
  uv_fs_event_t* file_watcher = NEW(uv_fs_event_t);
  TRY(uv_signal_init(loop, signal_watcher));
  TRY(uv_signal_start(signal_watcher, on_signal, SIGUSR1));
  TRY(uv_fs_event_init(loop, file_watcher));
  TRY(uv_fs_event_start(file_watcher, on_file_event, ".", 0));
  uv_run(loop, UV_RUN_NOWAIT);
  TRY(uv_loop_fork(loop));
  EXPECT(write(write_fd, "x", 1) == 1);
  EXPECT(raise(SIGUSR1) == 0);
  create_pattern_file("new", 0);
  RUN_UNTIL(counts.readable == 1 && counts.signals == 1 && counts.fs_events > 0);
}

static void count_job(uv_work_t* request) {
  ATOMIC_ADD(&counts.jobs_run, 1);
}

static void on_job_done(uv_work_t* request, int status) {
  counts.jobs_cancelled += status == UV_ECANCELED;
  FINISH_REQUEST(request, status == UV_ECANCELED ? 0 : status);
}

static void test_queue_work(void) {
  enum { JOB_COUNT = 6 };
  memset(&counts, 0, sizeof counts);
  uv_work_t* last_request = NULL;
  for (int i = 0; i < JOB_COUNT; i++)
    SUBMIT_REQUEST(uv_work_t, uv_queue_work(loop, last_request = request, count_job, on_job_done));
  bool is_cancelled = !is_scenario_aborted() && uv_cancel((uv_req_t*)last_request) == 0;
  RUN_UNTIL(get_pending_request_count() == 0);
  EXPECT(counts.jobs_cancelled == is_cancelled && counts.jobs_run + is_cancelled == JOB_COUNT);
}

static void test_custom_pool(void) {
  memset(&counts, 0, sizeof counts);
  gyre_pool_t pool;
  gyre_pool_figures_t stats;
  TRY(gyre_pool_init(&pool, 2));
  if (is_scenario_aborted())
    return;
  TRY(gyre_pool_resize(&pool, 3));
  SUBMIT_REQUEST(uv_work_t,
                 gyre_pool_queue(&pool, loop, request, GYRE_PRIORITY_HIGH, count_job, on_job_done));
  TRY(gyre_pool_resize(&pool, 1));
  ALWAYS_RUN_UNTIL(get_pending_request_count() == 0);
  TRY(gyre_pool_figures(&pool, &stats));
  EXPECT(counts.jobs_run == 1 && stats.finished == 1);
  REQUIRE(gyre_pool_close(&pool) == 0);
}

static unsigned started_job_count;  // Atomic.

// Has a timeout, since an overflow worker that cannot start leaves the file request to this worker.
static void block_worker(uv_work_t* request) {
  ATOMIC_ADD(&started_job_count, 1);
  for (int i = 0; i < 100 && ATOMIC_LOAD(&counts.fs_events) == 0; i++)
    usleep(1000);
}

static void on_stat(uv_fs_t* request) {
  ssize_t result = request->result;
  ATOMIC_ADD(&counts.fs_events, 1);
  uv_fs_req_cleanup(request);
  FINISH_REQUEST(request, result);
}

static void test_overflow_worker(void) {
  memset(&counts, 0, sizeof counts);
  started_job_count = 0;
  REQUIRE(setenv("UV_THREADPOOL_SIZE", "2", 1) == 0);
  for (int i = 0; i < 2; i++)
    SUBMIT_REQUEST(uv_work_t, uv_queue_work(loop, request, block_worker, on_job_done));
  // Until both workers are in their jobs, the file request would not be starved.
  for (int i = 0; i < 100 && !is_scenario_aborted() && ATOMIC_LOAD(&started_job_count) < 2; i++)
    usleep(1000);
  SUBMIT_REQUEST(uv_fs_t, uv_fs_stat(loop, request, ".", on_stat));
  RUN_UNTIL(get_pending_request_count() == 0);
}

const scenario_t loop_scenarios[] = {
    {"overflow_worker", test_overflow_worker, NULL},
    {"loop_init", test_loop_init, NULL},
    {"loop_iteration", test_loop_iteration, NULL},
    {"loop_iteration_without_timerfd", test_loop_iteration, " timerfd_create "},
    {"posted_tasks", test_posted_tasks, NULL},
    {"poll_handle", test_poll_handle, NULL},
    {"epoll_rebuild", test_epoll_rebuild, NULL},
    {"epoll_fd_closed", test_epoll_fd_closed, NULL},
    {"embedded_loop", test_embedded_loop, NULL},
    {"signals", test_signals, NULL},
    {"loop_fork", test_loop_fork, NULL},
    {"queue_work", test_queue_work, NULL},
    {"custom_pool", test_custom_pool, NULL},
    {0},
};
