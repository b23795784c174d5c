// The host name, system version, CPUs, memory and uptime. Any thread.
#include <stdio.h>
#include <string.h>

#include "base/base.h"
#include "base/memory.h"
#include "os/system.h"
#include "win/system/error.h"
#include "win/system/file_time.h"
#include "win/system/wide_string.h"

#include <psapi.h>
#include <winternl.h>

enum { NAME_SIZE = 256, CPUS_PER_GROUP = 64, MAX_GROUPS = 64, WINDOWS_11_FIRST_BUILD = 22000 };
enum { TICKS_PER_MS = TICKS_PER_SECOND / 1000 };

// Unlike GetVersionExW, RtlGetVersion does not depend on the program's manifest.
__declspec(dllimport) LONG NTAPI RtlGetVersion(OSVERSIONINFOW* version);

__declspec(dllimport) LONG NTAPI NtQuerySystemInformationEx(SYSTEM_INFORMATION_CLASS info_class,
                                                            void* input, ULONG input_size,
                                                            void* output, ULONG output_size,
                                                            ULONG* size);

int uv_os_gethostname(char* buffer, size_t* size) {
  wchar_t name[NAME_SIZE];
  DWORD length = NAME_SIZE;
  if (!GetComputerNameExW(ComputerNameDnsHostname, name, &length))
    return gy_get_last_error();
  return gy_return_wide_string(name, (ssize_t)length, buffer, size);
}

static void read_registry_value(const char* key, const wchar_t* name, DWORD type, void* value,
                                DWORD size) {
  wchar_t wide_key[NAME_SIZE];
  uv_wtf8_to_utf16(key, wide_key, NAME_SIZE);
  RegGetValueW(HKEY_LOCAL_MACHINE, wide_key, name, type | RRF_ZEROONFAILURE, NULL, value, &size);
}

static void read_registry_string(const char* key, const wchar_t* name, char string[NAME_SIZE]) {
  wchar_t wide_string[NAME_SIZE] = {0};
  size_t size = NAME_SIZE;
  read_registry_value(key, name, RRF_RT_REG_SZ, wide_string, sizeof wide_string);
  if (wide_string[0] == L'\0' || gy_return_wide_string(wide_string, -1, string, &size) < 0)
    (void)snprintf(string, NAME_SIZE, "unknown");
}

static const char* get_architecture(void) {
  SYSTEM_INFO system_info;
  GetNativeSystemInfo(&system_info);
  switch (system_info.wProcessorArchitecture) {
    case PROCESSOR_ARCHITECTURE_AMD64:
      return "x86_64";
    case PROCESSOR_ARCHITECTURE_INTEL:
      return "i686";
    case PROCESSOR_ARCHITECTURE_ARM64:
      return "arm64";
    case PROCESSOR_ARCHITECTURE_ARM:
      return "arm";
    default:
      return "unknown";
  }
}

int gy_os_get_uname(uv_utsname_t* names) {
  OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
  RtlGetVersion(&version);
  (void)snprintf(names->sysname, sizeof names->sysname, "Windows_NT");
  (void)snprintf(names->release, sizeof names->release, "%lu.%lu.%lu", version.dwMajorVersion,
                 version.dwMinorVersion, version.dwBuildNumber);
  (void)snprintf(names->machine, sizeof names->machine, "%s", get_architecture());
  read_registry_string("SOFTWARE\\Microsoft\\Windows NT\\CurrentVersion", L"ProductName",
                       names->version);
  // On Windows 11, ProductName still starts with "Windows 10".
  static const char windows_10[] = "Windows 10";
  if (version.dwBuildNumber >= WINDOWS_11_FIRST_BUILD &&
      strncmp(names->version, windows_10, sizeof windows_10 - 1) == 0)
    names->version[sizeof windows_10 - 2] = '1';
  return 0;
}

int gy_os_get_uptime(double* seconds) {
  *seconds = (double)GetTickCount64() / 1000;
  return 0;
}

// Windows has no load averages.
void uv_loadavg(double averages[3]) {
  averages[0] = averages[1] = averages[2] = 0;
}

static uint64_t convert_ticks_to_ms(LARGE_INTEGER ticks) {
  return (uint64_t)ticks.QuadPart / TICKS_PER_MS;
}

static uv_cpu_info_t get_cpu_info(size_t cpu_index,
                                  const SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION* times,
                                  char model[NAME_SIZE]) {
  char key[NAME_SIZE];
  (void)snprintf(key, sizeof key, "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\%u",
                 (unsigned)cpu_index);
  DWORD megahertz = 0;
  read_registry_value(key, L"~MHz", RRF_RT_REG_DWORD, &megahertz, sizeof megahertz);
  read_registry_string(key, L"ProcessorNameString", model);
  uint64_t idle_ms = convert_ticks_to_ms(times->IdleTime);
  // KernelTime includes the idle time, and Reserved1[1] is the interrupt time.
  return (uv_cpu_info_t){
      model,
      (int)megahertz,
      {.user = convert_ticks_to_ms(times->UserTime),
       .sys = subtract_saturating(convert_ticks_to_ms(times->KernelTime), idle_ms),
       .idle = idle_ms,
       .irq = convert_ticks_to_ms(times->Reserved1[1])}};
}

// Returns the number of CPUs in `group`, or an error. NtQuerySystemInformation reports only the
// caller's processor group, but is used if there is only one group, because it is documented and
// Wine implements it.
static int query_cpu_times(USHORT group,
                           SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION times[CPUS_PER_GROUP]) {
  const SYSTEM_INFORMATION_CLASS info_class = SystemProcessorPerformanceInformation;
  const ULONG buffer_size = CPUS_PER_GROUP * sizeof *times;
  ULONG size = 0;
  LONG status =
      GetActiveProcessorGroupCount() > 1
          ? NtQuerySystemInformationEx(info_class, &group, sizeof group, times, buffer_size, &size)
          : NtQuerySystemInformation(info_class, times, buffer_size, &size);
  return status < 0 ? gy_translate_win32_error(gy_error_from_ntstatus(status))
                    : (int)(size / sizeof *times);
}

int gy_os_get_cpu_info(uv_cpu_info_t** cpus, int* count) {
  USHORT group_count = GetActiveProcessorGroupCount();
  size_t capacity = (size_t)group_count * CPUS_PER_GROUP;
  uv_cpu_info_t* result = gy_malloc(capacity * (sizeof *result + NAME_SIZE));
  if (result == NULL)
    return UV_ENOMEM;
  size_t cpu_count = 0;
  for (USHORT group = 0; group < group_count; group++) {
    SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION times[CPUS_PER_GROUP];
    int group_cpu_count = query_cpu_times(group, times);
    if (group_cpu_count < 0) {
      gy_free(result);
      return group_cpu_count;
    }
    for (int i = 0; i < group_cpu_count; i++, cpu_count++)
      result[cpu_count] =
          get_cpu_info(cpu_count, &times[i], (char*)(result + capacity) + cpu_count * NAME_SIZE);
  }
  *cpus = result;
  *count = (int)cpu_count;
  return 0;
}

static unsigned count_cpus_in_own_groups(void) {
  union {
    USHORT numbers[MAX_GROUPS];
    ULONG alignment;  // The kernel requires this alignment.
  } groups;
  USHORT group_count = MAX_GROUPS;
  unsigned count = 0;
  if (GetProcessGroupAffinity(GetCurrentProcess(), &group_count, groups.numbers)) {
    for (USHORT i = 0; i < group_count; i++)
      count += GetActiveProcessorCount(groups.numbers[i]);
  }
  return count;
}

// An affinity mask covers one processor group. For a process in several groups, Windows 10 returns
// two empty masks. Windows 11, where every process starts in all groups, returns two full masks.
unsigned int uv_available_parallelism(void) {
  DWORD_PTR process_mask = 0;
  DWORD_PTR system_mask = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &process_mask, &system_mask);
  unsigned count = 0;
  if (process_mask == system_mask && GetActiveProcessorGroupCount() > 1) {
    count = count_cpus_in_own_groups();
  } else {
    for (; process_mask != 0; process_mask &= process_mask - 1)
      count++;
  }
  return count > 0 ? count : 1;
}

static MEMORYSTATUSEX get_memory_status(void) {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  return GlobalMemoryStatusEx(&status) ? status : (MEMORYSTATUSEX){0};
}

uint64_t uv_get_total_memory(void) {
  return get_memory_status().ullTotalPhys;
}

uint64_t uv_get_free_memory(void) {
  return get_memory_status().ullAvailPhys;
}

// Returns the memory limit of this process's job object, as in a container, or 0 if there is none.
uint64_t uv_get_constrained_memory(void) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job;
  if (!QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL))
    return 0;
  DWORD limit_flags = job.BasicLimitInformation.LimitFlags;
  uint64_t min_limit =
      min_u64(limit_flags & JOB_OBJECT_LIMIT_JOB_MEMORY ? job.JobMemoryLimit : UINT64_MAX,
              limit_flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY ? job.ProcessMemoryLimit : UINT64_MAX);
  return min_limit != UINT64_MAX ? min_limit : 0;
}

uint64_t uv_get_available_memory(void) {
  uint64_t limit = uv_get_constrained_memory();
  PROCESS_MEMORY_COUNTERS memory;
  if (limit == 0 || !GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory))
    return uv_get_free_memory();
  return min_u64(uv_get_free_memory(), subtract_saturating(limit, memory.PagefileUsage));
}
