// Allocation through libc, or the functions passed to uv_replace_allocator. Any thread.
#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static gy_allocator_t allocator = {malloc, realloc, calloc, free};

// An allocator may return NULL for a size of 0, which callers would take for a failure.
static size_t make_nonzero(size_t size) {
  return size > 0 ? size : 1;
}

void gy_set_allocator(const gy_allocator_t* replacement) {
  allocator = *replacement;
}

void* gy_malloc(size_t size) {
  return allocator.allocate(make_nonzero(size));
}

void* gy_calloc(size_t count, size_t size) {
  return allocator.allocate_zeroed(make_nonzero(count), make_nonzero(size));
}

void* gy_realloc(void* block, size_t size) {
  return allocator.reallocate(block, make_nonzero(size));
}

char* gy_strdup(const char* string) {
  return gy_copy_string(string, strlen(string));
}

char* gy_copy_string(const char* string, size_t length) {
  char* copy = gy_malloc(length + 1);
  if (copy != NULL) {
    memcpy(copy, string, length);
    copy[length] = '\0';
  }
  return copy;
}

void gy_free(void* block) {
  if (block == NULL)
    return;
  int saved_errno = errno;
  allocator.release(block);
  errno = saved_errno;
}
