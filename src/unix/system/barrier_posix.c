// uv_barrier_t, implemented with pthread_barrier_t. Any thread.
#include "uv.h"

int uv_barrier_init(uv_barrier_t* barrier, unsigned int thread_count) {
  return -pthread_barrier_init(barrier, NULL, thread_count);
}

void uv_barrier_destroy(uv_barrier_t* barrier) {
  pthread_barrier_destroy(barrier);
}

int uv_barrier_wait(uv_barrier_t* barrier) {
  int result = pthread_barrier_wait(barrier);
  return result == PTHREAD_BARRIER_SERIAL_THREAD ? 1 : -result;
}
