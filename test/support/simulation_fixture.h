// Fixture for tests on a simulated loop.
#ifndef TEST_SUPPORT_SIMULATION_FIXTURE_H
#define TEST_SUPPORT_SIMULATION_FIXTURE_H

#include "support/harness.h"

enum { MS_PER_HOUR = 3600 * 1000 };

static inline int simulation_setup(void** state) {
  int result = harness_setup(state);
  return result != 0 ? result : gyre_loop_enable_simulation(loop, 1);
}

// Like TEST, but `loop` is simulated.
#define SIMULATED_TEST(function) \
  cmocka_unit_test_setup_teardown(function, simulation_setup, harness_teardown)

// Replaces `loop` with a new simulated loop, after closing its handles.
static inline void restart_simulation(uint64_t seed) {
  close_all_handles(loop);
  assert_ok(uv_loop_close(loop));
  assert_ok(uv_loop_init(loop));
  assert_ok(gyre_loop_enable_simulation(loop, seed));
}

static inline uint64_t get_elapsed_ns(void) {
  return gyre_loop_get_time_ns(loop) - GYRE_SIMULATION_START_NS;
}

#endif
