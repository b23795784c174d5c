/* Assertions that print a message and exit on failure, so that an incorrect run never reports a
 * measurement. Any thread. */
#ifndef BENCH_REQUIRE_H
#define BENCH_REQUIRE_H

#include <errno.h>
#include <stddef.h>

/** Prints `file`, `line`, `message` and, unless `error` is 0, strerror(`error`). Then exits. */
[[noreturn]] void exit_with_error(const char* file, int line, const char* message, int error);

/** Returns `count` zeroed elements of `size` bytes from calloc. Exits if the allocation fails. */
void* allocate_array(size_t count, size_t size);

#define REQUIRE(condition) \
  ((condition) ? (void)0 : exit_with_error(__FILE__, __LINE__, #condition, 0))

/** Like REQUIRE, for a system call that sets errno when `condition` is false. */
#define REQUIRE_OS(condition) \
  ((condition) ? (void)0 : exit_with_error(__FILE__, __LINE__, #condition, errno))

/** Requires that `result` is not negative. A negative `result` is printed as a negated errno. */
#define REQUIRE_OK(result) require_ok(__FILE__, __LINE__, #result, (result))

static inline void require_ok(const char* file, int line, const char* message, long long result) {
  if (result < 0) {
    exit_with_error(file, line, message, (int)-result);
  }
}

#endif
