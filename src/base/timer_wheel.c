// Inserting and expiring the timer wheel's entries, and finding the next deadline. Not thread-safe.
//
// A slot of level 0 holds the entries of one tick, in start order. A slot of a higher level covers
// many ticks and is unsorted, so only a lower bound of its deadlines is known.
//
// Entries that need sorting go into runs: sorted lists that merge like the bits of a binary
// counter, at an amortized cost of O(log n) for each entry. The row WHEEL_RUNS takes the entries of
// an unsorted slot when gy_wheel_get_earliest_deadline needs its first one, and any rescheduled
// entry that reaches level 0 after a newer one. The row WHEEL_EXACT_RUNS replaces level 0 for the
// entries of gy_wheel_add_exact, and is sorted by nanosecond.
#include "base/timer_wheel.h"

#include <string.h>

// The occupied slot with the earliest ticks.
typedef struct {
  unsigned level;
  unsigned digit;
  uint64_t first_tick;  // NO_DEADLINE if there is no such slot.
} earliest_slot_t;

static gy_timer_entry_t* entry_from_link(gy_link_t* link) {
  return CONTAINER_OF(link, gy_timer_entry_t, link);
}

static gy_timer_entry_t* get_first_entry(const gy_timer_entry_t* slot) {
  return entry_from_link(slot->link.next);
}

static uint64_t get_tick(const gy_timer_entry_t* entry) {
  return entry->deadline / NS_PER_MS;
}

static unsigned get_slot_index(unsigned row, unsigned digit) {
  return row * WHEEL_SLOTS + digit;
}

static earliest_slot_t find_earliest_slot(const gy_wheel_t* wheel) {
  for (unsigned level = 0; level < WHEEL_LEVELS; level++) {
    if (wheel->occupied[level] == 0)
      continue;
    unsigned shift = level * WHEEL_LEVEL_BITS;
    unsigned digit = find_lowest_bit(wheel->occupied[level]);
    uint64_t higher_digits = (wheel->tick >> shift) & ~(uint64_t)(WHEEL_SLOTS - 1);
    return (earliest_slot_t){level, digit, (higher_digits | digit) << shift};
  }
  return (earliest_slot_t){0, 0, NO_DEADLINE};
}

// Returns whether `a` was started before `b`. Sequence numbers wrap around.
static bool is_older(const gy_wheel_t* wheel, const gy_timer_entry_t* a,
                     const gy_timer_entry_t* b) {
  return wheel->last_sequence - a->sequence > wheel->last_sequence - b->sequence;
}

// Returns whether `a` sorts before `b` in the runs of `row`.
static bool precedes(const gy_wheel_t* wheel, unsigned row, const gy_timer_entry_t* a,
                     const gy_timer_entry_t* b) {
  uint64_t a_key = row == WHEEL_EXACT_RUNS ? a->deadline : get_tick(a);
  uint64_t b_key = row == WHEEL_EXACT_RUNS ? b->deadline : get_tick(b);
  return a_key != b_key ? a_key < b_key : is_older(wheel, a, b);
}

// Returns the earliest among `best`, which may be NULL, and the entries in the runs of `row`.
static gy_timer_entry_t* find_first_in_runs(const gy_wheel_t* wheel, unsigned row,
                                            gy_timer_entry_t* best) {
  for (uint64_t runs = wheel->occupied[row]; runs != 0; runs &= runs - 1) {
    gy_timer_entry_t* entry =
        get_first_entry(&wheel->slots[get_slot_index(row, find_lowest_bit(runs))]);
    if (best == NULL || precedes(wheel, row, entry, best))
      best = entry;
  }
  return best;
}

// Returns the earliest entry that is not exact, or NULL if there is none or if it may be in an
// unsorted slot.
static gy_timer_entry_t* find_first_millisecond_entry(const gy_wheel_t* wheel,
                                                      earliest_slot_t earliest) {
  bool is_single_tick = earliest.level == 0 && earliest.first_tick != NO_DEADLINE;
  gy_timer_entry_t* first = find_first_in_runs(
      wheel, WHEEL_RUNS, is_single_tick ? get_first_entry(&wheel->slots[earliest.digit]) : NULL);
  if (first == NULL || earliest.level == 0)
    return first;
  uint64_t bound = wheel->slots[get_slot_index(earliest.level, earliest.digit)].deadline;
  return get_tick(first) < bound / NS_PER_MS ? first : NULL;
}

// Merges the sorted list `older` into the sorted list `newer`.
static void merge_sorted(const gy_wheel_t* wheel, unsigned row, gy_link_t* newer,
                         gy_link_t* older) {
  gy_link_t* position = newer->next;
  for (gy_link_t* link; (link = list_pop(older)) != NULL;) {
    while (position != newer &&
           precedes(wheel, row, entry_from_link(position), entry_from_link(link)))
      position = position->next;
    list_append(position, link);
  }
}

static void add_to_runs(gy_wheel_t* wheel, gy_timer_entry_t* entry) {
  unsigned row = entry->slot == ENTRY_EXACT ? WHEEL_EXACT_RUNS : WHEEL_RUNS;
  gy_timer_entry_t* runs = &wheel->slots[get_slot_index(row, 0)];
  unsigned free_index = find_lowest_bit(~wheel->occupied[row]);
  if (row == WHEEL_RUNS)
    entry->slot = ENTRY_PINNED;
  list_init(&runs[free_index].link);
  list_append(&runs[free_index].link, &entry->link);
  for (unsigned run = 0; run < free_index; run++)
    merge_sorted(wheel, row, &runs[free_index].link, &runs[run].link);
  wheel->occupied[row]++;
}

// Moves every entry of a slot to the end of `list`.
static void take_slot(gy_wheel_t* wheel, unsigned row, unsigned digit, gy_link_t* list) {
  list_append_all(list, &wheel->slots[get_slot_index(row, digit)].link);
  wheel->occupied[row] &= ~(UINT64_C(1) << digit);
}

static void insert_entry(gy_wheel_t* wheel, gy_timer_entry_t* entry) {
  // The level is that of the highest digit in which the tick differs from the wheel's. So each
  // level is earlier than the next, except for entries that were rescheduled without being moved.
  uint64_t tick = get_tick(entry);
  unsigned level = find_highest_bit((tick ^ wheel->tick) | 1) / WHEEL_LEVEL_BITS;
  unsigned digit = (tick >> (level * WHEEL_LEVEL_BITS)) % WHEEL_SLOTS;
  gy_timer_entry_t* slot = &wheel->slots[get_slot_index(level, digit)];
  bool is_occupied = wheel->occupied[level] >> digit & 1;
  bool is_exact = entry->slot == ENTRY_EXACT;
  if (level == 0 &&
      UNLIKELY(is_exact ||
               (is_occupied && is_older(wheel, entry, entry_from_link(slot->link.previous))))) {
    add_to_runs(wheel, entry);
    return;
  }
  if (!is_occupied) {
    wheel->occupied[level] |= UINT64_C(1) << digit;
    slot->deadline = NO_DEADLINE;
    list_init(&slot->link);
  }
  if (!is_exact)
    entry->slot = level == 0 ? ENTRY_PINNED : get_slot_index(level, digit);
  slot->deadline = min_u64(slot->deadline, entry->deadline);
  entry_from_link(slot->link.previous->previous->previous)->prefetch_hint = entry;
  list_append(&slot->link, &entry->link);
}

void gy_wheel_add(gy_wheel_t* wheel, gy_timer_entry_t* entry, uint64_t deadline) {
  entry->deadline = deadline;
  entry->sequence = ++wheel->last_sequence;
  entry->slot = ENTRY_PINNED;
  insert_entry(wheel, entry);
}

void gy_wheel_add_exact(gy_wheel_t* wheel, gy_timer_entry_t* entry, uint64_t deadline) {
  entry->deadline = deadline;
  entry->sequence = ++wheel->last_sequence;
  entry->slot = ENTRY_EXACT;
  if (get_tick(entry) < wheel->tick)
    add_to_runs(wheel, entry);
  else
    insert_entry(wheel, entry);
}

void gy_wheel_remove(gy_wheel_t* wheel, gy_timer_entry_t* entry) {
  gy_link_t* next = entry->link.next;
  gy_link_t* previous = entry->link.previous;
  previous->next = next;
  next->previous = previous;
  if (LIKELY(next != previous))
    return;
  // Only the head is left, and its address identifies the slot, which is now empty.
  uintptr_t index = ((uintptr_t)next - (uintptr_t)wheel->slots) / sizeof(gy_timer_entry_t);
  if (index < COUNT_OF(wheel->slots))
    wheel->occupied[index / WHEEL_SLOTS] &= ~(UINT64_C(1) << (index % WHEEL_SLOTS));
}

void gy_wheel_relocate(gy_wheel_t* wheel, gy_timer_entry_t* entry) {
  gy_wheel_remove(wheel, entry);
  insert_entry(wheel, entry);
}

// Redistributes the entries of a slot whose first tick has been reached to lower levels.
static void cascade_slot(gy_wheel_t* wheel, earliest_slot_t earliest) {
  gy_link_t entries;
  list_init(&entries);
  take_slot(wheel, earliest.level, earliest.digit, &entries);
  wheel->tick = earliest.first_tick;
  for (gy_link_t* link = entries.next; link != &entries;) {
    gy_timer_entry_t* entry = entry_from_link(link);
    link = link->next;
    gy_wheel_prefetch_successor(entry);
    insert_entry(wheel, entry);
  }
}

static bool expire_if_due(gy_wheel_t* wheel, gy_timer_entry_t* entry, uint64_t now) {
  if (entry->deadline > now)
    return false;
  gy_wheel_remove(wheel, entry);
  list_append(&wheel->due, &entry->link);
  return true;
}

// Returns false if nothing more is due.
static bool advance_one_step(gy_wheel_t* wheel, uint64_t now, uint64_t now_tick) {
  earliest_slot_t earliest = find_earliest_slot(wheel);
  if (earliest.level > 0 && earliest.first_tick <= now_tick) {
    cascade_slot(wheel, earliest);
    return true;
  }
  const gy_timer_entry_t* sorted = find_first_in_runs(wheel, WHEEL_RUNS, NULL);
  if (earliest.first_tick < now_tick &&
      (sorted == NULL || get_tick(sorted) > earliest.first_tick)) {
    take_slot(wheel, 0, earliest.digit, &wheel->due);
    return true;
  }
  gy_timer_entry_t* first = find_first_millisecond_entry(wheel, earliest);
  return first != NULL && expire_if_due(wheel, first, now);
}

void gy_wheel_init(gy_wheel_t* wheel, uint64_t now) {
  wheel->tick = now / NS_PER_MS;
  memset(wheel->occupied, 0, sizeof wheel->occupied);
  wheel->last_sequence = 0;
  list_init(&wheel->due);
}

static void advance_ticks(gy_wheel_t* wheel, uint64_t now) {
  uint64_t now_tick = now / NS_PER_MS;
  // Within one tick nothing cascades, so only that tick's slot and the runs can have due entries.
  uint64_t current_slot = wheel->occupied[0] & (UINT64_C(1) << (now_tick % WHEEL_SLOTS));
  if (now_tick == wheel->tick && (current_slot | wheel->occupied[WHEEL_RUNS]) == 0)
    return;
  INVARIANT(now_tick >= wheel->tick);
  while (advance_one_step(wheel, now, now_tick)) {
  }
  wheel->tick = now_tick;
}

NOINLINE static void expire_exact_entries(gy_wheel_t* wheel, uint64_t now) {
  gy_link_t expired;
  list_init(&expired);
  for (gy_timer_entry_t* entry;
       (entry = find_first_in_runs(wheel, WHEEL_EXACT_RUNS, NULL)) != NULL &&
       entry->deadline <= now;) {
    gy_wheel_remove(wheel, entry);
    list_append(&expired, &entry->link);
  }
  merge_sorted(wheel, WHEEL_EXACT_RUNS, &wheel->due, &expired);
}

void gy_wheel_advance(gy_wheel_t* wheel, uint64_t now) {
  advance_ticks(wheel, now);
  if (UNLIKELY(wheel->occupied[WHEEL_EXACT_RUNS] != 0))
    expire_exact_entries(wheel, now);
}

bool gy_wheel_is_empty(const gy_wheel_t* wheel) {
  return list_is_empty(&wheel->due) &&
         (wheel->occupied[WHEEL_RUNS] | wheel->occupied[WHEEL_EXACT_RUNS]) == 0 &&
         find_earliest_slot(wheel).first_tick == NO_DEADLINE;
}

// Sets `*is_exact` unless the result is only the lower bound of an unsorted slot.
static uint64_t compute_next_deadline(const gy_wheel_t* wheel, earliest_slot_t earliest,
                                      bool* is_exact) {
  *is_exact = true;
  if (!list_is_empty(&wheel->due))
    return 0;
  const gy_timer_entry_t* first = find_first_millisecond_entry(wheel, earliest);
  uint64_t deadline = first != NULL ? first->deadline : NO_DEADLINE;
  if (first == NULL && earliest.level > 0) {
    // An entry in a run may have the same tick as the bound.
    const gy_timer_entry_t* sorted = find_first_in_runs(wheel, WHEEL_RUNS, NULL);
    deadline = min_u64(wheel->slots[get_slot_index(earliest.level, earliest.digit)].deadline,
                       sorted != NULL ? sorted->deadline : NO_DEADLINE);
    *is_exact = false;
  }
  first = find_first_in_runs(wheel, WHEEL_EXACT_RUNS, NULL);
  if (first == NULL || first->deadline > deadline)
    return deadline;
  *is_exact = true;
  return first->deadline;
}

uint64_t gy_wheel_get_lower_bound(const gy_wheel_t* wheel) {
  bool is_exact = false;
  return compute_next_deadline(wheel, find_earliest_slot(wheel), &is_exact);
}

uint64_t gy_wheel_get_earliest_deadline(gy_wheel_t* wheel) {
  for (;;) {
    bool is_exact = false;
    earliest_slot_t earliest = find_earliest_slot(wheel);
    uint64_t deadline = compute_next_deadline(wheel, earliest, &is_exact);
    if (is_exact)
      return deadline;
    gy_link_t entries;
    list_init(&entries);
    take_slot(wheel, earliest.level, earliest.digit, &entries);
    for (gy_link_t* link; (link = list_pop(&entries)) != NULL;)
      add_to_runs(wheel, entry_from_link(link));
  }
}

bool gy_wheel_has_match(const gy_wheel_t* wheel, bool (*predicate)(const gy_link_t* link)) {
  for (unsigned i = 0; i < WHEEL_ROWS; i++) {
    unsigned row = i < WHEEL_LEVELS ? WHEEL_LEVELS - 1 - i : i;
    for (uint64_t slots = wheel->occupied[row]; slots != 0;) {
      unsigned slot = find_highest_bit(slots);
      slots ^= UINT64_C(1) << slot;
      LIST_FOR_EACH (link, &wheel->slots[row * WHEEL_SLOTS + slot].link) {
        if (predicate(link))
          return true;
      }
    }
  }
  return false;
}
