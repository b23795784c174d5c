// A growable UTF-16 buffer for Win32 functions that return a string. Any thread.
#include "win/system/wide_buffer.h"

#include <string.h>
#include <wchar.h>

#include "base/memory.h"
#include "win/system/error.h"

void gy_wide_buffer_init(gy_wide_buffer_t* wide_buffer) {
  wide_buffer->data = wide_buffer->inline_storage;
  wide_buffer->data[0] = L'\0';
  wide_buffer->length = 0;
  wide_buffer->capacity = MAX_PATH + 1;
}

void gy_wide_buffer_release(gy_wide_buffer_t* wide_buffer) {
  if (wide_buffer->data != wide_buffer->inline_storage)
    gy_free(wide_buffer->data);
  gy_wide_buffer_init(wide_buffer);
}

static int reserve_capacity(gy_wide_buffer_t* wide_buffer, size_t capacity) {
  if (capacity <= wide_buffer->capacity)
    return 0;
  wchar_t* new_data = capacity <= MAXLONG ? gy_calloc(capacity, sizeof *new_data) : NULL;
  if (new_data == NULL)
    return UV_ENOMEM;
  wmemcpy(new_data, wide_buffer->data, wide_buffer->length);
  if (wide_buffer->data != wide_buffer->inline_storage)
    gy_free(wide_buffer->data);
  wide_buffer->data = new_data;
  wide_buffer->capacity = capacity;
  return 0;
}

// Retries in a loop, because another thread may lengthen the string between two calls.
int gy_wide_buffer_fill(gy_wide_buffer_t* wide_buffer, gy_string_getter_t getter,
                        const void* context) {
  gy_wide_buffer_init(wide_buffer);
  int error = 0;
  while (error == 0) {
    SetLastError(ERROR_SUCCESS);
    size_t length = getter(context, wide_buffer->data, (DWORD)wide_buffer->capacity);
    if (length < wide_buffer->capacity) {
      wide_buffer->length = length;
      wide_buffer->data[length] = L'\0';
      return length > 0 ? 0 : gy_translate_win32_error(GetLastError());
    }
    error = reserve_capacity(wide_buffer, length > wide_buffer->capacity ? length + 1 : 2 * length);
  }
  return error;
}

int gy_wide_buffer_splice(gy_wide_buffer_t* wide_buffer, size_t start, size_t count,
                          const wchar_t* replacement) {
  size_t replacement_length = wcslen(replacement);
  size_t length = wide_buffer->length - count + replacement_length;
  int error = reserve_capacity(wide_buffer, length + 1);
  if (error < 0)
    return error;
  wchar_t* position = wide_buffer->data + start;
  wmemmove(position + replacement_length, position + count, wide_buffer->length - start - count);
  wmemcpy(position, replacement, replacement_length);
  wide_buffer->length = length;
  wide_buffer->data[length] = L'\0';
  return 0;
}

DWORD gy_get_wide_variable(const void* name, wchar_t* buffer, DWORD capacity) {
  return GetEnvironmentVariableW(name, buffer, capacity);
}

DWORD gy_get_short_path(const void* path, wchar_t* buffer, DWORD capacity) {
  return GetShortPathNameW(path, buffer, capacity);
}

DWORD gy_get_full_path(const void* path, wchar_t* buffer, DWORD capacity) {
  return GetFullPathNameW(path, capacity, buffer, NULL);
}
