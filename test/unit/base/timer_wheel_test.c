// Compares the timer wheel with a reference model: an array that is searched linearly.
#include "base/timer_wheel.h"

#include "support/harness.h"
#include "support/random.h"

enum { ENTRY_COUNT = 200, STEP_COUNT = 20000 };

typedef struct {
  gy_timer_entry_t node;
  uint64_t sequence;  // The order of insertion; 0 while it is not in the wheel.
} entry_t;

static gy_wheel_t wheel;
static entry_t entries[ENTRY_COUNT];
static uint64_t now;
static uint64_t last_sequence;
static prng_t generator;
static bool is_exact;

static bool expires_before(const entry_t* a, const entry_t* b) {
  uint64_t a_tick = a->node.deadline / (is_exact ? 1 : NS_PER_MS);
  uint64_t b_tick = b->node.deadline / (is_exact ? 1 : NS_PER_MS);
  return a_tick != b_tick ? a_tick < b_tick : a->sequence < b->sequence;
}

static entry_t* find_expected_first(void) {
  entry_t* first = NULL;
  for (entry_t* entry = entries; entry < entries + ENTRY_COUNT; entry++) {
    if (entry->sequence != 0 && (first == NULL || expires_before(entry, first)))
      first = entry;
  }
  return first;
}

static void remove_entry(entry_t* entry) {
  if (entry != NULL && entry->sequence != 0) {
    gy_wheel_remove(&wheel, &entry->node);
    entry->sequence = 0;
  }
}

static void add_entry(entry_t* entry, unsigned max_bits) {
  if (!gy_wheel_can_reschedule(&entry->node) || prng_next_below(&generator, 4) == 0)
    remove_entry(entry);
  // Sometimes the tick of another entry, so that ties happen at every level.
  uint64_t deadline = entries[prng_next_below(&generator, ENTRY_COUNT)].node.deadline;
  if (deadline > now && prng_next_below(&generator, 4) == 0)
    deadline -= prng_next_below(&generator, min_u64(deadline % NS_PER_MS, deadline - now) + 1);
  else
    deadline = add_saturating(now, prng_next_log_uniform(&generator, max_bits));
  if (is_exact)
    gy_wheel_add_exact(&wheel, &entry->node, deadline);
  else if (entry->sequence != 0)
    gy_wheel_reschedule(&wheel, &entry->node, deadline);
  else
    gy_wheel_add(&wheel, &entry->node, deadline);
  entry->sequence = ++last_sequence;
}

static void advance_to(uint64_t time) {
  now = time;
  gy_wheel_advance(&wheel, now);
  for (entry_t* first; (first = find_expected_first()) != NULL && first->node.deadline <= now;) {
    assert_ptr_equal(list_pop(&wheel.due), &first->node.link);
    first->sequence = 0;
  }
  assert_true(list_is_empty(&wheel.due));
  assert_true(gy_wheel_get_lower_bound(&wheel) > now);
}

static void run_random_operation(unsigned max_bits, bool checks_earliest) {
  entry_t* first = find_expected_first();
  uint64_t earliest = first != NULL ? first->node.deadline : NO_DEADLINE;
  if (prng_next_below(&generator, 4) == 0)
    assert_true(gy_wheel_get_lower_bound(&wheel) <= earliest);
  else if (prng_next_below(&generator, 4) == 0)
    assert_int_equal(gy_wheel_is_empty(&wheel), first == NULL);

  entry_t* random_entry = &entries[prng_next_below(&generator, ENTRY_COUNT)];
  uint64_t choice = prng_next_below(&generator, 20);
  if (choice < 12)
    add_entry(random_entry, max_bits);
  else if (choice < 14)
    remove_entry(choice == 12 ? random_entry : first);
  else if (choice < 17)
    advance_to(now + prng_next_log_uniform(&generator, max_bits < 44 ? max_bits - 2 : 42));
  else if (choice == 17 && earliest - now < UINT64_C(1) << 46)
    advance_to(earliest > now ? earliest : now);
  else if (checks_earliest)
    assert_int_equal(gy_wheel_get_earliest_deadline(&wheel), earliest);
}

static void random_operations_match_the_reference_model(void** state) {
  const unsigned scales[] = {22, 28, 36, 48, 64};
  for (uint64_t seed = 0; seed < scale_iteration_count(20); seed++) {
    is_exact = seed % 20 >= 10;
    generator = prng_create(seed);
    now = prng_next_log_uniform(&generator, 60);
    memset(entries, 0, sizeof entries);
    gy_wheel_init(&wheel, now);
    wheel.last_sequence = UINT32_MAX - STEP_COUNT / 4;
    for (int step = 0; step < STEP_COUNT; step++)
      run_random_operation(scales[seed % COUNT_OF(scales)], seed % 2 == 0);
  }
}

static void lower_bound_is_exact_until_an_entry_is_removed(void** state) {
  gy_wheel_init(&wheel, 0);
  gy_wheel_add(&wheel, &entries[0].node, 9007 * NS_PER_MS + 5);
  gy_wheel_add(&wheel, &entries[1].node, 9001 * NS_PER_MS + 7);
  assert_int_equal(gy_wheel_get_lower_bound(&wheel), 9001 * NS_PER_MS + 7);
  gy_wheel_remove(&wheel, &entries[1].node);
  assert_int_equal(gy_wheel_get_earliest_deadline(&wheel), 9007 * NS_PER_MS + 5);
}

// Quadratic work here would run into the test's time limit.
static void repeated_removal_of_the_earliest_entry_is_not_quadratic(void** state) {
  enum { TIMER_COUNT = 300000 };
  const uint64_t base_deadline = UINT64_C(1) << 50;
  gy_timer_entry_t* nodes = calloc(TIMER_COUNT, sizeof *nodes);
  assert_non_null(nodes);
  gy_wheel_init(&wheel, 0);
  for (uint64_t i = 0; i < TIMER_COUNT; i++)
    gy_wheel_add(&wheel, &nodes[i * 7919 % TIMER_COUNT],
                 base_deadline + i * 7919 % TIMER_COUNT * NS_PER_MS);
  for (uint64_t i = 0; i < TIMER_COUNT; i++) {
    assert_int_equal(gy_wheel_get_earliest_deadline(&wheel), base_deadline + i * NS_PER_MS);
    gy_wheel_remove(&wheel, &nodes[i]);
    gy_wheel_add(&wheel, &nodes[i],
                 base_deadline + (TIMER_COUNT + i * 7919 % TIMER_COUNT) * NS_PER_MS);
  }
  free(nodes);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_operations_match_the_reference_model),
      cmocka_unit_test(lower_bound_is_exact_until_an_entry_is_removed),
      cmocka_unit_test(repeated_removal_of_the_earliest_entry_is_not_quadratic),
  };
  return RUN_TESTS(tests, argc, argv);
}
