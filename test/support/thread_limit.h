// Counts the threads that the library creates, and fails creation with EAGAIN once
// `remaining_thread_count` reaches 0. A program that includes this header must wrap pthread_create
// and __imp__beginthreadex.
#ifndef TEST_SUPPORT_THREAD_LIMIT_H
#define TEST_SUPPORT_THREAD_LIMIT_H

#include "base/atomic.h"
#include "support/harness.h"

static int remaining_thread_count;
static int created_thread_count;

static bool consume_thread_quota(void) {
  if (ATOMIC_SUBTRACT(&remaining_thread_count, 1) <= 0)
    return false;
  ATOMIC_ADD(&created_thread_count, 1);
  return true;
}

#ifdef _WIN32
typedef uintptr_t begin_thread_t(void*, unsigned, unsigned (*)(void*), void*, unsigned, unsigned*);
extern begin_thread_t* __real___imp__beginthreadex;

static uintptr_t begin_thread(void* security, unsigned stack_size, unsigned (*entry)(void*),
                              void* argument, unsigned flags, unsigned* id) {
  if (consume_thread_quota())
    return __real___imp__beginthreadex(security, stack_size, entry, argument, flags, id);
  errno = EAGAIN;
  return 0;
}

begin_thread_t* __wrap___imp__beginthreadex = begin_thread;
#else
int __real_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
int __wrap_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*entry)(void*), void* argument) {
  return consume_thread_quota() ? __real_pthread_create(thread, attributes, entry, argument)
                                : EAGAIN;
}
#endif

#endif
