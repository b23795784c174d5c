// A hierarchical timer wheel: constant-time insertion and removal, and no allocation.
// Not thread-safe.
//
// Deadlines are in nanoseconds, and a tick is a millisecond. Entries expire in order of tick, and
// within a tick in the order of starting, but never before their own deadline.
//
// Most timeouts are extended repeatedly and never expire. So an entry that is rescheduled to a
// later time stays in its slot until the wheel reaches that slot.
#ifndef GY_BASE_TIMER_WHEEL_H
#define GY_BASE_TIMER_WHEEL_H

#include "base/list.h"

enum {
  WHEEL_LEVEL_BITS = 6,
  WHEEL_SLOTS = 1 << WHEEL_LEVEL_BITS,
  WHEEL_LEVELS = 8,           // Enough for the tick of any 64-bit deadline.
  WHEEL_RUNS = WHEEL_LEVELS,  // A row of sorted runs, which timer_wheel.c describes.
  WHEEL_EXACT_RUNS,           // A row of sorted runs for gy_wheel_add_exact.
  WHEEL_ROWS,
};

// An entry's `slot` is the index of the unsorted slot that contains it, or else one of these.
#define ENTRY_PINNED (UINT32_MAX - 1)  // Its position in a list must match its deadline.
#define ENTRY_EXACT UINT32_MAX         // Pinned, and added by gy_wheel_add_exact.

typedef struct {
  uint64_t tick;                  // The tick of the last gy_wheel_advance.
  uint64_t occupied[WHEEL_ROWS];  // For each row, a bit for each slot that is not empty.
  gy_link_t due;                  // Expired entries, which the owner removes.
  uint32_t last_sequence;  // Incremented for each entry that is added or rescheduled. It wraps.
  // List heads, valid only while their bit in `occupied` is set. A head's `deadline` is a lower
  // bound of the deadlines in its slot.
  gy_timer_entry_t slots[WHEEL_ROWS * WHEEL_SLOTS];
} gy_wheel_t;

void gy_wheel_init(gy_wheel_t* wheel, uint64_t now);

// Moves the entries that have expired by `now` to the end of `wheel->due`. `now` must not decrease
// between calls.
void gy_wheel_advance(gy_wheel_t* wheel, uint64_t now);

bool gy_wheel_is_empty(const gy_wheel_t* wheel);

// True if `predicate` holds for the link of an entry in a slot. The search starts with the highest
// level, where a match stays longest.
bool gy_wheel_has_match(const gy_wheel_t* wheel, bool (*predicate)(const gy_link_t* link));

// Returns a time before which no entry expires: 0 if `due` is not empty, and NO_DEADLINE if no
// entry ever will. It is earlier than the first deadline only after a removal or a reschedule, or
// among entries of one tick. Advancing to it tightens it.
uint64_t gy_wheel_get_lower_bound(const gy_wheel_t* wheel);

// Like gy_wheel_get_lower_bound, but exact. Costs O(log n) for each entry, once after its
// insertion.
uint64_t gy_wheel_get_earliest_deadline(gy_wheel_t* wheel);

// `deadline` must not be before the `now` of the last gy_wheel_advance.
void gy_wheel_add(gy_wheel_t* wheel, gy_timer_entry_t* entry, uint64_t deadline);

// Appends `entry` to `wheel->due`. Call it directly after gy_wheel_advance with the same `now`.
static inline void gy_wheel_add_due(gy_wheel_t* wheel, gy_timer_entry_t* entry, uint64_t now) {
  entry->deadline = now;
  entry->sequence = ++wheel->last_sequence;
  entry->slot = ENTRY_PINNED;
  list_append(&wheel->due, &entry->link);
}

// Adds an entry that must not wait behind one with a later deadline in the same tick. Costs
// O(log n) when it reaches level 0. `deadline` may be in the past.
void gy_wheel_add_exact(gy_wheel_t* wheel, gy_timer_entry_t* entry, uint64_t deadline);

// Traversing a long list would take a cache miss at each entry. So each entry points to the one
// that was inserted 3 positions after it, and this prefetches that one, which may have been freed.
static inline void gy_wheel_prefetch_successor(const gy_timer_entry_t* entry) {
  prefetch_item(entry->prefetch_hint);
}

// Unlinks `entry` from a slot, from `due`, or from a list of the owner. Leaves its link undefined.
void gy_wheel_remove(gy_wheel_t* wheel, gy_timer_entry_t* entry);

// Moves `entry` to the slot for its deadline.
void gy_wheel_relocate(gy_wheel_t* wheel, gy_timer_entry_t* entry);

static inline bool gy_wheel_can_reschedule(const gy_timer_entry_t* entry) {
  return entry->slot < ENTRY_PINNED;
}

// Has the effect of gy_wheel_remove and gy_wheel_add. Requires gy_wheel_can_reschedule.
static inline void gy_wheel_reschedule(gy_wheel_t* wheel, gy_timer_entry_t* entry,
                                       uint64_t deadline) {
  entry->deadline = deadline;
  entry->sequence = ++wheel->last_sequence;
  if (UNLIKELY(deadline < wheel->slots[entry->slot].deadline))
    gy_wheel_relocate(wheel, entry);
}

#endif
