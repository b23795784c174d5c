// Platform interface: information about the process, its user and the machine. Any thread.
//
// Each function implements the public function of similar name, and receives validated arguments.
// The platform also defines the public functions that need no portable validation: uv_os_getpid,
// uv_os_getppid, the uv_get_*_memory functions, uv_loadavg, uv_setup_args, uv_os_gethostname,
// uv_os_get_passwd2 and uv_os_get_group.
#ifndef GY_OS_SYSTEM_H
#define GY_OS_SYSTEM_H

#include "uv.h"

typedef enum { USAGE_SCOPE_PROCESS, USAGE_SCOPE_THREAD } gy_usage_scope_t;

int gy_os_get_priority(uv_pid_t pid, int* priority);
int gy_os_set_priority(uv_pid_t pid, int priority);
int gy_os_get_rusage(gy_usage_scope_t scope, uv_rusage_t* usage);
int gy_os_get_resident_memory(size_t* bytes);
int gy_os_get_exepath(char* buffer, size_t* size);

int gy_os_get_title(char* buffer, size_t size);
int gy_os_set_title(const char* title);

// The strings of a uv_passwd_t share one gy_malloc allocation, which starts at `username`. Those of
// a uv_group_t share one that starts at `members`.
int gy_os_get_current_user(uv_passwd_t* user);

int gy_os_get_uname(uv_utsname_t* names);
int gy_os_get_uptime(double* seconds);

// Sets `*cpus` to a single gy_malloc allocation. On error, modifies neither `*cpus` nor `*count`.
int gy_os_get_cpu_info(uv_cpu_info_t** cpus, int* count);

#endif
