// An LD_PRELOAD library that delays the calling thread before randomly selected libc calls, to
// simulate preemption on a loaded system.
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/atomic.h"
#include "base/base.h"

#define EXPORTED __attribute__((visibility("default")))

static unsigned test_call_count;

// Uses getrandom, which has no user-space state, because this runs on any thread, in signal
// handlers and after fork.
static unsigned random_below(unsigned limit) {
  unsigned number = 0;
  return getrandom(&number, sizeof number, 0) < 0 ? 1 : number % limit;
}

// The probability decreases with each call, so that short tests are stalled and long tests still
// finish.
static void maybe_stall(void) {
  static const useconds_t delays_ms[] = {2, 6, 6, 12, 40, 120};
  int saved_errno = errno;
  if (random_below(16 + ATOMIC_ADD(&test_call_count, 1) / 4) == 0)
    usleep(1000 * delays_ms[random_below(COUNT_OF(delays_ms))]);
  errno = saved_errno;
}

// The harness calls chdir at the start of every test, so this resets the per-test call count.
EXPORTED int chdir(const char* path) {
  ATOMIC_STORE(&test_call_count, 0);
  return (int)syscall(SYS_chdir, path);
}

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
#define STALL_BEFORE(type, name, parameters, arguments)                \
  EXPORTED type name parameters {                                      \
    static void* real_function;                                        \
    if (ATOMIC_LOAD(&real_function) == NULL)                           \
      ATOMIC_STORE(&real_function, dlsym(RTLD_NEXT, #name));           \
    maybe_stall();                                                     \
    return (__extension__(type(*) parameters) real_function)arguments; \
  }

STALL_BEFORE(int, clock_gettime, (clockid_t id, struct timespec* now), (id, now))
STALL_BEFORE(int, close, (int fd), (fd))
STALL_BEFORE(int, epoll_ctl, (int epoll_fd, int operation, int fd, struct epoll_event* event),
             (epoll_fd, operation, fd, event))
STALL_BEFORE(int, poll, (struct pollfd * fds, nfds_t count, int timeout_ms),
             (fds, count, timeout_ms))
STALL_BEFORE(int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
STALL_BEFORE(ssize_t, read, (int fd, void* bytes, size_t size), (fd, bytes, size))
STALL_BEFORE(ssize_t, sendmsg, (int fd, const struct msghdr* message, int flags),
             (fd, message, flags))
STALL_BEFORE(ssize_t, write, (int fd, const void* bytes, size_t size), (fd, bytes, size))
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
