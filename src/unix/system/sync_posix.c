// POSIX semaphores, and condition variables whose timeouts use CLOCK_MONOTONIC. Any thread.
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "unix/system/descriptor.h"
#include "unix/system/timespec.h"
#include "uv.h"

int uv_sem_init(uv_sem_t* semaphore, unsigned int value) {
  return gy_check_success(sem_init(semaphore, 0, value));
}

void uv_sem_destroy(uv_sem_t* semaphore) {
  sem_destroy(semaphore);
}

void uv_sem_post(uv_sem_t* semaphore) {
  sem_post(semaphore);
}

void uv_sem_wait(uv_sem_t* semaphore) {
  int result = 0;
  RETRY_ON_EINTR(result, sem_wait(semaphore));
  INVARIANT(result == 0 && "the semaphore is valid");
}

int uv_sem_trywait(uv_sem_t* semaphore) {
  int result = 0;
  RETRY_ON_EINTR(result, sem_trywait(semaphore));
  return gy_check_success(result);
}

int uv_cond_init(uv_cond_t* condition) {
  pthread_condattr_t attributes;
  int error = pthread_condattr_init(&attributes);
  if (error != 0)
    return -error;
  error = pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  if (error == 0)
    error = pthread_cond_init(condition, &attributes);
  pthread_condattr_destroy(&attributes);
  return -error;
}

#if defined(__linux__) && defined(SYS_clock_gettime) && !defined(__BIONIC__)
// Returns true, with the kernel's time in `*now`, if an interposed clock_gettime disagrees with it.
static bool is_clock_mocked(uint64_t* now) {
  long fields[2] = {0};  // The system call's timespec, which on a 32-bit system may not be libc's.
  if (syscall(SYS_clock_gettime, CLOCK_MONOTONIC, fields) == -1)
    return false;
  uint64_t kernel_time = (uint64_t)fields[0] * NS_PER_SECOND + (uint64_t)fields[1];
  bool is_mocked = kernel_time < *now || kernel_time > uv_hrtime();
  *now = kernel_time;
  return is_mocked;
}
#else
static bool is_clock_mocked(uint64_t*) {
  return false;
}
#endif

// The kernel compares the deadline with its own clock. libfaketime also interposes
// pthread_cond_timedwait, to convert a deadline from mocked time, so a deadline in the kernel's
// time has to bypass that function.
int uv_cond_timedwait(uv_cond_t* condition, uv_mutex_t* mutex, uint64_t timeout_ns) {
  uint64_t now = uv_hrtime();
  [[maybe_unused]] bool is_mocked = is_clock_mocked(&now);
  struct timespec deadline = ns_to_timespec(add_saturating(now, timeout_ns));
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 30)
  if (is_mocked)
    return -pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline);
#endif
  return -pthread_cond_timedwait(condition, mutex, &deadline);
}
