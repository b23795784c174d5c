// Portable macros for the attributes and built-ins of GCC, Clang and MSVC.
#ifndef GY_BASE_COMPILER_H
#define GY_BASE_COMPILER_H

#include <stdint.h>

#ifdef __GNUC__

// Prefetches a cache line for writing. An invalid `address` does not fault.
#define PREFETCH(address) __builtin_prefetch(address, 1)

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// Prevents inlining, so that a cold path adds no register pressure or code size to its hot caller.
#define NOINLINE __attribute__((noinline))

#define NORETURN __attribute__((noreturn, cold))

// Makes the compiler check a function's arguments against a printf format. Indices start at 1.
#ifdef __MINGW32__
#define PRINTF_FORMAT(format_index, first_value_index) \
  __attribute__((format(__MINGW_PRINTF_FORMAT, format_index, first_value_index)))
#else
#define PRINTF_FORMAT(format_index, first_value_index) \
  __attribute__((format(printf, format_index, first_value_index)))
#endif

// Returns the index of the lowest set bit. `bits` is not 0.
static inline unsigned find_lowest_bit(uint64_t bits) {
  return (unsigned)__builtin_ctzll(bits);
}

// Returns the index of the highest set bit. `bits` is not 0.
static inline unsigned find_highest_bit(uint64_t bits) {
  return 63U ^ (unsigned)__builtin_clzll(bits);
}

#else  // MSVC.

#include <intrin.h>

#define PREFETCH(address) ((void)(address))
#define LIKELY(condition) (condition)
#define UNLIKELY(condition) (condition)
#define NOINLINE __declspec(noinline)
#define NORETURN __declspec(noreturn)
#define PRINTF_FORMAT(format_index, first_value_index)

static inline unsigned find_lowest_bit(uint64_t bits) {
  unsigned long index = 0;
  _BitScanForward64(&index, bits);
  return index;
}

static inline unsigned find_highest_bit(uint64_t bits) {
  unsigned long index = 0;
  _BitScanReverse64(&index, bits);
  return index;
}

#endif

#endif
