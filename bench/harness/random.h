/* A fast deterministic pseudorandom generator, so that every library gets the same sequence. */
#ifndef BENCH_RANDOM_H
#define BENCH_RANDOM_H

#include <stdint.h>

/** Advances the linear congruential generator `*state`, and returns a number in [0, `limit`). */
static inline uint32_t generate_random(uint64_t* state, uint32_t limit) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)((*state >> 32) * limit >> 32);
}

#endif
