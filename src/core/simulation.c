// The pseudorandom choices of a simulated loop, from the SplitMix64 generator. Loop thread only.
#include "core/simulation.h"

// A bijection, so distinct inputs never tie.
static uint64_t mix_bits(uint64_t value) {
  value = (value ^ value >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  value = (value ^ value >> 27) * UINT64_C(0x94D049BB133111EB);
  return value ^ value >> 31;
}

uint64_t gy_simulation_draw(gy_simulation_t* simulation, uint64_t limit) {
  simulation->random_state += UINT64_C(0x9E3779B97F4A7C15);
  return mix_bits(simulation->random_state) % limit;
}

uint64_t gy_simulation_draw_log_uniform(gy_simulation_t* simulation, unsigned max_bits) {
  uint64_t bit_count = gy_simulation_draw(simulation, max_bits + 1);
  return 1 + gy_simulation_draw(simulation, UINT64_C(1) << bit_count);
}

// A merge sort by the hash of each member's ID and `salt`. `list` has `length` members.
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of `length`.
static void sort_by_hash(gy_link_t* list, unsigned length, uint64_t (*get_id)(gy_link_t* link),
                         uint64_t salt) {
  if (length < 2)
    return;
  gy_link_t half;
  list_init(&half);
  for (unsigned i = 0; i < length / 2; i++)
    list_append(&half, list_pop(list));
  sort_by_hash(&half, length / 2, get_id, salt);
  sort_by_hash(list, length - length / 2, get_id, salt);
  gy_link_t* successor = list->next;
  for (gy_link_t* link; (link = list_pop(&half)) != NULL;) {
    uint64_t hash = mix_bits(get_id(link) + salt);
    while (successor != list && mix_bits(get_id(successor) + salt) < hash)
      successor = successor->next;
    list_append(successor, link);
  }
}

unsigned gy_simulation_shuffle(gy_simulation_t* simulation, gy_link_t* list,
                               uint64_t (*get_id)(gy_link_t* link)) {
  unsigned length = 0;
  LIST_FOR_EACH (link, list)
    length++;
  if (length > 1)
    sort_by_hash(list, length, get_id, gy_simulation_draw(simulation, UINT64_MAX));
  return length;
}
