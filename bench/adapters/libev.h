/* Implements adapter.h with libev. */
#ifndef BENCH_ADAPTER_LIBEV_H
#define BENCH_ADAPTER_LIBEV_H

#include <ev.h>
#include <stdint.h>
#include <stdio.h>

#include "harness/require.h"

typedef struct ev_loop Loop;
typedef ev_timer Timer;
typedef ev_async Wakeup;

void on_timer_expired(Timer* timer);
void on_wakeup_received(Wakeup* wakeup);

static inline const char* get_library_version(void) {
  static char version[32];
  (void)snprintf(version, sizeof version, "%d.%d", ev_version_major(), ev_version_minor());
  return version;
}

static inline Loop* loop_open(bool is_shared) {
  Loop* loop = ev_loop_new(EVFLAG_AUTO);
  REQUIRE(loop != NULL);
  return loop;
}

static inline void loop_run(Loop* loop) {
  ev_run(loop, 0);
}

static inline void loop_update_time(Loop* loop) {
  ev_now_update(loop);
}

static inline void loop_close(Loop* loop) {
  ev_loop_destroy(loop);
}

static inline void forward_timer(Loop* loop, Timer* timer, int events) {
  on_timer_expired(timer);
}

static inline void timer_open(Loop* loop, Timer* timer) {
  ev_timer_init(timer, forward_timer, 0, 0);
}

static inline void timer_start(Loop* loop, Timer* timer, uint32_t timeout_ms) {
  if (ev_is_active(timer) && timeout_ms > 0) {
    // ev_timer_again is libev's fastest way to re-arm. It reads the timeout from `repeat`.
    timer->repeat = timeout_ms * 1e-3;
    ev_timer_again(loop, timer);
    timer->repeat = 0;
    return;
  }
  if (ev_is_active(timer)) {
    ev_timer_stop(loop, timer);
  }
  ev_timer_set(timer, timeout_ms * 1e-3, 0);
  ev_timer_start(loop, timer);
}

static inline bool timer_is_active(Timer* timer) {
  return ev_is_active(timer);
}

static inline void timer_close(Loop* loop, Timer* timer) {
  ev_timer_stop(loop, timer);
}

static inline void forward_wakeup(Loop* loop, Wakeup* wakeup, int events) {
  on_wakeup_received(wakeup);
}

static inline void wakeup_open(Loop* loop, Wakeup* wakeup) {
  ev_async_init(wakeup, forward_wakeup);
  ev_async_start(loop, wakeup);
}

static inline void wakeup_send(Loop* loop, Wakeup* wakeup) {
  ev_async_send(loop, wakeup);
}

static inline void wakeup_close(Loop* loop, Wakeup* wakeup) {
  ev_async_stop(loop, wakeup);
}

#endif
