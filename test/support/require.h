// The assertion macro of the test programs that do not use cmocka. Callable from any thread.
#ifndef TEST_SUPPORT_REQUIRE_H
#define TEST_SUPPORT_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail_assertion(#condition, __FILE__, __LINE__))

__attribute__((noreturn)) static inline void fail_assertion(const char* condition, const char* file,
                                                            int line) {
  (void)fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
  abort();
}

#endif
