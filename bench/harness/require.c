/* The out-of-line functions of require.h. */
#include "harness/require.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void exit_with_error(const char* file, int line, const char* message, int error) {
  (void)fprintf(stderr, "%s:%d: failed: %s%s%s\n", file, line, message, error ? ": " : "",
                error ? strerror(error) : "");
  _Exit(EXIT_FAILURE);  // With exit(), the exit handlers would join the pool's threads.
}

void* allocate_array(size_t count, size_t size) {
  void* memory = calloc(count, size);
  REQUIRE_OS(memory != NULL);
  return memory;
}
