// Implements os/observe.h. Any thread.
//
// A function is identified by module and offset, not by name. Symbols are in separate debug files,
// and DbgHelp, which reads them, must not be called by two threads of a process concurrently. Only
// the program can guarantee that.
#include "os/observe.h"

#include "base/atomic.h"
#include "base/base.h"
#include "process/signal_registry.h"
#include "win/system/wide_string.h"

void gy_os_locate_function(uintptr_t function, gy_symbol_location_t* location) {
  const DWORD flags =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE module = NULL;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (!GetModuleHandleExW(flags, (const wchar_t*)function, &module))
    return;
  wchar_t path[MODULE_PATH_SIZE / 4];
  DWORD length = GetModuleFileNameW(module, path, COUNT_OF(path));
  size_t capacity = sizeof location->module;
  gy_return_wide_string(path, (ssize_t)length, location->module, &capacity);
  location->offset = function - (uintptr_t)module;
}

void gy_os_prepare_symbol_lookup(void) {
}

// The console's control handlers are a list, so the program cannot replace the library's.
static int is_signal_intercepted;  // Atomic.

int gy_os_intercept_signal(int signum) {
  return ATOMIC_EXCHANGE(&is_signal_intercepted, 1) ? 0
                                                    : gy_signal_add_watcher(signum, CATCH_ALWAYS);
}

void gy_os_restore_signal(int signum) {
  (void)signum;  // Windows calls no destructor, so the handler stays until the process ends.
}

// NOLINTNEXTLINE(readability-non-const-parameter): other platforms replace `*file`.
int gy_os_file_record_identity(uv_file* file, gy_file_identity_t* identity) {
  uv_fs_t request;
  int error = uv_fs_fstat(NULL, &request, *file, NULL);
  if (error == 0)
    *identity = (gy_file_identity_t){request.statbuf.st_dev, request.statbuf.st_ino, 0};
  uv_fs_req_cleanup(&request);
  return error;
}

int gy_os_file_check_identity(uv_file file, const gy_file_identity_t* identity) {
  gy_file_identity_t current = {0};
  int error = gy_os_file_record_identity(&file, &current);
  if (error < 0)
    return error;
  return current.device == identity->device && current.inode == identity->inode ? 0 : UV_EBADF;
}

bool gy_os_environment_is_trusted(void) {
  return true;
}
