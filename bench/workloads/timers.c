/* Timer workloads, through adapter.h. Timers are started in callbacks, as in a server. There every
 * library uses its cached time, and any work that it defers to the next iteration is measured
 * too. */
#include <stdlib.h>

#include "adapters/adapter.h"
#include "harness/latency.h"
#include "harness/meter.h"
#include "harness/random.h"
#include "workloads/workloads.h"

enum {
  REARMS_PER_ITERATION = 16384,
  MIN_REARM_TIMEOUT_MS = 5000,
  REARM_RANGE_MS = 60000,
  EXPIRY_RANGE_MS = 20
};

static Loop* loop;
static Timer round_timer;  // Its callback, `round_callback`, starts each round.
static void (*round_callback)(void);
static Timer* timers;
static uint32_t timer_count;
static uint64_t random_state;
static uint64_t expired_count;
static uint64_t expired_index_sum;

void on_timer_expired(Timer* timer) {
  if (timer == &round_timer) {
    round_callback();
    return;
  }
  expired_count++;
  expired_index_sum += (uint64_t)(timer - timers);
}

static void open_timers(size_t count, void (*callback)(void)) {
  loop = loop_open(false);
  timer_open(loop, &round_timer);
  round_callback = callback;
  timer_count = (uint32_t)count;
  timers = allocate_array(count, sizeof *timers);
  for (size_t i = 0; i < count; i++) {
    timer_open(loop, &timers[i]);
  }
}

static void close_timers(void) {
  timer_close(loop, &round_timer);
  for (uint32_t i = 0; i < timer_count; i++) {
    timer_close(loop, &timers[i]);
  }
}

static void run_round(uint32_t delay_ms) {
  timer_start(loop, &round_timer, delay_ms);
  loop_run(loop);
}

static void rearm_batch(void) {
  uint64_t state = random_state;
  for (int i = 0; i < REARMS_PER_ITERATION; i++) {
    Timer* timer = &timers[generate_random(&state, timer_count)];
    timer_start(loop, timer, MIN_REARM_TIMEOUT_MS + generate_random(&state, REARM_RANGE_MS));
  }
  random_state = state;
  if (meter_count_operations(REARMS_PER_ITERATION)) {
    timer_start(loop, &round_timer, 0);
    return;
  }
  uint64_t active_count = 0;
  for (uint32_t i = 0; i < timer_count; i++) {
    active_count += timer_is_active(&timers[i]);
  }
  REQUIRE(active_count + expired_count >= timer_count);
  if (meter_get_duration_ns() <= (int64_t)MIN_REARM_TIMEOUT_MS * NS_PER_MS / 2) {
    REQUIRE(expired_count == 0);  // The run is too short for any timer to expire.
  }
  close_timers();
}

void measure_timer_rearm(size_t count) {
  open_timers(count, rearm_batch);
  loop_update_time(loop);
  for (size_t i = 0; i < count; i++) {
    timer_start(loop, &timers[i],
                MIN_REARM_TIMEOUT_MS + generate_random(&random_state, REARM_RANGE_MS));
  }
  meter_start();
  run_round(0);
  loop_close(loop);
  free(timers);
}

static void start_all_timers(void) {
  for (uint32_t i = 0; i < timer_count; i++) {
    timer_start(loop, &timers[i], generate_random(&random_state, EXPIRY_RANGE_MS));
  }
}

void measure_timer_expiry(size_t count) {
  open_timers(count, start_all_timers);
  meter_start_without_warmup();
  do {
    expired_count = expired_index_sum = 0;
    run_round(0);
    REQUIRE(expired_count == count);
    REQUIRE(expired_index_sum == expired_count * (expired_count - 1) / 2);
  } while (meter_count_operations(timer_count));
  close_timers();
  loop_close(loop);
  free(timers);
}

static int64_t deadline_ns;

static void record_lateness(void) {
  latency_add_sample(get_time_ns() - deadline_ns);
}

void measure_timer_lateness(size_t timeout_ms) {
  open_timers(1, record_lateness);
  meter_start_without_warmup();
  do {
    deadline_ns = get_time_ns() + (int64_t)timeout_ms * NS_PER_MS;
    loop_update_time(loop);
    run_round((uint32_t)timeout_ms);
  } while (meter_count_operations(1));
  close_timers();
  loop_close(loop);
  free(timers);
}
