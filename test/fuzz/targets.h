// The fuzz targets. Each takes `size` bytes without a terminating NUL, and aborts if the library's
// result differs from a reference implementation or violates an invariant.
#ifndef TEST_FUZZ_TARGETS_H
#define TEST_FUZZ_TARGETS_H

#include <stdint.h>
#include <string.h>

#include "support/require.h"

typedef void fuzz_target_t(const char* bytes, size_t size);

fuzz_target_t fuzz_idna, fuzz_utf8, fuzz_utf16, fuzz_addresses, fuzz_pool_size;
fuzz_target_t fuzz_kernel_numbers, fuzz_kernel_files, fuzz_elf;

#endif
