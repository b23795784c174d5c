// Thread names, priorities and CPU affinity. Any thread.
//
// An affinity mask covers only the thread's own processor group.
#include <limits.h>

#include "base/base.h"
#include "base/memory.h"
#include "base/wtf8.h"
#include "os/thread.h"
#include "win/system/error.h"
#include "win/system/module.h"
#include "win/system/wide_string.h"

// The kernel stores the byte length of a name in 16 bits.
enum { MAX_NAME_LENGTH = 32766, CPUS_PER_GROUP = sizeof(KAFFINITY) * CHAR_BIT };

typedef HRESULT(WINAPI* set_description_t)(HANDLE thread, const wchar_t* name);
typedef HRESULT(WINAPI* get_description_t)(HANDLE thread, wchar_t** name);

// Early versions of Windows 10 lack SetThreadDescription and GetThreadDescription.
static gy_function_t find_function(const char* name) {
  return gy_find_system_function(L"kernelbase.dll", name);
}

static int get_thread_error(void) {
  return GetLastError() == ERROR_INVALID_HANDLE ? UV_ESRCH : gy_get_last_error();
}

int gy_os_thread_set_name(const char* name) {
  set_description_t set_description = (set_description_t)find_function("SetThreadDescription");
  if (set_description == NULL)
    return UV_ENOSYS;
  wchar_t* wide_name = NULL;
  int error = gy_widen_string(name, &wide_name);
  if (error < 0)
    return error;
  if (wcslen(wide_name) > MAX_NAME_LENGTH)
    wide_name[MAX_NAME_LENGTH] = L'\0';
  HRESULT result = set_description(GetCurrentThread(), wide_name);
  gy_free(wide_name);
  return SUCCEEDED(result) ? 0 : UV_ENOMEM;
}

int gy_os_thread_get_name(uv_thread_t thread, char* name, size_t size) {
  get_description_t get_description = (get_description_t)find_function("GetThreadDescription");
  if (get_description == NULL)
    return UV_ENOSYS;
  wchar_t* wide_name = NULL;
  if (FAILED(get_description(thread, &wide_name)))
    return GetThreadId(thread) == 0 ? UV_ESRCH : UV_ENOMEM;
  size_t length = gy_wtf8_from_utf16(wide_name, wcslen(wide_name), name, size - 1);
  name[min_u64(length, size - 1)] = '\0';
  LocalFree(wide_name);
  return 0;
}

// The API's five priorities have the values of THREAD_PRIORITY_LOWEST to THREAD_PRIORITY_HIGHEST.
int gy_os_thread_set_priority(uv_thread_t thread, int priority) {
  return SetThreadPriority(thread, priority) ? 0 : get_thread_error();
}

int gy_os_thread_get_priority(uv_thread_t thread, int* priority) {
  int current = GetThreadPriority(thread);
  if (current == THREAD_PRIORITY_ERROR_RETURN)
    return get_thread_error();
  *priority = current;
  return 0;
}

int uv_cpumask_size(void) {
  return CPUS_PER_GROUP;
}

static void expand_affinity_mask(KAFFINITY affinity, char* mask, size_t size) {
  for (size_t cpu = 0; cpu < size; cpu++, affinity >>= 1)
    mask[cpu] = (char)(affinity & 1);
}

int gy_os_thread_get_affinity(uv_thread_t thread, char* mask, size_t size) {
  GROUP_AFFINITY current;
  if (!GetThreadGroupAffinity(thread, &current))
    return get_thread_error();
  expand_affinity_mask(current.Mask, mask, size);
  return 0;
}

int gy_os_thread_set_affinity(uv_thread_t thread, const char* mask, char* old_mask, size_t size) {
  KAFFINITY affinity = 0;
  for (size_t cpu = 0; cpu < CPUS_PER_GROUP; cpu++)
    affinity |= (KAFFINITY)(mask[cpu] != 0) << cpu;
  KAFFINITY old_affinity = SetThreadAffinityMask(thread, affinity);
  if (old_affinity == 0)
    return get_thread_error();
  if (old_mask != NULL)
    expand_affinity_mask(old_affinity, old_mask, size);
  return 0;
}

int uv_thread_getcpu(void) {
  return (int)GetCurrentProcessorNumber();
}
