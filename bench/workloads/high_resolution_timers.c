/* Timers with nanosecond timeouts. On libuv, each timeout is rounded up to a whole millisecond. */
#include "harness/random.h"
#include "workloads/extensions.h"

enum { REARMS_PER_ITERATION = 16384, TIMEOUT_RANGE_US = 60 * 1000 * 1000 };

#define NS_PER_HOUR (UINT64_C(3600) * NS_PER_SECOND)

static bool is_gyre;
static uv_timer_t* timers;
static uint32_t timer_count;

static uint64_t round_up_to_ms(uint64_t duration_ns) {
  return (duration_ns + NS_PER_MS - 1) / NS_PER_MS;
}

static void on_unexpected_expiry(uv_timer_t* timer) {
  exit_with_error(__FILE__, __LINE__, "a timer with a timeout of at least one hour expired", 0);
}

static void rearm_timer(uv_timer_t* timer, uint64_t now_ns) {
  static uint64_t random_state;
  uint64_t delay_ns =
      NS_PER_HOUR + (uint64_t)generate_random(&random_state, TIMEOUT_RANGE_US) * NS_PER_US;
  REQUIRE_OK(is_gyre ? gyre_timer_start_at(timer, on_unexpected_expiry, now_ns + delay_ns, 0)
                     : uv_timer_start(timer, on_unexpected_expiry, round_up_to_ms(delay_ns), 0));
}

static void rearm_random_timers(uv_idle_t* idle) {
  static uint64_t random_state = 1;
  uint64_t now_ns = uv_hrtime();
  for (int i = 0; i < REARMS_PER_ITERATION; i++) {
    rearm_timer(&timers[generate_random(&random_state, timer_count)], now_ns);
  }
  if (meter_count_operations(REARMS_PER_ITERATION)) {
    return;
  }
  for (uint32_t i = 0; i < timer_count; i++) {
    REQUIRE(uv_timer_get_due_in(&timers[i]) > 0);
  }
  close_handles(idle->loop);
}

void measure_high_resolution_timer_rearm(size_t count) {
  uv_idle_t idle;
  is_gyre = is_library_gyre();
  timer_count = (uint32_t)count;
  timers = allocate_array(count, sizeof *timers);
  for (size_t i = 0; i < count; i++) {
    REQUIRE_OK(uv_timer_init(uv_default_loop(), &timers[i]));
    rearm_timer(&timers[i], uv_hrtime());
  }
  REQUIRE_OK(uv_idle_init(uv_default_loop(), &idle));
  REQUIRE_OK(uv_idle_start(&idle, rearm_random_timers));
  meter_start();
  run_and_close_loop(uv_default_loop());
  free(timers);
}

static uint64_t timeout_ns;
static int64_t deadline_ns;

static void on_timeout(uv_timer_t* timer);

static void start_timeout(uv_timer_t* timer) {
  uv_update_time(timer->loop);
  deadline_ns = get_time_ns() + (int64_t)timeout_ns;
  REQUIRE_OK(is_gyre ? gyre_timer_start(timer, on_timeout, timeout_ns, 0)
                     : uv_timer_start(timer, on_timeout, round_up_to_ms(timeout_ns), 0));
}

static void on_timeout(uv_timer_t* timer) {
  latency_add_sample(get_time_ns() - deadline_ns);
  if (meter_count_operations(1)) {
    start_timeout(timer);
  }
}

void measure_high_resolution_timer_lateness(size_t timeout_us) {
  uv_timer_t timer;
  is_gyre = is_library_gyre();
  timeout_ns = timeout_us * NS_PER_US;
  REQUIRE_OK(uv_timer_init(uv_default_loop(), &timer));
  meter_start_without_warmup();
  start_timeout(&timer);
  run_and_close_loop(uv_default_loop());
}
