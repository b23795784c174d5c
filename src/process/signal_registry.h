// The process-wide signal registry, which counts the deliveries of each signal and wakes the loops
// that subscribe to it. Any thread, but a subscription belongs to the thread of its loop.
#ifndef GY_PROCESS_SIGNAL_REGISTRY_H
#define GY_PROCESS_SIGNAL_REGISTRY_H

#include "os/signal.h"

// One loop's interest in one signal.
typedef struct gy_subscription_s {
  uv_async_t wakeup_async;  // An internal handle, sent to after each delivery.
  int signum;
  gy_link_t handles;               // The loop's active handles for `signum`, oldest first.
  struct gy_subscription_s* next;  // Atomic: signal handlers traverse it.
} gy_subscription_t;

void gy_signal_subscribe(gy_subscription_t* subscription);

// Removes `subscription`. On return, no signal handler on any thread is using it or its loop.
void gy_signal_unsubscribe(gy_subscription_t* subscription);

// Increment or decrement the number of watchers of `signum` with `mode`, and update the signal's
// action if necessary. `mode` is CATCH_ONCE or CATCH_ALWAYS.
int gy_signal_add_watcher(int signum, gy_catch_mode_t mode);
void gy_signal_remove_watcher(int signum, gy_catch_mode_t mode);

// Sets the function that diagnostics have called for each caught signal, whether or not a handle
// watches it. `listener` must be async-signal-safe, as gy_signal_notify_listener is.
void gy_signal_set_listener(void (*listener)(int signum));
void gy_signal_notify_listener(int signum);

// Return the total number of deliveries of `signum`, and the number at the time when this process
// was forked. Both counters wrap around.
uint32_t gy_signal_get_delivery_count(int signum);
uint32_t gy_signal_get_inherited_count(int signum);

#endif
