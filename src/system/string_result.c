// Copies a string result to a buffer that the caller provides. Any thread.
#include "system/string_result.h"

#include <string.h>

#include "uv.h"

int gy_return_string(const char* string, size_t length, char* buffer, size_t* size) {
  if (!is_valid_buffer(buffer, size))
    return UV_EINVAL;
  if (length >= *size) {
    *size = length + 1;
    return UV_ENOBUFS;
  }
  memcpy(buffer, string, length);
  buffer[length] = '\0';
  *size = length;
  return 0;
}

int gy_return_watched_path(const char* path, char* buffer, size_t* size) {
  if (path != NULL)
    return gy_return_string(path, strlen(path), buffer, size);
  if (size != NULL)
    *size = 0;
  return UV_EINVAL;
}
