// The IDs, executable path, title, priority and resource usage of the current process. Any thread.
#include <string.h>

#include "base/base.h"
#include "base/memory.h"
#include "os/process.h"
#include "os/system.h"
#include "system/library.h"
#include "system/string_result.h"
#include "win/system/error.h"
#include "win/system/file_time.h"
#include "win/system/process_handle.h"
#include "win/system/wide_buffer.h"
#include "win/system/wide_string.h"

#include <psapi.h>
#include <winternl.h>

uv_pid_t uv_os_getpid(void) {
  return (uv_pid_t)GetCurrentProcessId();
}

// The parent's ID is the last word of PROCESS_BASIC_INFORMATION, which each SDK names differently.
uv_pid_t uv_os_getppid(void) {
  ULONG_PTR words[sizeof(PROCESS_BASIC_INFORMATION) / sizeof(ULONG_PTR)];
  LONG status = NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, words,
                                          sizeof words, NULL);
  return status >= 0 ? (uv_pid_t)words[COUNT_OF(words) - 1] : -1;
}

// Each priority class covers the priorities from its own entry up to, but excluding, the next
// entry.
static const struct {
  int priority;
  DWORD priority_class;
} priority_map[] = {
    {UV_PRIORITY_HIGHEST, REALTIME_PRIORITY_CLASS},
    {UV_PRIORITY_HIGH, HIGH_PRIORITY_CLASS},
    {UV_PRIORITY_ABOVE_NORMAL, ABOVE_NORMAL_PRIORITY_CLASS},
    {UV_PRIORITY_NORMAL, NORMAL_PRIORITY_CLASS},
    {UV_PRIORITY_BELOW_NORMAL, BELOW_NORMAL_PRIORITY_CLASS},
    {UV_PRIORITY_LOW, IDLE_PRIORITY_CLASS},
};

int gy_os_get_priority(uv_pid_t pid, int* priority) {
  HANDLE process = NULL;
  int error = gy_open_process(pid, PROCESS_QUERY_LIMITED_INFORMATION, &process);
  if (error < 0)
    return error;
  DWORD priority_class = GetPriorityClass(process);
  error = gy_check_success(priority_class != 0);
  CloseHandle(process);
  for (size_t i = 0; i < COUNT_OF(priority_map); i++) {
    if (priority_map[i].priority_class == priority_class)
      *priority = priority_map[i].priority;
  }
  return error;
}

int gy_os_set_priority(uv_pid_t pid, int priority) {
  size_t index = COUNT_OF(priority_map) - 1;
  while (index > 0 && priority < priority_map[index].priority)
    index--;
  HANDLE process = NULL;
  int error = gy_open_process(pid, PROCESS_SET_INFORMATION, &process);
  if (error < 0)
    return error;
  error = gy_check_success(SetPriorityClass(process, priority_map[index].priority_class));
  CloseHandle(process);
  return error;
}

static uv_timeval_t timeval_from_filetime(FILETIME time) {
  int64_t ticks = ticks_from_filetime(time);
  return (uv_timeval_t){(long)(ticks / TICKS_PER_SECOND),
                        (long)(ticks % TICKS_PER_SECOND * NS_PER_TICK / (int64_t)NS_PER_US)};
}

// For a thread, Windows records only the CPU times.
int gy_os_get_rusage(gy_usage_scope_t scope, uv_rusage_t* usage) {
  HANDLE self = GetCurrentProcess();
  FILETIME creation_time;
  FILETIME exit_time;
  FILETIME kernel_time;
  FILETIME user_time;
  PROCESS_MEMORY_COUNTERS memory = {0};
  IO_COUNTERS io = {0};
  bool succeeded =
      scope == USAGE_SCOPE_THREAD
          ? GetThreadTimes(GetCurrentThread(), &creation_time, &exit_time, &kernel_time, &user_time)
          : GetProcessTimes(self, &creation_time, &exit_time, &kernel_time, &user_time) &&
                GetProcessMemoryInfo(self, &memory, sizeof memory) &&
                GetProcessIoCounters(self, &io);
  if (!succeeded)
    return gy_get_last_error();
  *usage = (uv_rusage_t){.ru_utime = timeval_from_filetime(user_time),
                         .ru_stime = timeval_from_filetime(kernel_time),
                         .ru_maxrss = memory.PeakWorkingSetSize / 1024,
                         .ru_majflt = memory.PageFaultCount,
                         .ru_inblock = io.ReadOperationCount,
                         .ru_oublock = io.WriteOperationCount};
  return 0;
}

int gy_os_get_resident_memory(size_t* bytes) {
  PROCESS_MEMORY_COUNTERS memory;
  if (!GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory))
    return gy_get_last_error();
  *bytes = memory.WorkingSetSize;
  return 0;
}

static DWORD get_executable_path(const void* unused, wchar_t* buffer, DWORD capacity) {
  (void)unused;
  return GetModuleFileNameW(NULL, buffer, capacity);
}

int gy_os_get_exepath(char* buffer, size_t* size) {
  gy_wide_buffer_t path;
  int error = gy_wide_buffer_fill(&path, get_executable_path, NULL);
  size_t length = *size - 1;
  if (error == 0) {
    uv_utf16_to_wtf8(path.data, (ssize_t)path.length, &buffer, &length);
    *size = (size_t)min_u64(length, *size - 1);
  }
  gy_wide_buffer_release(&path);
  return error;
}

// The process title is the console title. `saved_title` stores a copy, for a process that has no
// console or shares one.

enum { MAX_TITLE_LENGTH = 8191 };

static SRWLOCK title_lock = SRWLOCK_INIT;
static char* saved_title;

static void replace_title(char* new_title) {
  AcquireSRWLockExclusive(&title_lock);
  gy_free(saved_title);
  saved_title = new_title;
  ReleaseSRWLockExclusive(&title_lock);
}

static void release_title(void) {
  replace_title(NULL);
}

char** uv_setup_args(int argc, char** argv) {
  (void)argc;
  return argv;
}

static int return_initial_title(char* buffer, size_t size) {
  wchar_t wide_title[MAX_TITLE_LENGTH + 1] = {0};
  if (GetConsoleTitleW(wide_title, MAX_TITLE_LENGTH) == 0)
    GetModuleFileNameW(NULL, wide_title, MAX_TITLE_LENGTH);
  return gy_return_wide_string(wide_title, -1, buffer, &size);
}

int gy_os_get_title(char* buffer, size_t size) {
  AcquireSRWLockShared(&title_lock);
  int error = saved_title != NULL
                  ? gy_return_string(saved_title, strlen(saved_title), buffer, &size)
                  : return_initial_title(buffer, size);
  ReleaseSRWLockShared(&title_lock);
  return error;
}

int gy_os_set_title(const char* title) {
  if (uv_wtf8_length_as_utf16(title) < 0)
    return UV_EINVAL;
  char* copy = gy_strdup(title);
  if (copy == NULL)
    return UV_ENOMEM;
  wchar_t wide_title[MAX_TITLE_LENGTH + 1];
  uv_wtf8_to_utf16(title, wide_title, COUNT_OF(wide_title));
  SetConsoleTitleW(wide_title);
  replace_title(copy);
  gy_register_shutdown_hook(GLOBAL_PROCESS_TITLE, release_title);
  return 0;
}

// Windows has no fork handlers.
void gy_os_process_detect_runtime(void) {
}
