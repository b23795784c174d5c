// The process-wide table of subscribers, watcher counts and delivery counts, by signal number. Any
// thread.
//
// Modifications hold gy_os_signal_lock. Signal handlers traverse the subscriber list without a
// lock, so a removed subscription must stay valid until every running handler has returned.
#include "process/signal_registry.h"

#include "base/atomic.h"
#include "os/thread.h"

typedef struct {
  uint32_t delivery_count;  // Atomic.
  uint32_t inherited_delivery_count;
  unsigned running_handler_count;           // Atomic.
  gy_subscription_t* subscribers;           // Atomic.
  size_t watcher_counts[CATCH_ALWAYS + 1];  // Indexed by catch mode.
} signal_state_t;

static signal_state_t signal_states[SIGNAL_LIMIT];
static void (*signal_listener)(int signum);  // Atomic.

void gy_signal_set_listener(void (*listener)(int signum)) {
  ATOMIC_STORE(&signal_listener, listener);
}

void gy_signal_notify_listener(int signum) {
  void (*listener)(int) = ATOMIC_LOAD(&signal_listener);
  if (listener != NULL)
    listener(signum);
}

void gy_signal_on_delivery(int signum) {
  signal_state_t* state = &signal_states[signum];
  // A handler that interrupts a cancellation point can be cancelled at any instruction.
  int cancellation_state = gy_os_thread_disable_cancellation();
  ATOMIC_ADD(&state->running_handler_count, 1);
  ATOMIC_ADD(&state->delivery_count, 1);
  for (gy_subscription_t* subscription = ATOMIC_LOAD(&state->subscribers); subscription != NULL;
       subscription = ATOMIC_LOAD(&subscription->next))
    uv_async_send(&subscription->wakeup_async);
  gy_signal_notify_listener(signum);
  ATOMIC_SUBTRACT(&state->running_handler_count, 1);
  gy_os_thread_restore_cancellation(cancellation_state);
}

void gy_signal_on_forked(void) {
  for (int signum = 1; signum < SIGNAL_LIMIT; signum++) {
    signal_states[signum].inherited_delivery_count = gy_signal_get_delivery_count(signum);
    ATOMIC_STORE(&signal_states[signum].running_handler_count, 0);
  }
}

uint32_t gy_signal_get_delivery_count(int signum) {
  return ATOMIC_LOAD(&signal_states[signum].delivery_count);
}

uint32_t gy_signal_get_inherited_count(int signum) {
  return signal_states[signum].inherited_delivery_count;
}

void gy_signal_subscribe(gy_subscription_t* subscription) {
  signal_state_t* state = &signal_states[subscription->signum];
  gy_os_signal_lock();
  subscription->next = state->subscribers;
  ATOMIC_STORE(&state->subscribers, subscription);
  gy_os_signal_unlock();
}

void gy_signal_unsubscribe(gy_subscription_t* subscription) {
  signal_state_t* state = &signal_states[subscription->signum];
  gy_os_signal_lock();
  gy_subscription_t** link = &state->subscribers;
  while (*link != subscription)
    link = &(*link)->next;
  ATOMIC_STORE(link, subscription->next);
  gy_os_signal_unlock();
  while (ATOMIC_LOAD(&state->running_handler_count) > 0)
    gy_os_thread_yield();
}

static gy_catch_mode_t get_required_catch_mode(const signal_state_t* state) {
  if (state->watcher_counts[CATCH_ALWAYS] > 0)
    return CATCH_ALWAYS;
  return state->watcher_counts[CATCH_ONCE] > 0 ? CATCH_ONCE : CATCH_NEVER;
}

int gy_signal_add_watcher(int signum, gy_catch_mode_t mode) {
  signal_state_t* state = &signal_states[signum];
  gy_os_signal_lock();
  // CATCH_ONCE is installed again for each watcher, because a delivery may have reset the action.
  int error = get_required_catch_mode(state) == CATCH_ALWAYS
                  ? 0
                  : gy_os_signal_set_catch_mode(signum, mode);
  if (error == 0)
    state->watcher_counts[mode]++;
  gy_os_signal_unlock();
  return error;
}

void gy_signal_remove_watcher(int signum, gy_catch_mode_t mode) {
  signal_state_t* state = &signal_states[signum];
  gy_os_signal_lock();
  gy_catch_mode_t previous_mode = get_required_catch_mode(state);
  state->watcher_counts[mode]--;
  if (get_required_catch_mode(state) != previous_mode)
    gy_os_signal_set_catch_mode(signum, get_required_catch_mode(state));
  gy_os_signal_unlock();
}
