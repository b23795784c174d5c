/* Timeouts on a simulated loop. One operation is one timeout, with its timer's setup and close.
 * libuv really waits, so its timeouts are shortened to at most a second. */
#include "harness/random.h"
#include "workloads/extensions.h"

static size_t expiry_count;

static void on_timeout(uv_timer_t* timer) {
  expiry_count++;
  uv_close((uv_handle_t*)timer, NULL);
}

/* Each round is a new loop with `count` timeouts. */
void measure_simulated_timeouts(size_t count) {
  bool is_gyre = is_library_gyre();
  uint32_t max_timeout_ms = is_gyre ? 3600 * 1000 : 1000;
  uv_timer_t* timers = allocate_array(count, sizeof *timers);
  uint64_t random_state = 1;
  meter_start_without_warmup();
  do {
    uv_loop_t loop;
    REQUIRE_OK(uv_loop_init(&loop));
    if (is_gyre) {
      REQUIRE_OK(gyre_loop_enable_simulation(&loop, random_state));
    }
    expiry_count = 0;
    for (size_t i = 0; i < count; i++) {
      uint64_t timeout_ms = 1 + generate_random(&random_state, max_timeout_ms);
      REQUIRE_OK(uv_timer_init(&loop, &timers[i]));
      REQUIRE_OK(uv_timer_start(&timers[i], on_timeout, timeout_ms, 0));
    }
    run_and_close_loop(&loop);
    REQUIRE(expiry_count == count);
  } while (meter_count_operations((int64_t)count));
  free(timers);
}
