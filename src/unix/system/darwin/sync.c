// Semaphores and timed condition waits on macOS, which implements neither sem_init nor
// pthread_condattr_setclock. Any thread.
//
// Like a POSIX semaphore, a Mach semaphore can be posted from a signal handler. A forked child does
// not inherit it.
#include <limits.h>
#include <mach/mach.h>

#include "unix/system/timespec.h"
#include "uv.h"

// 68 years. A longer timeout overflows in the system's implementation.
#define MAX_TIMEOUT_NS (INT32_MAX * NS_PER_SECOND)

int uv_sem_init(uv_sem_t* semaphore, unsigned int value) {
  if (value > INT_MAX)
    return UV_EINVAL;
  kern_return_t result =
      semaphore_create(mach_task_self(), semaphore, SYNC_POLICY_FIFO, (int)value);
  if (result == KERN_SUCCESS)
    return 0;
  return result == KERN_INVALID_ARGUMENT ? UV_EINVAL : UV_ENOMEM;
}

void uv_sem_destroy(uv_sem_t* semaphore) {
  semaphore_destroy(mach_task_self(), *semaphore);
}

void uv_sem_post(uv_sem_t* semaphore) {
  semaphore_signal(*semaphore);
}

void uv_sem_wait(uv_sem_t* semaphore) {
  kern_return_t result = KERN_ABORTED;
  while (result == KERN_ABORTED)
    result = semaphore_wait(*semaphore);
  INVARIANT(result == KERN_SUCCESS && "the semaphore is valid");
}

int uv_sem_trywait(uv_sem_t* semaphore) {
  kern_return_t result = KERN_ABORTED;
  while (result == KERN_ABORTED)
    result = semaphore_timedwait(*semaphore, (mach_timespec_t){0, 0});
  if (result == KERN_SUCCESS)
    return 0;
  return result == KERN_OPERATION_TIMED_OUT ? UV_EAGAIN : UV_EINVAL;
}

int uv_cond_init(uv_cond_t* condition) {
  return -pthread_cond_init(condition, NULL);
}

int uv_cond_timedwait(uv_cond_t* condition, uv_mutex_t* mutex, uint64_t timeout_ns) {
  struct timespec timeout = ns_to_timespec(min_u64(timeout_ns, MAX_TIMEOUT_NS));
  return -pthread_cond_timedwait_relative_np(condition, mutex, &timeout);
}
