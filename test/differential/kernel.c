// Makes scenarios deterministic by interposing clock_gettime, timerfd_settime and the epoll waits.
//
// The main thread has a virtual clock, which advances by whole milliseconds, and only when a wait
// would block or a scenario calls advance_time. Events are sorted by descending descriptor, an
// order that the kernel is also permitted to return.
#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "scenario.h"

#define EXPORTED __attribute__((visibility("default")))

// libc's headers give the parameters reserved names.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

static thread_local uint64_t virtual_now_ns;  // 0 on threads that use the real clock.
static uint64_t timerfd_deadline_ns;

void reset_virtual_clock(void) {
  virtual_now_ns = NS_PER_SECOND;
}

// Pins the process to one CPU, so that the worker runs only while the main thread is blocked or
// preempted.
void pin_to_one_cpu(void) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET((size_t)sched_getcpu(), &cpus);
  REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

void advance_time(unsigned duration_ms) {
  virtual_now_ns += duration_ms * NS_PER_MS;
}

EXPORTED int clock_gettime(clockid_t clock, struct timespec* time) {
  if (virtual_now_ns == 0 || (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE))
    return (int)syscall(SYS_clock_gettime, clock, time);
  time->tv_sec = (time_t)(virtual_now_ns / NS_PER_SECOND);
  time->tv_nsec = (long)(virtual_now_ns % NS_PER_SECOND);
  return 0;
}

// The process has one timerfd, set with a relative time. A time of 0 disarms it.
EXPORTED int timerfd_settime(int fd, int flags, const struct itimerspec* new_value,
                             struct itimerspec* old_value) {
  (void)fd, (void)old_value;
  REQUIRE(flags == 0);
  timerfd_deadline_ns = virtual_now_ns + (uint64_t)new_value->it_value.tv_sec * NS_PER_SECOND +
                        (uint64_t)new_value->it_value.tv_nsec;
  return 0;
}

// Both libraries store the descriptor in `data.fd`. The loop's internal descriptors have the lowest
// numbers, so they sort last.
static int compare_events(const void* left, const void* right) {
  int left_fd = ((const struct epoll_event*)left)->data.fd;
  int right_fd = ((const struct epoll_event*)right)->data.fd;
  return (left_fd < right_fd) - (left_fd > right_fd);
}

// Only the scenario's actions generate events, so nothing can become ready during a wait. If no
// event is ready, advances the virtual clock by the timeout instead of blocking.
static int wait_in_virtual_time(int fd, struct epoll_event* events, int max_events,
                                int64_t timeout_ns) {
  int count = (int)syscall(SYS_epoll_pwait, fd, events, max_events, 0, NULL, 0);
  int64_t timerfd_remaining_ns = (int64_t)(timerfd_deadline_ns - virtual_now_ns);
  if (timerfd_remaining_ns > 0 && timerfd_remaining_ns < timeout_ns)
    timeout_ns = timerfd_remaining_ns;
  REQUIRE(count > 0 || (count == 0 && timeout_ns >= 0));
  if (count == 0)
    virtual_now_ns += (uint64_t)timeout_ns;
  qsort(events, (size_t)count, sizeof *events, compare_events);
  return count;
}

EXPORTED int epoll_wait(int fd, struct epoll_event* events, int max_events, int timeout_ms) {
  return wait_in_virtual_time(fd, events, max_events, timeout_ms * (int64_t)NS_PER_MS);
}

EXPORTED int epoll_pwait(int fd, struct epoll_event* events, int max_events, int timeout_ms,
                         const sigset_t* mask) {
  (void)mask;
  return epoll_wait(fd, events, max_events, timeout_ms);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
