// The library's allocator. Every allocation goes through these functions. Any thread.
#ifndef GY_BASE_MEMORY_H
#define GY_BASE_MEMORY_H

#include <stddef.h>

typedef struct {
  void* (*allocate)(size_t size);
  void* (*reallocate)(void* block, size_t size);
  void* (*allocate_zeroed)(size_t count, size_t size);
  void (*release)(void* block);
} gy_allocator_t;

void gy_set_allocator(const gy_allocator_t* replacement);

// These return NULL only on failure, even for a size of 0.
void* gy_malloc(size_t size);
void* gy_calloc(size_t count, size_t size);
void* gy_realloc(void* block, size_t size);
char* gy_strdup(const char* string);

// Copies exactly `length` bytes and adds a NUL.
char* gy_copy_string(const char* string, size_t length);

// Accepts NULL, and preserves errno.
void gy_free(void* block);

#endif
