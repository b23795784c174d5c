// Macros, time units and integer helpers that every subsystem uses.
#ifndef GY_BASE_BASE_H
#define GY_BASE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Returns the struct of `type` whose `field` is at `pointer`.
#define CONTAINER_OF(pointer, type, field) \
  ((type*)(void*)((char*)(pointer) - offsetof(type, field)))

// Bytes between data that different threads write. CPUs prefetch 64-byte cache lines in pairs.
#define CACHE_LINE_PADDING 128

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

// A deadline that is never reached, or an infinite timeout.
#define NO_DEADLINE UINT64_MAX

// Prints `condition` and aborts if it is false, in every build. Use it only for the library's own
// bugs: never for invalid input, or for a failed allocation or system call.
#define INVARIANT(condition) \
  ((condition) ? (void)0 : gy_abort_on_invariant(#condition, __FILE__, __LINE__))

NORETURN void gy_abort_on_invariant(const char* condition, const char* file, int line);

// Prefetches the first 64 bytes at `address`, which hold a list item's frequently used members.
static inline void prefetch_item(const void* address) {
  PREFETCH(address);
  // `address` may not point to an object, so pointer arithmetic on it would be undefined.
  PREFETCH((const void*)((uintptr_t)address + 56));  // NOLINT(performance-no-int-to-ptr)
}

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
  return a > b ? a : b;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b) {
  return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t subtract_saturating(uint64_t a, uint64_t b) {
  return a > b ? a - b : 0;
}

#endif
