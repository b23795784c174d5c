// A deterministic pseudorandom number generator for property tests.
#ifndef TEST_SUPPORT_RANDOM_H
#define TEST_SUPPORT_RANDOM_H

#include <stdint.h>
#include <stdlib.h>

typedef struct {
  uint64_t state;
} prng_t;

static inline prng_t prng_create(uint64_t seed) {
  return (prng_t){(seed & 0xFFFF) << 32 | (seed & 0xFFFF0000) | 0x9E37};
}

// The linear congruential generator of POSIX jrand48, which Windows does not provide.
static inline uint32_t prng_next_u32(prng_t* generator) {
  generator->state = generator->state * 0x5DEECE66D + 11;
  return (uint32_t)(generator->state >> 16);
}

static inline uint64_t prng_next_u64(prng_t* generator) {
  uint64_t high = prng_next_u32(generator);
  return high << 32 | prng_next_u32(generator);
}

static inline uint64_t prng_next_below(prng_t* generator, uint64_t limit) {
  return (prng_next_u64(generator) >> 8) % limit;
}

// Returns a value of at most `max_bits` bits. The bit count is uniformly distributed.
static inline uint64_t prng_next_log_uniform(prng_t* generator, unsigned max_bits) {
  unsigned bit_count = 1 + (unsigned)prng_next_below(generator, max_bits);
  return prng_next_u64(generator) >> (64 - bit_count);
}

// Returns `default_count`, multiplied by 100 if GYRE_TEST_LONG is set.
static inline uint64_t scale_iteration_count(uint64_t default_count) {
  return getenv("GYRE_TEST_LONG") != NULL ? 100 * default_count : default_count;
}

#endif
