// Converts paths to UTF-16, and adds the `\\?\` prefix to those that exceed MAX_PATH. Any thread.
//
// The prefix also disables Win32 path normalization, so it is added only to a full path.
#include "win/system/path.h"

#include <wchar.h>

#include "base/wtf8.h"
#include "win/system/error.h"

enum {
  MAX_LONG_PATH_LENGTH = 32767,
  MAX_COMPONENT_LENGTH = 255,
  // The limit for a directory reserves space for an 8.3 file name.
  MAX_UNPREFIXED_LENGTH = MAX_PATH - 13,
  PREFIX_LENGTH = 4,
};

static bool has_prefix(const wchar_t* path) {
  return wcsncmp(path, L"\\\\?\\", PREFIX_LENGTH) == 0 ||
         wcsncmp(path, L"\\??\\", PREFIX_LENGTH) == 0;
}

DWORD gy_get_wide_path(const void* wtf8_path, wchar_t* buffer, DWORD capacity) {
  size_t length = 0;
  bool is_valid = gy_wtf8_to_utf16(wtf8_path, buffer, capacity, &length);
  if (is_valid && length > 0 && length <= MAX_LONG_PATH_LENGTH)
    return (DWORD)length;
  SetLastError(!is_valid    ? ERROR_INVALID_PARAMETER
               : length > 0 ? ERROR_FILENAME_EXCED_RANGE
                            : ERROR_PATH_NOT_FOUND);
  return 0;
}

// Windows would report such a component as an invalid name, not as too long.
static bool has_overlong_component(const wchar_t* path) {
  for (size_t length = 0; *path != L'\0'; path++) {
    length = is_separator(*path) ? 0 : length + 1;
    if (length > MAX_COMPONENT_LENGTH)
      return true;
  }
  return false;
}

int gy_add_long_path_prefix(gy_wide_buffer_t* full_path) {
  if (full_path->length <= MAX_UNPREFIXED_LENGTH)
    return 0;
  if (has_overlong_component(full_path->data))
    return UV_ENAMETOOLONG;
  if (HAS_DRIVE(full_path->data))
    return gy_wide_buffer_splice(full_path, 0, 0, L"\\\\?\\");
  if (has_prefix(full_path->data) || wcsncmp(full_path->data, L"\\\\.\\", PREFIX_LENGTH) == 0)
    return gy_wide_buffer_splice(full_path, 0, PREFIX_LENGTH, L"\\\\?\\");
  return gy_wide_buffer_splice(full_path, 0, 2, L"\\\\?\\UNC\\");
}

static int resolve_full_path(gy_wide_buffer_t* full_path, const gy_wide_buffer_t* input_path) {
  gy_wide_buffer_init(full_path);
  int error = has_prefix(input_path->data)
                  ? gy_wide_buffer_splice(full_path, 0, 0, input_path->data)
                  : gy_wide_buffer_fill(full_path, gy_get_full_path, input_path->data);
  return error < 0 ? error : gy_add_long_path_prefix(full_path);
}

int gy_convert_full_path(gy_wide_buffer_t* path, const char* wtf8_path) {
  gy_wide_buffer_t input_path;
  gy_wide_buffer_init(path);
  int error = gy_wide_buffer_fill(&input_path, gy_get_wide_path, wtf8_path);
  if (error == 0)
    error = resolve_full_path(path, &input_path);
  gy_wide_buffer_release(&input_path);
  return error;
}

int gy_convert_path(gy_wide_buffer_t* path, const char* wtf8_path) {
  int error = gy_wide_buffer_fill(path, gy_get_wide_path, wtf8_path);
  if (error < 0)
    return error;
  if (path->length <= MAX_UNPREFIXED_LENGTH && HAS_DRIVE(path->data) && is_separator(path->data[2]))
    return 0;
  // A short path is left unchanged, because names such as CONIN$ have no full form. However,
  // Windows applies the limit to a relative path after prepending the working directory and before
  // resolving `..`.
  gy_wide_buffer_t full_path;
  error = resolve_full_path(&full_path, path);
  if (error == 0 && (full_path.length > MAX_UNPREFIXED_LENGTH ||
                     path->length > MAX_UNPREFIXED_LENGTH || wcsstr(path->data, L"..") != NULL))
    error = gy_wide_buffer_splice(path, 0, path->length, full_path.data);
  gy_wide_buffer_release(&full_path);
  return error;
}

wchar_t* gy_strip_path_prefix(wchar_t* path) {
  if (!has_prefix(path))
    return path;
  wchar_t* suffix = path + PREFIX_LENGTH;
  if (HAS_DRIVE(suffix))
    return suffix;
  if (_wcsnicmp(suffix, L"UNC\\", 4) != 0)
    return path;
  suffix[2] = L'\\';
  return suffix + 2;
}

int gy_open_wide_path(const wchar_t* path, DWORD access, DWORD flags, HANDLE* handle) {
  *handle = CreateFileW(path, access, SHARE_ALL, NULL, OPEN_EXISTING,
                        flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
  return gy_check_success(*handle != INVALID_HANDLE_VALUE);
}

int gy_open_path(const char* path, DWORD access, DWORD flags, HANDLE* handle) {
  gy_wide_buffer_t wide_path;
  int error = gy_convert_path(&wide_path, path);
  if (error == 0)
    error = gy_open_wide_path(wide_path.data, access, flags, handle);
  gy_wide_buffer_release(&wide_path);
  return error;
}
