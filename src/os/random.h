// Platform interface: the cryptographically secure random number generator. Any thread.
#ifndef GY_OS_RANDOM_H
#define GY_OS_RANDOM_H

#include <stddef.h>

// Fills all `size` bytes of `buffer`, or returns an error. Blocks until the generator is seeded.
// `size` is less than 2 GiB.
int gy_os_random_fill(void* buffer, size_t size);

#endif
