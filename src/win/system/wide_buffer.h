// A growable UTF-16 buffer for Win32 functions that return a string. Any thread.
#ifndef GY_WIN_SYSTEM_WIDE_BUFFER_H
#define GY_WIN_SYSTEM_WIDE_BUFFER_H

#include "uv.h"

// The string may be in `inline_storage`, so the structure must not be copied.
typedef struct {
  wchar_t* data;  // NUL-terminated.
  size_t length;
  size_t capacity;
  wchar_t inline_storage[MAX_PATH + 1];
} gy_wide_buffer_t;

// Writes a string to `buffer` and returns its length. Returns `capacity` or more if the buffer is
// too small. Returns 0 for an empty string, and also on failure, with the last error set.
typedef DWORD (*gy_string_getter_t)(const void* context, wchar_t* buffer, DWORD capacity);

void gy_wide_buffer_init(gy_wide_buffer_t* wide_buffer);
void gy_wide_buffer_release(gy_wide_buffer_t* wide_buffer);

// Calls `getter` with a larger buffer until the string fits. Initializes `wide_buffer`, which the
// caller must release even on failure.
int gy_wide_buffer_fill(gy_wide_buffer_t* wide_buffer, gy_string_getter_t getter,
                        const void* context);

// Replaces the `count` code units at index `start` with `replacement`.
int gy_wide_buffer_splice(gy_wide_buffer_t* wide_buffer, size_t start, size_t count,
                          const wchar_t* replacement);

// Getters that several files use. The first argument is a UTF-16 string.
DWORD gy_get_wide_variable(const void* name, wchar_t* buffer, DWORD capacity);
DWORD gy_get_short_path(const void* path, wchar_t* buffer, DWORD capacity);
DWORD gy_get_full_path(const void* path, wchar_t* buffer, DWORD capacity);

#endif
