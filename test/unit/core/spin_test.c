// Tests of the spin budget's accounting, with simulated time.
#include "core/spin.h"

#include "support/harness.h"

// The limits in src/core/spin.c.
#define MAX_BUDGET_NS (8 * MAX_SPIN_NS)
#define MIN_PROBE_PERIOD_NS (UINT64_C(1) << 18)
#define MAX_PROBE_PERIOD_NS (UINT64_C(1) << 24)

#define SHORT_SLEEP_NS (10 * NS_PER_US)

typedef struct {
  gy_spin_t spin;
  uint64_t now;
  uint64_t spin_ns;
  uint64_t saved_ns;
  uint64_t probe_count;
} waiter_t;

// Waits, as a worker does, for a hand-off that comes after `delay_ns`.
static void simulate_wait(waiter_t* waiter, uint64_t delay_ns) {
  uint64_t end_time = waiter->now + delay_ns;
  if (gy_spin_has_budget(&waiter->spin)) {
    uint64_t duration_ns = min_u64(delay_ns, MAX_SPIN_NS);
    uint64_t saved_ns = delay_ns <= MAX_SPIN_NS ? SLEEP_COST_NS : 0;
    gy_spin_record(&waiter->spin, duration_ns, saved_ns);
    waiter->spin_ns += duration_ns;
    waiter->saved_ns += saved_ns;
    waiter->now += duration_ns;
  }
  if (waiter->now < end_time) {
    bool had_budget = gy_spin_has_budget(&waiter->spin);
    gy_spin_record_sleep(&waiter->spin, waiter->now, end_time);
    waiter->probe_count += !had_budget && gy_spin_has_budget(&waiter->spin);
  }
  waiter->now = end_time;
}

// Simulates waits of `sleep_ns` each until a probe grants a budget, and returns the probe's time.
static uint64_t wait_for_probe(waiter_t* waiter, uint64_t sleep_ns) {
  assert_false(gy_spin_has_budget(&waiter->spin));
  for (uint64_t start_time = waiter->now; !gy_spin_has_budget(&waiter->spin);) {
    assert_true(waiter->now - start_time <= MAX_PROBE_PERIOD_NS);
    simulate_wait(waiter, sleep_ns);
  }
  return waiter->now;
}

// Records unsuccessful spins of MAX_SPIN_NS until the budget is exhausted, and returns their count.
static int exhaust_budget(waiter_t* waiter) {
  int spin_count = 0;
  for (; gy_spin_has_budget(&waiter->spin) && spin_count < 1000; spin_count++)
    gy_spin_record(&waiter->spin, MAX_SPIN_NS, 0);
  return spin_count;
}

static waiter_t create_waiter_with_full_budget(void) {
  waiter_t waiter = {.now = NS_PER_SECOND};
  for (int i = 0; i < 10000; i++)
    simulate_wait(&waiter, NS_PER_US);
  return waiter;
}

static void initial_state_has_no_budget(void** state) {
  assert_false(gy_spin_has_budget(&(gy_spin_t){0}));
}

static void waits_shorter_than_the_sleep_cost_keep_the_budget(void** state) {
  waiter_t waiter = create_waiter_with_full_budget();
  for (int i = 0; i < 10000; i++) {
    simulate_wait(&waiter, SLEEP_COST_NS - 1);
    assert_true(gy_spin_has_budget(&waiter.spin));
  }
  assert_int_equal(waiter.probe_count, 1);
}

static void waits_longer_than_the_sleep_cost_exhaust_the_budget(void** state) {
  waiter_t waiter = create_waiter_with_full_budget();
  for (uint64_t i = 0; i < MAX_BUDGET_NS / NS_PER_US; i++) {
    assert_true(gy_spin_has_budget(&waiter.spin));
    simulate_wait(&waiter, SLEEP_COST_NS + NS_PER_US);
  }
  assert_false(gy_spin_has_budget(&waiter.spin));
}

static void budget_is_capped(void** state) {
  waiter_t waiter = create_waiter_with_full_budget();
  assert_int_equal(exhaust_budget(&waiter), MAX_BUDGET_NS / MAX_SPIN_NS);
}

static void preempted_spin_is_charged_as_one_full_spin(void** state) {
  waiter_t waiter = create_waiter_with_full_budget();
  gy_spin_record(&waiter.spin, NS_PER_SECOND, 0);
  assert_int_equal(exhaust_budget(&waiter), MAX_BUDGET_NS / MAX_SPIN_NS - 1);
}

static void spin_time_is_bounded_by_savings_plus_probes(void** state) {
  for (uint64_t max_delay_ns = NS_PER_US; max_delay_ns < NS_PER_MS; max_delay_ns *= 2) {
    waiter_t waiter = {.now = NS_PER_SECOND};
    for (uint64_t i = 0; i < 50000; i++) {
      simulate_wait(&waiter, 1 + i * 2654435761U % max_delay_ns);
      // A probe grants one full spin, and the last spin of its budget may overdraw by another.
      assert_true(waiter.spin_ns <= waiter.saved_ns + waiter.probe_count * 2 * MAX_SPIN_NS);
    }
    assert_in_range(waiter.probe_count, 1, 2 + (waiter.now - NS_PER_SECOND) / MIN_PROBE_PERIOD_NS);
  }
}

static void unprofitable_spinning_takes_under_one_percent_of_the_time(void** state) {
  for (uint64_t delay_ns = 2 * SLEEP_COST_NS; delay_ns <= 2 * MAX_SPIN_NS; delay_ns += NS_PER_US) {
    waiter_t waiter = {0};
    while (waiter.now < NS_PER_SECOND)
      simulate_wait(&waiter, delay_ns);
    assert_in_range(waiter.spin_ns, 1, NS_PER_SECOND / 100);
  }
}

static void failed_probes_double_the_period_up_to_a_limit(void** state) {
  waiter_t waiter = {0};
  uint64_t expected_time = MIN_PROBE_PERIOD_NS;
  for (int i = 0; i < 12; i++) {
    uint64_t probe_time = wait_for_probe(&waiter, SHORT_SLEEP_NS);
    assert_in_range(probe_time, expected_time, expected_time + SHORT_SLEEP_NS);
    assert_int_equal(exhaust_budget(&waiter), 1);
    expected_time += min_u64(expected_time, MAX_PROBE_PERIOD_NS);
  }
}

static void fail_probes(waiter_t* waiter, int count) {
  for (int i = 0; i < count; i++) {
    wait_for_probe(waiter, SHORT_SLEEP_NS);
    exhaust_budget(waiter);
  }
}

static void probes_are_aligned_to_the_clock_regardless_of_start_time(void** state) {
  waiter_t first = {.now = 1234567};
  waiter_t second = {.now = 7654321};
  fail_probes(&first, 8);
  fail_probes(&second, 8);
  for (int i = 0; i < 5; i++) {
    uint64_t first_time = wait_for_probe(&first, 7 * NS_PER_US);
    uint64_t second_time = wait_for_probe(&second, 11 * NS_PER_US);
    assert_true(first_time % MAX_PROBE_PERIOD_NS <= 7 * NS_PER_US);
    assert_true(second_time % MAX_PROBE_PERIOD_NS <= 11 * NS_PER_US);
    exhaust_budget(&first);
    exhaust_budget(&second);
  }
}

static void full_budget_resets_the_probe_period(void** state) {
  waiter_t waiter = {0};
  fail_probes(&waiter, 10);
  wait_for_probe(&waiter, SHORT_SLEEP_NS);
  for (int i = 0; i < 100; i++)
    simulate_wait(&waiter, NS_PER_US);
  exhaust_budget(&waiter);
  uint64_t start_time = waiter.now;
  assert_true(wait_for_probe(&waiter, SHORT_SLEEP_NS) - start_time <= MIN_PROBE_PERIOD_NS);
}

static void long_sleeps_never_probe(void** state) {
  waiter_t waiter = {0};
  for (uint64_t i = 0; i < 100000; i++)
    simulate_wait(&waiter, 2 * MAX_SPIN_NS + 1 + i % 100 * i);
  assert_int_equal(waiter.probe_count, 0);
  simulate_wait(&waiter, 2 * MAX_SPIN_NS);
  assert_int_equal(waiter.probe_count, 1);
}

static void spin_ends_at_its_deadline(void** state) {
  gy_spin_wait_t wait = gy_spin_begin(NS_PER_SECOND, MAX_SPIN_NS);
  assert_true(gy_spin_continue(&wait, NS_PER_SECOND + MAX_SPIN_NS - 1));
  assert_false(gy_spin_continue(&wait, NS_PER_SECOND + MAX_SPIN_NS));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(initial_state_has_no_budget),
      cmocka_unit_test(waits_shorter_than_the_sleep_cost_keep_the_budget),
      cmocka_unit_test(waits_longer_than_the_sleep_cost_exhaust_the_budget),
      cmocka_unit_test(budget_is_capped),
      cmocka_unit_test(preempted_spin_is_charged_as_one_full_spin),
      cmocka_unit_test(spin_time_is_bounded_by_savings_plus_probes),
      cmocka_unit_test(unprofitable_spinning_takes_under_one_percent_of_the_time),
      cmocka_unit_test(failed_probes_double_the_period_up_to_a_limit),
      cmocka_unit_test(probes_are_aligned_to_the_clock_regardless_of_start_time),
      cmocka_unit_test(full_budget_resets_the_probe_period),
      cmocka_unit_test(long_sleeps_never_probe),
      cmocka_unit_test(spin_ends_at_its_deadline),
  };
  return RUN_TESTS(tests, argc, argv);
}
