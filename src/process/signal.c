// Signal handles. Loop thread only.
//
// Signals are counted, not queued, so no queue can overflow. The registry counts the deliveries of
// each signal to the process, each handle counts those that it has reported in `delivered_count`,
// and the difference is the handle's number of pending callbacks.
#include "base/memory.h"
#include "core/callback.h"
#include "core/handle.h"
#include "process/signal_registry.h"

enum {
  SIGNAL_ONE_SHOT = HANDLE_FIRST_TYPE_FLAG << 0,
  SIGNAL_STOP_AFTER_CALLBACK = HANDLE_FIRST_TYPE_FLAG << 1,  // A one-shot callback is running.
};

// The maximum number of deliveries of one signal that one loop iteration reports.
enum { MAX_DELIVERIES_PER_ITERATION = 1024 };

typedef struct {
  gy_extension_t extension;
  // Indexed by signal number. Each is allocated on first use and freed when the loop closes.
  gy_subscription_t* subscriptions[SIGNAL_LIMIT];
} signal_extension_t;

// Returns true if the handle has reported fewer than `signal_count` deliveries. The difference is
// signed because the counters wrap around, and because a handle that was started after
// `signal_count` was read may have a greater count.
static bool has_pending_delivery(const uv_signal_t* handle, uint32_t signal_count) {
  return (int32_t)(signal_count - handle->delivered_count) > 0;
}

static void run_signal_callback(uv_signal_t* handle) {
  handle->delivered_count++;
  if (handle->flags & SIGNAL_ONE_SHOT)
    handle->flags |= SIGNAL_STOP_AFTER_CALLBACK;
  if (handle->signal_cb != NULL)
    INVOKE_CALLBACK(handle->loop, handle->signal_cb, handle, handle->signum);
  if (handle->flags & SIGNAL_STOP_AFTER_CALLBACK)
    uv_signal_stop(handle);
}

// Runs one callback for each handle that has a pending delivery. Returns true if any handle may
// have more.
static bool dispatch_one_delivery(gy_subscription_t* subscription, uint32_t signal_count) {
  bool has_more = false;
  gy_link_t unvisited;
  list_take_all(&unvisited, &subscription->handles);
  for (gy_link_t* link; (link = list_pop(&unvisited)) != NULL;) {
    list_append(&subscription->handles, link);
    uv_signal_t* handle = CONTAINER_OF(link, uv_signal_t, subscription_link);
    if (has_pending_delivery(handle, signal_count)) {
      has_more |= has_pending_delivery(handle, signal_count - 1);
      run_signal_callback(handle);
    }
  }
  return has_more;
}

static void on_wakeup(uv_async_t* wakeup_async) {
  gy_subscription_t* subscription = CONTAINER_OF(wakeup_async, gy_subscription_t, wakeup_async);
  uint32_t signal_count = gy_signal_get_delivery_count(subscription->signum);
  for (int dispatch_count = 1; dispatch_one_delivery(subscription, signal_count);
       dispatch_count++) {
    if (dispatch_count == MAX_DELIVERIES_PER_ITERATION ||
        gy_loop_should_yield(wakeup_async->loop->core)) {
      uv_async_send(wakeup_async);
      return;
    }
  }
}

static void close_signal_extension(gy_extension_t* extension) {
  signal_extension_t* signals = CONTAINER_OF(extension, signal_extension_t, extension);
  for (int signum = 1; signum < SIGNAL_LIMIT; signum++) {
    gy_subscription_t* subscription = signals->subscriptions[signum];
    if (subscription == NULL)
      continue;
    gy_signal_unsubscribe(subscription);
    gy_handle_close_internal(AS_HANDLE(&subscription->wakeup_async));
    gy_free(subscription);
  }
  gy_free(signals);
}

// Called in a forked child. Deliveries before the fork are reported only by the parent, so the
// handles skip them. Deliveries since the fork stay pending.
static void skip_inherited_deliveries(gy_subscription_t* subscription) {
  uv_async_t* wakeup_async = &subscription->wakeup_async;
  gy_message_queue_drain(&wakeup_async->loop->core->messages);
  wakeup_async->ops->after_fork(AS_HANDLE(wakeup_async));

  uint32_t inherited_count = gy_signal_get_inherited_count(subscription->signum);
  LIST_FOR_EACH (link, &subscription->handles) {
    uv_signal_t* handle = CONTAINER_OF(link, uv_signal_t, subscription_link);
    if (has_pending_delivery(handle, inherited_count))
      handle->delivered_count = inherited_count;
  }
  if (gy_signal_get_delivery_count(subscription->signum) != inherited_count)
    uv_async_send(wakeup_async);
}

static int reset_after_fork(gy_extension_t* extension) {
  signal_extension_t* signals = CONTAINER_OF(extension, signal_extension_t, extension);
  // Block signal handlers, which must not send to an async handle while it is reset.
  gy_os_signal_lock();
  for (int signum = 1; signum < SIGNAL_LIMIT; signum++) {
    if (signals->subscriptions[signum] != NULL)
      skip_inherited_deliveries(signals->subscriptions[signum]);
  }
  gy_os_signal_unlock();
  return 0;
}

static signal_extension_t* get_signal_extension(gy_core_t* core) {
  if (core->extensions[EXTENSION_SIGNALS] == NULL) {
    signal_extension_t* signals = gy_os_signal_init() == 0 ? gy_calloc(1, sizeof *signals) : NULL;
    if (signals == NULL)
      return NULL;
    signals->extension =
        (gy_extension_t){.close = close_signal_extension, .after_fork = reset_after_fork};
    core->extensions[EXTENSION_SIGNALS] = &signals->extension;
  }
  return CONTAINER_OF(core->extensions[EXTENSION_SIGNALS], signal_extension_t, extension);
}

// Returns the loop's subscription to `signum`, which is created on first use, or NULL if allocation
// fails.
static gy_subscription_t* get_subscription(uv_loop_t* loop, int signum) {
  signal_extension_t* signals = get_signal_extension(loop->core);
  if (signals == NULL)
    return NULL;
  if (signals->subscriptions[signum] != NULL)
    return signals->subscriptions[signum];

  gy_subscription_t* subscription = gy_malloc(sizeof *subscription);
  if (subscription == NULL)
    return NULL;
  uv_async_init(loop, &subscription->wakeup_async, on_wakeup);
  gy_handle_mark_internal(AS_HANDLE(&subscription->wakeup_async));
  subscription->signum = signum;
  list_init(&subscription->handles);
  gy_signal_subscribe(subscription);
  signals->subscriptions[signum] = subscription;
  return subscription;
}

static void close_signal(uv_handle_t* handle) {
  uv_signal_stop((uv_signal_t*)handle);
}

static const gy_handle_ops_t signal_ops = {.close = close_signal};

int uv_signal_init(uv_loop_t* loop, uv_signal_t* handle) {
  gy_handle_init(loop, AS_HANDLE(handle), UV_SIGNAL, &signal_ops);
  handle->signal_cb = NULL;
  handle->signum = 0;
  list_init(&handle->subscription_link);
  return 0;
}

static void unregister_watcher(uv_signal_t* handle) {
  if (handle->signum != 0)
    gy_signal_remove_watcher(handle->signum,
                             handle->flags & SIGNAL_ONE_SHOT ? CATCH_ONCE : CATCH_ALWAYS);
  handle->flags &= ~(unsigned)(SIGNAL_ONE_SHOT | SIGNAL_STOP_AFTER_CALLBACK);
}

static int start_watching(uv_signal_t* handle, uv_signal_cb callback, int signum,
                          gy_catch_mode_t mode) {
  if (signum <= 0 || signum >= SIGNAL_LIMIT || gy_handle_is_closing(AS_HANDLE(handle)))
    return UV_EINVAL;
  gy_subscription_t* subscription = get_subscription(handle->loop, signum);
  if (subscription == NULL)
    return UV_ENOMEM;
  // Read the count before the handler is installed: a delivery that consumes a CATCH_ONCE action
  // must be reported to this handle.
  uint32_t signal_count = gy_signal_get_delivery_count(signum);
  int error = gy_signal_add_watcher(signum, mode);
  if (error < 0)
    return error;

  unregister_watcher(handle);
  if (mode == CATCH_ONCE)
    handle->flags |= SIGNAL_ONE_SHOT;
  handle->signal_cb = callback;
  if (handle->signum != signum) {
    handle->signum = signum;
    handle->delivered_count = signal_count;
    list_remove(&handle->subscription_link);
    list_append(&subscription->handles, &handle->subscription_link);
  }
  gy_handle_activate(AS_HANDLE(handle));
  return 0;
}

int uv_signal_start(uv_signal_t* handle, uv_signal_cb callback, int signum) {
  return start_watching(handle, callback, signum, CATCH_ALWAYS);
}

int uv_signal_start_oneshot(uv_signal_t* handle, uv_signal_cb callback, int signum) {
  return start_watching(handle, callback, signum, CATCH_ONCE);
}

int uv_signal_stop(uv_signal_t* handle) {
  unregister_watcher(handle);
  handle->signum = 0;
  list_remove(&handle->subscription_link);
  gy_handle_deactivate(AS_HANDLE(handle));
  return 0;
}
