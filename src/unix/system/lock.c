// Mutexes, read-write locks, and the condition variable functions that all pthreads systems share.
// Any thread.
//
// Acquiring a valid lock cannot fail. If it did, the caller would continue without the lock, and
// these functions cannot return an error, so a failure is an invariant violation.
#include <sched.h>

#include "base/base.h"
#include "uv.h"

static int translate_trylock_error(int error) {
  return error == EAGAIN ? UV_EBUSY : -error;
}

int uv_mutex_init(uv_mutex_t* mutex) {
  return -pthread_mutex_init(mutex, NULL);
}

int uv_mutex_init_recursive(uv_mutex_t* mutex) {
  pthread_mutexattr_t attributes;
  int error = pthread_mutexattr_init(&attributes);
  if (error != 0)
    return -error;
  error = pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  if (error == 0)
    error = pthread_mutex_init(mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
  return -error;
}

void uv_mutex_destroy(uv_mutex_t* mutex) {
  pthread_mutex_destroy(mutex);
}

void uv_mutex_lock(uv_mutex_t* mutex) {
  INVARIANT(pthread_mutex_lock(mutex) == 0);
}

int uv_mutex_trylock(uv_mutex_t* mutex) {
  return translate_trylock_error(pthread_mutex_trylock(mutex));
}

void uv_mutex_unlock(uv_mutex_t* mutex) {
  pthread_mutex_unlock(mutex);
}

int uv_rwlock_init(uv_rwlock_t* lock) {
  return -pthread_rwlock_init(lock, NULL);
}

void uv_rwlock_destroy(uv_rwlock_t* lock) {
  pthread_rwlock_destroy(lock);
}

void uv_rwlock_rdlock(uv_rwlock_t* lock) {
  int error = 0;
  // EAGAIN means that the lock has its maximum number of readers.
  while ((error = pthread_rwlock_rdlock(lock)) == EAGAIN)
    sched_yield();
  INVARIANT(error == 0 && "the lock is valid, and this thread is not its writer");
}

int uv_rwlock_tryrdlock(uv_rwlock_t* lock) {
  return translate_trylock_error(pthread_rwlock_tryrdlock(lock));
}

void uv_rwlock_rdunlock(uv_rwlock_t* lock) {
  pthread_rwlock_unlock(lock);
}

void uv_rwlock_wrlock(uv_rwlock_t* lock) {
  INVARIANT(pthread_rwlock_wrlock(lock) == 0);
}

int uv_rwlock_trywrlock(uv_rwlock_t* lock) {
  return translate_trylock_error(pthread_rwlock_trywrlock(lock));
}

void uv_rwlock_wrunlock(uv_rwlock_t* lock) {
  pthread_rwlock_unlock(lock);
}

void uv_cond_destroy(uv_cond_t* condition) {
  pthread_cond_destroy(condition);
}

void uv_cond_signal(uv_cond_t* condition) {
  pthread_cond_signal(condition);
}

void uv_cond_broadcast(uv_cond_t* condition) {
  pthread_cond_broadcast(condition);
}

void uv_cond_wait(uv_cond_t* condition, uv_mutex_t* mutex) {
  // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): the caller loops.
  INVARIANT(pthread_cond_wait(condition, mutex) == 0);
}
