// The only function in the library that aborts the process. Any thread.
#include "base/base.h"

#include <stdio.h>
#include <stdlib.h>

void gy_abort_on_invariant(const char* condition, const char* file, int line) {
  (void)fprintf(stderr, "gyre: broken invariant at %s:%d: %s\n", file, line, condition);
  abort();
}
