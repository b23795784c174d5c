// Opens a process by its ID. Any thread.
#include "win/system/process_handle.h"

#include "win/system/error.h"

int gy_open_process(uv_pid_t pid, DWORD access, HANDLE* handle) {
  *handle = OpenProcess(access, FALSE, pid != 0 ? (DWORD)pid : GetCurrentProcessId());
  if (*handle != NULL)
    return 0;
  return GetLastError() == ERROR_INVALID_PARAMETER ? UV_ESRCH : gy_get_last_error();
}
