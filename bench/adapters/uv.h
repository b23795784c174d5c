/* Implements adapter.h with the libuv API, for both Gyre and libuv. */
#ifndef BENCH_ADAPTER_UV_H
#define BENCH_ADAPTER_UV_H

#include <stdlib.h>
#include <uv.h>

#include "harness/require.h"

typedef uv_loop_t Loop;
typedef uv_timer_t Timer;
typedef uv_async_t Wakeup;

void on_timer_expired(Timer* timer);
void on_wakeup_received(Wakeup* wakeup);

static inline const char* get_library_version(void) {
  return uv_version_string();
}

static inline Loop* loop_open(bool is_shared) {
  Loop* loop = allocate_array(1, sizeof *loop);
  REQUIRE_OK(uv_loop_init(loop));
  return loop;
}

static inline void loop_run(Loop* loop) {
  REQUIRE(uv_run(loop, UV_RUN_DEFAULT) == 0);
}

static inline void loop_update_time(Loop* loop) {
  uv_update_time(loop);
}

static inline void loop_close(Loop* loop) {
  loop_run(loop);
  REQUIRE_OK(uv_loop_close(loop));
  free(loop);
}

static inline void timer_open(Loop* loop, Timer* timer) {
  REQUIRE_OK(uv_timer_init(loop, timer));
}

static inline void timer_start(Loop* loop, Timer* timer, uint32_t timeout_ms) {
  REQUIRE_OK(uv_timer_start(timer, on_timer_expired, timeout_ms, 0));
}

static inline bool timer_is_active(Timer* timer) {
  return uv_is_active((uv_handle_t*)timer);
}

static inline void timer_close(Loop* loop, Timer* timer) {
  uv_close((uv_handle_t*)timer, NULL);
}

static inline void wakeup_open(Loop* loop, Wakeup* wakeup) {
  REQUIRE_OK(uv_async_init(loop, wakeup, on_wakeup_received));
}

static inline void wakeup_send(Loop* loop, Wakeup* wakeup) {
  REQUIRE_OK(uv_async_send(wakeup));
}

static inline void wakeup_close(Loop* loop, Wakeup* wakeup) {
  uv_close((uv_handle_t*)wakeup, NULL);
}

#endif
