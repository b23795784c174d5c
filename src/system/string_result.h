// The public API's convention for returning a string in a buffer that the caller provides. Any
// thread.
#ifndef GY_SYSTEM_STRING_RESULT_H
#define GY_SYSTEM_STRING_RESULT_H

#include <stdbool.h>
#include <stddef.h>

static inline bool is_valid_buffer(const char* buffer, const size_t* size) {
  return buffer != NULL && size != NULL && *size > 0;
}

// Copies `length` bytes of `string` and a NUL to `buffer`, whose capacity is `*size`, and sets
// `*size` to `length`. If they do not fit, returns UV_ENOBUFS and sets `*size` to the required
// capacity, including the NUL. Returns UV_EINVAL if `buffer` or `size` is NULL, or `*size` is 0.
int gy_return_string(const char* string, size_t length, char* buffer, size_t* size);

// Like gy_return_string, for the path of a file watcher. If `path` is NULL, which means that the
// watcher is stopped, returns UV_EINVAL and sets `*size` to 0.
int gy_return_watched_path(const char* path, char* buffer, size_t* size);

#endif
