/* Implements adapter.h with libevent. */
#ifndef BENCH_ADAPTER_LIBEVENT_H
#define BENCH_ADAPTER_LIBEVENT_H

#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/thread.h>
#include <stdint.h>

#include "harness/require.h"

typedef struct event_base Loop;
typedef struct event Timer;
typedef struct event Wakeup;

void on_timer_expired(Timer* timer);
void on_wakeup_received(Wakeup* wakeup);

static inline const char* get_library_version(void) {
  return event_get_version();
}

static inline Loop* loop_open(bool is_shared) {
  if (is_shared) {  // A single-threaded loop is measured without libevent's locking.
    REQUIRE(evthread_use_pthreads() == 0);
  }
  Loop* loop = event_base_new();
  REQUIRE(loop != NULL);
  return loop;
}

static inline void loop_run(Loop* loop) {
  REQUIRE(event_base_dispatch(loop) >= 0);
}

static inline void loop_update_time(Loop* loop) {
  REQUIRE(event_base_update_cache_time(loop) == 0);
}

static inline void loop_close(Loop* loop) {
  event_base_free(loop);
}

static inline void forward_timer(evutil_socket_t socket, short events, void* timer) {
  on_timer_expired(timer);
}

static inline void timer_open(Loop* loop, Timer* timer) {
  REQUIRE(event_assign(timer, loop, -1, 0, forward_timer, timer) == 0);
}

static inline void timer_start(Loop* loop, Timer* timer, uint32_t timeout_ms) {
  struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
  REQUIRE(event_add(timer, &timeout) == 0);
}

static inline bool timer_is_active(Timer* timer) {
  return event_pending(timer, EV_TIMEOUT, NULL);
}

static inline void timer_close(Loop* loop, Timer* timer) {
  REQUIRE(event_del(timer) == 0);
}

static inline void forward_wakeup(evutil_socket_t socket, short events, void* wakeup) {
  on_wakeup_received(wakeup);
}

static inline void wakeup_open(Loop* loop, Wakeup* wakeup) {
  // A pending event with descriptor -1 keeps the loop running, and only event_active fires it.
  REQUIRE(event_assign(wakeup, loop, -1, EV_READ | EV_PERSIST, forward_wakeup, wakeup) == 0);
  REQUIRE(event_add(wakeup, NULL) == 0);
}

static inline void wakeup_send(Loop* loop, Wakeup* wakeup) {
  event_active(wakeup, EV_READ, 0);
}

static inline void wakeup_close(Loop* loop, Wakeup* wakeup) {
  REQUIRE(event_del(wakeup) == 0);
}

#endif
