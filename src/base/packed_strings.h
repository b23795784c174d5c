// Packs copies of strings into one allocation, so that a result has one point of failure and one
// block to free. The caller computes the total size first. Any thread.
#ifndef GY_BASE_PACKED_STRINGS_H
#define GY_BASE_PACKED_STRINGS_H

#include <string.h>

#include "base/memory.h"

// Copies `length` bytes and a NUL to `*cursor`, advances `*cursor`, and returns the copy.
static inline char* pack_bytes(char** cursor, const char* string, size_t length) {
  char* copy = memcpy(*cursor, string, length);
  copy[length] = '\0';
  *cursor += length + 1;
  return copy;
}

static inline char* pack_string(char** cursor, const char* string) {
  return pack_bytes(cursor, string, strlen(string));
}

// Returns the size in bytes of `count` strings, including their NULs.
static inline size_t get_strings_size(char* const* strings, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++)
    size += strlen(strings[i]) + 1;
  return size;
}

// Returns the number of strings before the terminating NULL, or 0 if `strings` is NULL.
static inline size_t count_strings(char* const* strings) {
  size_t count = 0;
  while (strings != NULL && strings[count] != NULL)
    count++;
  return count;
}

// Copies `count` strings into one new block: a NULL-terminated pointer array, the strings, and
// `extra_size` unused bytes, to which `*cursor` then points. Returns NULL if allocation fails.
static inline char** pack_string_list(char* const* strings, size_t count, size_t extra_size,
                                      char** cursor) {
  char** list =
      gy_malloc((count + 1) * sizeof *list + get_strings_size(strings, count) + extra_size);
  if (list == NULL)
    return NULL;
  *cursor = (char*)(list + count + 1);
  for (size_t i = 0; i < count; i++)
    list[i] = pack_string(cursor, strings[i]);
  list[count] = NULL;
  return list;
}

#endif
