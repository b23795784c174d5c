// Converts between the WTF-8 paths of the API and Win32 paths. Any thread.
//
// Long paths work whether or not the program has opted in to long path support.
#ifndef GY_WIN_SYSTEM_PATH_H
#define GY_WIN_SYSTEM_PATH_H

#include <stdbool.h>

#include "win/system/wide_buffer.h"

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

static inline bool is_separator(int unit) {
  return unit == '\\' || unit == '/';
}

// True if `path`, a narrow or wide string, starts with a drive letter and a colon.
#define HAS_DRIVE(path) (((path)[0] | 0x20) >= 'a' && ((path)[0] | 0x20) <= 'z' && (path)[1] == ':')

// A gy_string_getter_t that converts `wtf8_path`, a path or a name, to UTF-16 without normalizing
// it.
DWORD gy_get_wide_path(const void* wtf8_path, wchar_t* buffer, DWORD capacity);

// Converts `wtf8_path` for a Win32 call. Initializes `path`, which the caller must release even on
// failure. Returns UV_EINVAL for malformed WTF-8, UV_ENAMETOOLONG, or UV_ENOENT for an empty path.
int gy_convert_path(gy_wide_buffer_t* path, const char* wtf8_path);

// Like gy_convert_path, but the result is absolute, with backslashes and without `.` and `..`.
int gy_convert_full_path(gy_wide_buffer_t* path, const char* wtf8_path);

// Adds the `\\?\` prefix to `full_path` if its length requires it.
int gy_add_long_path_prefix(gy_wide_buffer_t* full_path);

// Strips a leading `\\?\` or `\??\` from a drive or UNC path, in place. Returns the new start of
// the path.
wchar_t* gy_strip_path_prefix(wchar_t* path);

// Opens an existing file or directory with the sharing mode SHARE_ALL.
int gy_open_wide_path(const wchar_t* path, DWORD access, DWORD flags, HANDLE* handle);
int gy_open_path(const char* path, DWORD access, DWORD flags, HANDLE* handle);

#endif
