// Opens a process by its ID. Any thread.
#ifndef GY_WIN_SYSTEM_PROCESS_HANDLE_H
#define GY_WIN_SYSTEM_PROCESS_HANDLE_H

#include "uv.h"

// A `pid` of 0 means the current process. Returns 0, UV_ESRCH or UV_EPERM.
int gy_open_process(uv_pid_t pid, DWORD access, HANDLE* handle);

#endif
