// Tests the epoll poller: its timerfd, seccomp filters, and a program that modifies the epoll set.
// WRAPS: timerfd_settime epoll_pwait eventfd
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "support/platform.h"
#include "support/seccomp.h"

static int last_timer_fd;
static int settime_call_count;

int __real_timerfd_settime(int, int, const struct itimerspec*, struct itimerspec*);
int __wrap_timerfd_settime(int, int, const struct itimerspec*, struct itimerspec*);
int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec* setting,
                           struct itimerspec* old_setting) {
  last_timer_fd = fd;
  settime_call_count++;
  return __real_timerfd_settime(fd, flags, setting, old_setting);
}

static int last_eventfd;

int __real_eventfd(unsigned count, int flags);
int __wrap_eventfd(unsigned count, int flags);
int __wrap_eventfd(unsigned count, int flags) {
  last_eventfd = __real_eventfd(count, flags);
  return last_eventfd;
}

static int wait_count;

int __real_epoll_pwait(int, struct epoll_event*, int, int, const sigset_t*);
int __wrap_epoll_pwait(int, struct epoll_event*, int, int, const sigset_t*);
int __wrap_epoll_pwait(int epoll_fd, struct epoll_event* events, int capacity, int timeout_ms,
                       const sigset_t* mask) {
  wait_count++;
  return __real_epoll_pwait(epoll_fd, events, capacity, timeout_ms, mask);
}

static uv_timer_t timer;
static int timer_call_count;

static void count_timer_call(uv_timer_t* handle) {
  timer_call_count++;
}

static unsigned denied_syscall;
static unsigned denied_error;

// Verifies that the loop blocks, with and without an embedder. A slower machine needs fewer
// epoll_pwait calls per timer, whereas a loop that spins makes thousands.
static int run_timers_under_filter(void) {
  enum { MAX_WAIT_COUNT = 8 };
  uv_loop_t child_loop;
  if (!deny_system_call(denied_syscall, denied_error) || uv_loop_init(&child_loop) ||
      uv_timer_init(&child_loop, &timer))
    return 1;
  for (int is_embedded = 0; is_embedded <= 1; is_embedded++) {
    if (is_embedded && uv_backend_fd(&child_loop) < 0)
      return 2;
    timer_call_count = wait_count = 0;
    gyre_timer_start(&timer, count_timer_call, 12500 * NS_PER_US, 0);
    uv_run(&child_loop, UV_RUN_ONCE);
    if (timer_call_count != 1 || wait_count > MAX_WAIT_COUNT)
      return 3;
  }
  return 0;
}

static void loop_blocks_when_seccomp_denies_a_syscall(void** state) {
  skip_if(is_emulated(), "qemu-user has no seccomp");
  const unsigned syscalls[] = {
      SYS_timerfd_create,  SYS_ppoll, SYS_fcntl, SYS_dup3,
#ifdef SYS_timerfd_settime
      SYS_timerfd_settime,
#endif
  };
  const unsigned errors[] = {ENOSYS, EPERM, EACCES, EINTR, EINVAL, EBADF};
  for (size_t i = 0; i < COUNT_OF(syscalls) * COUNT_OF(errors); i++) {
    denied_syscall = syscalls[i / COUNT_OF(errors)];
    denied_error = errors[i % COUNT_OF(errors)];
    // Skip fcntl with EINTR: at exit, the coverage runtime would retry its own fcntl indefinitely.
    if (denied_syscall != SYS_fcntl || denied_error != EINTR)
      assert_passes_in_child(run_timers_under_filter);
  }
}

static uv_async_t async;
static uv_file fds[2];

static void log_ready_and_close(uv_poll_t* handle, int status, int events) {
  assert_ok(status);
  log_event("ready");
  uv_close(HANDLE(handle), NULL);
}

static void run_short_timer(void) {
  uint64_t start_ns = uv_hrtime();
  timer_call_count = 0;
  uv_update_time(loop);
  assert_ok(uv_timer_start(&timer, count_timer_call, 3, 0));
  uv_run(loop, UV_RUN_ONCE);
  assert_int_equal(timer_call_count, 1);
  assert_true(uv_hrtime() - start_ns >= 3 * NS_PER_MS);
}

static void run_until_timerfd_is_armed(void) {
  assert_ok(uv_timer_init(loop, &timer));
  for (settime_call_count = 0; settime_call_count == 0;)
    run_short_timer();
}

static void short_timer_fires_after_its_timerfd_is_replaced(void** state) {
  run_until_timerfd_is_armed();
  int foreign_fd = last_timer_fd;
  assert_int_equal(dup2(STDERR_FILENO, foreign_fd), foreign_fd);
  for (settime_call_count = 0; settime_call_count == 0;)
    run_short_timer();
  run_short_timer();
  assert_int_equal(settime_call_count, 1);
  assert_ok(close(foreign_fd));
  assert_true(uv_backend_fd(loop) >= 0);
}

static void expired_timerfd_does_not_leave_backend_fd_readable(void** state) {
  run_until_timerfd_is_armed();
  struct pollfd backend = {.fd = uv_backend_fd(loop), .events = POLLIN};
  run_short_timer();
  uv_run(loop, UV_RUN_NOWAIT);
  assert_int_equal(poll(&backend, 1, 10), 0);
}

// Replaces descriptor `fd` with `new_fd`.
static void move_descriptor(int new_fd, int fd) {
  assert_int_equal(dup2(new_fd, fd), fd);
  assert_ok(close(new_fd));
}

static void foreign_timerfd_keeps_its_setting(void** state) {
  run_until_timerfd_is_armed();
  int foreign_fd = last_timer_fd;
  struct itimerspec setting = {.it_interval.tv_sec = 7, .it_value.tv_sec = 7200};
  move_descriptor(timerfd_create(CLOCK_MONOTONIC, 0), foreign_fd);
  assert_ok(timerfd_settime(foreign_fd, 0, &setting, NULL));
  for (settime_call_count = 0; settime_call_count == 0;)
    run_short_timer();
  assert_ok(timerfd_gettime(foreign_fd, &setting));
  assert_int_equal(setting.it_interval.tv_sec, 7);
  assert_in_range(setting.it_value.tv_sec, 3600, 7200);
  assert_ok(close(foreign_fd));
}

static void send_between_runs_does_not_write_to_a_foreign_eventfd(void** state) {
  int wake_fd = last_eventfd;
  assert_ok(uv_async_init(loop, &async, NULL));
  assert_true(uv_backend_fd(loop) >= 0);
  move_descriptor(eventfd(0, EFD_NONBLOCK), wake_fd);
  assert_ok(uv_async_send(&async));
  assert_int_equal(eventfd_read(wake_fd, &(eventfd_t){0}), -1);
  assert_ok(close(wake_fd));
}

// uvloop removes descriptors from the epoll set with its own epoll_ctl calls.
static void watcher_works_after_external_epoll_ctl(void** state) {
  static uv_poll_t watchers[2];
  int epoll_fd = uv_backend_fd(loop);
  assert_ok(uv_pipe(fds, 0, 0));
  assert_ok(uv_poll_init(loop, &watchers[0], fds[0]));
  assert_ok(uv_poll_init(loop, &watchers[1], fds[1]));
  assert_ok(uv_poll_start(&watchers[1], UV_DISCONNECT, log_ready_and_close));
  uv_run(loop, UV_RUN_NOWAIT);
  assert_ok(epoll_ctl(epoll_fd, EPOLL_CTL_DEL, fds[1], NULL));
  assert_ok(uv_poll_start(&watchers[1], UV_WRITABLE, log_ready_and_close));
  RUN_UNTIL(strcmp(get_event_log(), "ready") == 0);

  assert_ok(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fds[0], &(struct epoll_event){0}));
  assert_ok(uv_poll_start(&watchers[0], UV_READABLE, log_ready_and_close));
  assert_int_equal(write(fds[1], "x", 1), 1);
  RUN_UNTIL(strcmp(get_event_log(), "ready ready") == 0);
  assert_ok(close(fds[0]));
  assert_ok(close(fds[1]));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(loop_blocks_when_seccomp_denies_a_syscall),
      TEST(foreign_timerfd_keeps_its_setting),
      TEST(send_between_runs_does_not_write_to_a_foreign_eventfd),
      TEST(short_timer_fires_after_its_timerfd_is_replaced),
      TEST(expired_timerfd_does_not_leave_backend_fd_readable),
      TEST(watcher_works_after_external_epoll_ctl),
  };
  return RUN_TESTS(tests, argc, argv);
}
