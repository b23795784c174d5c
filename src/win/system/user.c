// The user of the current process. Windows has no numeric user or group IDs and no login shell. Any
// thread.
#include <string.h>
#include <wchar.h>

#include "os/system.h"
#include "win/system/error.h"
#include "win/system/wide_buffer.h"
#include "win/system/wide_string.h"

#include <userenv.h>

// Returns the result of a gy_string_getter_t, for a call that stores the required capacity in
// `size`.
static DWORD get_result_length(BOOL succeeded, const wchar_t* buffer, DWORD size) {
  if (succeeded)
    return (DWORD)wcslen(buffer);
  return GetLastError() == ERROR_INSUFFICIENT_BUFFER ? size : 0;
}

static DWORD get_user_name(const void* unused, wchar_t* buffer, DWORD capacity) {
  (void)unused;
  BOOL succeeded = GetUserNameW(buffer, &capacity);
  return get_result_length(succeeded, buffer, capacity);
}

static DWORD get_profile_directory(const void* token, wchar_t* buffer, DWORD capacity) {
  BOOL succeeded = GetUserProfileDirectoryW((HANDLE)token, buffer, &capacity);
  return get_result_length(succeeded, buffer, capacity);
}

int gy_os_get_current_user(uv_passwd_t* user) {
  HANDLE token = NULL;
  if (!OpenProcessToken(GetCurrentProcess(), TOKEN_READ, &token))
    return gy_get_last_error();
  gy_wide_buffer_t name;
  gy_wide_buffer_t home;
  int home_error = gy_wide_buffer_fill(&home, get_profile_directory, token);
  int error = gy_wide_buffer_fill(&name, get_user_name, NULL);
  CloseHandle(token);
  // The two strings are converted into one allocation, separated by a NUL.
  size_t name_length = name.length;
  if (error == 0)
    error = home_error < 0 ? home_error : gy_wide_buffer_splice(&name, name_length, 0, L" ");
  if (error == 0)
    error = gy_wide_buffer_splice(&name, name.length, 0, home.data);
  if (error == 0) {
    name.data[name_length] = L'\0';
    user->username = gy_narrow_string(name.data, (ssize_t)name.length);
    error = user->username == NULL ? UV_ENOMEM : 0;
  }
  if (error == 0) {
    user->homedir = user->username + strlen(user->username) + 1;
    user->uid = user->gid = (unsigned long)-1;
  }
  gy_wide_buffer_release(&name);
  gy_wide_buffer_release(&home);
  return error;
}

int uv_os_get_passwd2(uv_passwd_t* user, uv_uid_t uid) {
  (void)uid;
  if (user != NULL)
    *user = (uv_passwd_t){0};
  return UV_ENOTSUP;
}

int uv_os_get_group(uv_group_t* group, uv_uid_t gid) {
  if (group != NULL)
    *group = (uv_group_t){.gid = gid};
  return UV_ENOTSUP;
}
