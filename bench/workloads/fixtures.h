/* Input files of the workloads. Each is created in the working directory on first use, and is kept
 * for later runs. A returned path is valid until the next call. */
#ifndef BENCH_FIXTURES_H
#define BENCH_FIXTURES_H

#include <stddef.h>

/** Returns the path of a file that contains `size` bytes of the test pattern. */
const char* get_fixture_file(size_t size);

/** Returns the path of a directory with `count` entries, named "0" to `count` - 1 in decimal. */
const char* get_fixture_directory(size_t count);

#endif
