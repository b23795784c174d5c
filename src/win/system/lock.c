// Mutexes, read-write locks, semaphores and condition variables. Any thread.
#include <limits.h>

#include "win/system/clock.h"
#include "win/system/error.h"

// A critical section is always recursive.
int uv_mutex_init(uv_mutex_t* mutex) {
  InitializeCriticalSection(mutex);
  return 0;
}

int uv_mutex_init_recursive(uv_mutex_t* mutex) {
  return uv_mutex_init(mutex);
}

void uv_mutex_destroy(uv_mutex_t* mutex) {
  DeleteCriticalSection(mutex);
}

void uv_mutex_lock(uv_mutex_t* mutex) {
  EnterCriticalSection(mutex);
}

int uv_mutex_trylock(uv_mutex_t* mutex) {
  return TryEnterCriticalSection(mutex) ? 0 : UV_EBUSY;
}

void uv_mutex_unlock(uv_mutex_t* mutex) {
  LeaveCriticalSection(mutex);
}

int uv_rwlock_init(uv_rwlock_t* lock) {
  InitializeSRWLock(lock);
  return 0;
}

void uv_rwlock_destroy(uv_rwlock_t* lock) {
  (void)lock;  // An SRWLOCK owns no resources.
}

void uv_rwlock_rdlock(uv_rwlock_t* lock) {
  AcquireSRWLockShared(lock);
}

int uv_rwlock_tryrdlock(uv_rwlock_t* lock) {
  return TryAcquireSRWLockShared(lock) ? 0 : UV_EBUSY;
}

void uv_rwlock_rdunlock(uv_rwlock_t* lock) {
  ReleaseSRWLockShared(lock);
}

void uv_rwlock_wrlock(uv_rwlock_t* lock) {
  AcquireSRWLockExclusive(lock);
}

int uv_rwlock_trywrlock(uv_rwlock_t* lock) {
  return TryAcquireSRWLockExclusive(lock) ? 0 : UV_EBUSY;
}

void uv_rwlock_wrunlock(uv_rwlock_t* lock) {
  ReleaseSRWLockExclusive(lock);
}

int uv_sem_init(uv_sem_t* semaphore, unsigned int value) {
  if (value > LONG_MAX)
    return UV_EINVAL;
  *semaphore = CreateSemaphoreW(NULL, (LONG)value, LONG_MAX, NULL);
  return gy_check_success(*semaphore != NULL);
}

void uv_sem_destroy(uv_sem_t* semaphore) {
  CloseHandle(*semaphore);
}

void uv_sem_post(uv_sem_t* semaphore) {
  ReleaseSemaphore(*semaphore, 1, NULL);
}

void uv_sem_wait(uv_sem_t* semaphore) {
  DWORD result = WaitForSingleObject(*semaphore, INFINITE);
  INVARIANT(result == WAIT_OBJECT_0 && "the semaphore is valid");
}

int uv_sem_trywait(uv_sem_t* semaphore) {
  DWORD result = WaitForSingleObject(*semaphore, 0);
  return result == WAIT_TIMEOUT ? UV_EAGAIN : gy_check_success(result == WAIT_OBJECT_0);
}

int uv_cond_init(uv_cond_t* condition) {
  InitializeConditionVariable(condition);
  return 0;
}

void uv_cond_destroy(uv_cond_t* condition) {
  (void)condition;  // A CONDITION_VARIABLE owns no resources.
}

void uv_cond_signal(uv_cond_t* condition) {
  WakeConditionVariable(condition);
}

void uv_cond_broadcast(uv_cond_t* condition) {
  WakeAllConditionVariable(condition);
}

void uv_cond_wait(uv_cond_t* condition, uv_mutex_t* mutex) {
  SleepConditionVariableCS(condition, mutex, INFINITE);
}

// A wait can end up to one timer tick early, and is then repeated for the remainder. If a mocked
// clock has not advanced, the whole of `wait_ms` counts as elapsed.
int uv_cond_timedwait(uv_cond_t* condition, uv_mutex_t* mutex, uint64_t timeout_ns) {
  do {
    uint64_t start_ns = uv_hrtime();
    DWORD wait_ms = gy_convert_timeout_to_ms(timeout_ns);
    if (SleepConditionVariableCS(condition, mutex, wait_ms))
      return 0;
    uint64_t elapsed_ns = subtract_saturating(uv_hrtime(), start_ns);
    timeout_ns = subtract_saturating(timeout_ns, elapsed_ns > 0 ? elapsed_ns : wait_ms * NS_PER_MS);
  } while (timeout_ns > 0);
  return UV_ETIMEDOUT;
}
