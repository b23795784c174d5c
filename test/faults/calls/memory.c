// Wrappers of the library's allocation functions. They wrap gy_malloc rather than malloc, so that
// the return address identifies the caller.

#include "base/memory.h"
#include "faults/calls/wrapper.h"

#define SHOULD_FAIL_ALLOCATION (INJECT_FAULT(ENOMEM) || is_out_of_memory())

WRAP(void*, gy_malloc, (size_t size)) {
  return SHOULD_FAIL_ALLOCATION ? NULL : gy_malloc(size);
}

WRAP(void*, gy_calloc, (size_t count, size_t size)) {
  return SHOULD_FAIL_ALLOCATION ? NULL : gy_calloc(count, size);
}

WRAP(void*, gy_realloc, (void* block, size_t size)) {
  return SHOULD_FAIL_ALLOCATION ? NULL : gy_realloc(block, size);
}

WRAP(char*, gy_strdup, (const char* string)) {
  return SHOULD_FAIL_ALLOCATION ? NULL : gy_strdup(string);
}

WRAP(char*, gy_copy_string, (const char* string, size_t length)) {
  return SHOULD_FAIL_ALLOCATION ? NULL : gy_copy_string(string, length);
}
