// Writes x86-64 jumps over the entry points of functions in this process. Any thread.
#ifndef GY_REDIRECT_JUMP_H
#define GY_REDIRECT_JUMP_H

#include <stddef.h>
#include <stdint.h>

enum { JUMP_SIZE = 12 };

typedef struct {
  uintptr_t address;  // Of the JUMP_SIZE bytes to overwrite.
  const void* target;
} gy_jump_t;

// Writes all `count` jumps, at least one, or else none. The pages from the lowest address to the
// highest must be readable code. Returns NULL, or the name of the system call that failed, with
// errno set.
const char* gy_write_jumps(const gy_jump_t* jumps, size_t count);

#endif
