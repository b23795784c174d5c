// Information about the process, its user and the machine. These functions validate arguments and
// free results; os/system.h does the queries. Any thread.
#include "os/system.h"

#include "base/memory.h"
#include "system/string_result.h"

int uv_os_getpriority(uv_pid_t pid, int* priority) {
  return priority == NULL ? UV_EINVAL : gy_os_get_priority(pid, priority);
}

int uv_os_setpriority(uv_pid_t pid, int priority) {
  if (priority < UV_PRIORITY_HIGHEST || priority > UV_PRIORITY_LOW)
    return UV_EINVAL;
  return gy_os_set_priority(pid, priority);
}

int uv_getrusage(uv_rusage_t* usage) {
  return usage == NULL ? UV_EINVAL : gy_os_get_rusage(USAGE_SCOPE_PROCESS, usage);
}

int uv_getrusage_thread(uv_rusage_t* usage) {
  return usage == NULL ? UV_EINVAL : gy_os_get_rusage(USAGE_SCOPE_THREAD, usage);
}

int uv_resident_set_memory(size_t* bytes) {
  return bytes == NULL ? UV_EINVAL : gy_os_get_resident_memory(bytes);
}

int uv_exepath(char* buffer, size_t* size) {
  return is_valid_buffer(buffer, size) ? gy_os_get_exepath(buffer, size) : UV_EINVAL;
}

int uv_get_process_title(char* buffer, size_t size) {
  return is_valid_buffer(buffer, &size) ? gy_os_get_title(buffer, size) : UV_EINVAL;
}

int uv_set_process_title(const char* title) {
  return title == NULL ? UV_EINVAL : gy_os_set_title(title);
}

int uv_os_get_passwd(uv_passwd_t* user) {
  if (user == NULL)
    return UV_EINVAL;
  user->username = user->shell = user->homedir = NULL;
  return gy_os_get_current_user(user);
}

void uv_os_free_passwd(uv_passwd_t* user) {
  if (user == NULL)
    return;
  gy_free(user->username);
  user->username = user->shell = user->homedir = NULL;
}

void uv_os_free_group(uv_group_t* group) {
  if (group == NULL)
    return;
  gy_free(group->members);
  *group = (uv_group_t){.gid = group->gid};
}

int uv_os_uname(uv_utsname_t* names) {
  return names == NULL ? UV_EINVAL : gy_os_get_uname(names);
}

int uv_uptime(double* seconds) {
  return seconds == NULL ? UV_EINVAL : gy_os_get_uptime(seconds);
}

int uv_cpu_info(uv_cpu_info_t** cpus, int* count) {
  if (cpus == NULL || count == NULL)
    return UV_EINVAL;
  *cpus = NULL;
  *count = 0;
  return gy_os_get_cpu_info(cpus, count);
}

void uv_free_cpu_info(uv_cpu_info_t* cpus, int count) {
  (void)count;
  gy_free(cpus);
}
