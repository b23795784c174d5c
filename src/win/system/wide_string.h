// Converts between the WTF-8 strings of the API and the UTF-16 strings of Windows. Any thread.
#ifndef GY_WIN_SYSTEM_WIDE_STRING_H
#define GY_WIN_SYSTEM_WIDE_STRING_H

#include "uv.h"

// Stores a NUL-terminated UTF-16 copy of `string` in `*wide`; free it with gy_free. Returns
// UV_EINVAL if `string` is NULL or malformed, or UV_ENOMEM. `*wide` is NULL after an error.
int gy_widen_string(const char* string, wchar_t** wide);

// In the next two functions, a `unit_count` of -1 means that `wide` is NUL-terminated.

// Returns a NUL-terminated WTF-8 copy of `wide`, or NULL if allocation fails. Free it with gy_free.
char* gy_narrow_string(const wchar_t* wide, ssize_t unit_count);

// Like gy_return_string, for a UTF-16 string.
int gy_return_wide_string(const wchar_t* wide, ssize_t unit_count, char* buffer, size_t* size);

#endif
