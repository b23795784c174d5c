// Converts between WTF-8 and UTF-16. Any thread.
#include "win/system/wide_string.h"

#include "base/memory.h"
#include "system/string_result.h"

int gy_widen_string(const char* string, wchar_t** wide) {
  *wide = NULL;
  ssize_t unit_count = uv_wtf8_length_as_utf16(string);
  if (unit_count < 0)
    return UV_EINVAL;
  *wide = gy_malloc((size_t)unit_count * sizeof **wide);
  if (*wide == NULL)
    return UV_ENOMEM;
  uv_wtf8_to_utf16(string, *wide, (size_t)unit_count);
  return 0;
}

char* gy_narrow_string(const wchar_t* wide, ssize_t unit_count) {
  char* string = NULL;
  return uv_utf16_to_wtf8(wide, unit_count, &string, NULL) == 0 ? string : NULL;
}

int gy_return_wide_string(const wchar_t* wide, ssize_t unit_count, char* buffer, size_t* size) {
  char* string = NULL;
  size_t length = 0;
  int error = uv_utf16_to_wtf8(wide, unit_count, &string, &length);
  if (error == 0)
    error = gy_return_string(string, length, buffer, size);
  gy_free(string);
  return error;
}
