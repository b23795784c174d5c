// A barrier built from a mutex and a condition variable, for systems that have no native barrier,
// or one that cannot be destroyed while threads are still returning from the wait. A uv_barrier_t
// stores a pointer to the heap-allocated state. Any thread.
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "os/thread.h"
#include "uv.h"

typedef struct {
  uv_mutex_t lock;  // Guards the other members.
  uv_cond_t condition;
  unsigned thread_count;
  unsigned arrived_count;  // Threads that have reached the barrier in this generation.
  unsigned waiter_count;   // Threads of any generation that are inside uv_barrier_wait.
  uint64_t generation;
} barrier_state_t;

static barrier_state_t* get_state(const uv_barrier_t* barrier) {
  void* state = NULL;
  memcpy(&state, barrier, sizeof state);
  return state;
}

int uv_barrier_init(uv_barrier_t* barrier, unsigned int thread_count) {
  if (thread_count == 0)
    return UV_EINVAL;
  void* allocation = gy_calloc(1, sizeof(barrier_state_t));
  barrier_state_t* state = allocation;
  int error = state == NULL ? UV_ENOMEM : uv_mutex_init(&state->lock);
  if (error == 0 && (error = uv_cond_init(&state->condition)) < 0)
    uv_mutex_destroy(&state->lock);
  if (error < 0) {
    gy_free(state);
    return error;
  }
  state->thread_count = thread_count;
  memcpy(barrier, &allocation, sizeof allocation);
  return 0;
}

void uv_barrier_destroy(uv_barrier_t* barrier) {
  barrier_state_t* state = get_state(barrier);
  uv_mutex_lock(&state->lock);
  while (state->waiter_count > 0)
    WITHOUT_CANCELLATION(uv_cond_wait(&state->condition, &state->lock));
  uv_mutex_unlock(&state->lock);
  uv_cond_destroy(&state->condition);
  uv_mutex_destroy(&state->lock);
  gy_free(state);
}

int uv_barrier_wait(uv_barrier_t* barrier) {
  barrier_state_t* state = get_state(barrier);
  uv_mutex_lock(&state->lock);
  bool is_last = ++state->arrived_count == state->thread_count;
  if (is_last) {
    state->arrived_count = 0;
    state->generation++;
  } else {
    state->waiter_count++;
    for (uint64_t generation = state->generation; generation == state->generation;)
      WITHOUT_CANCELLATION(uv_cond_wait(&state->condition, &state->lock));
    state->waiter_count--;
  }
  if (is_last || state->waiter_count == 0)
    uv_cond_broadcast(&state->condition);
  uv_mutex_unlock(&state->lock);
  return is_last;
}
