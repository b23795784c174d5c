// The thread functions that each POSIX system implements differently. Any thread.
//
// Each system also defines uv_cpumask_size, uv_thread_getcpu, uv_available_parallelism,
// gy_os_thread_set_name, gy_os_thread_set_affinity and gy_os_thread_get_affinity.
#ifndef GY_UNIX_SYSTEM_SCHEDULING_H
#define GY_UNIX_SYSTEM_SCHEDULING_H

#include "os/thread.h"

// The size of a thread name, including the NUL, on any supported system.
enum { MAX_THREAD_NAME_SIZE = 64 };

int gy_kernel_get_thread_name(uv_thread_t thread, char name[MAX_THREAD_NAME_SIZE]);

// Set and get the nice value of `thread`, on systems whose default scheduling policy has one for
// each thread. Other systems return UV_ENOSYS, and the caller uses the policy's priority range
// instead.
int gy_kernel_set_thread_nice(uv_thread_t thread, int priority);
int gy_kernel_get_thread_nice(uv_thread_t thread, int* nice_value);

#endif
