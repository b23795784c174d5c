// The public functions that convert between UTF-16 and WTF-8. Any thread.
#include "base/memory.h"
#include "base/wtf8.h"
#include "uv.h"

// A negative `unit_count` means that `utf16` is NUL-terminated.
static size_t count_units(const uint16_t* utf16, ssize_t unit_count) {
  if (unit_count >= 0)
    return (size_t)unit_count;
  size_t length = 0;
  while (utf16[length] != 0)
    length++;
  return length;
}

size_t uv_utf16_length_as_wtf8(const uint16_t* utf16, ssize_t unit_count) {
  return utf16 == NULL ? 0 : gy_wtf8_from_utf16(utf16, count_units(utf16, unit_count), NULL, 0);
}

int uv_utf16_to_wtf8(const uint16_t* utf16, ssize_t unit_count, char** wtf8, size_t* length) {
  bool has_buffer = wtf8 != NULL && *wtf8 != NULL;
  if ((utf16 == NULL && unit_count != 0) || (has_buffer && length == NULL))
    return UV_EINVAL;
  size_t capacity = has_buffer ? *length : uv_utf16_length_as_wtf8(utf16, unit_count);
  size_t required_size = capacity;
  if (wtf8 != NULL) {
    if (!has_buffer)
      *wtf8 = gy_malloc(capacity + 1);
    if (*wtf8 == NULL)
      return UV_ENOMEM;
    required_size = gy_wtf8_from_utf16(utf16, count_units(utf16, unit_count), *wtf8, capacity);
    (*wtf8)[min_u64(required_size, capacity)] = '\0';
  }
  if (length != NULL)
    *length = required_size;
  return required_size > capacity ? UV_ENOBUFS : 0;
}

ssize_t uv_wtf8_length_as_utf16(const char* wtf8) {
  size_t length = 0;
  return wtf8 != NULL && gy_wtf8_to_utf16(wtf8, NULL, 0, &length) ? (ssize_t)length + 1 : -1;
}

void uv_wtf8_to_utf16(const char* wtf8, uint16_t* utf16, size_t unit_count) {
  size_t required_size = 0;
  if (utf16 != NULL)
    gy_wtf8_to_utf16(wtf8 != NULL ? wtf8 : "", utf16, unit_count, &required_size);
}
