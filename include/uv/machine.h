/* System information: host name, CPUs, memory, and the limits that apply to this process.
 *
 * These functions are synchronous and need no loop. On Linux most of them read files in `/proc` or
 * `/sys` on every call.
 */
#ifndef GY_UV_MACHINE_H
#define GY_UV_MACHINE_H

#include "types.h"

/** A buffer size in bytes that is enough for any result of `uv_os_gethostname` and its NUL. */
#ifdef MAXHOSTNAMELEN
#define UV_MAXHOSTNAMESIZE (MAXHOSTNAMELEN + 1)
#else
#define UV_MAXHOSTNAMESIZE 256
#endif

/**
 * The identification of the operating system, from `uv_os_uname`. Each string is NUL-terminated.
 */
typedef struct uv_utsname_s {
  char sysname[256]; /* The system's name, such as "Linux" or "Windows_NT". */
  char release[256]; /* The kernel's release number. */
  char version[256]; /* The kernel's build description; on Windows, the product name. */
  char machine[256]; /* The hardware architecture, such as "x86_64". */
} uv_utsname_t;

/**
 * The time in milliseconds that one CPU has spent in each state since boot. A state that the system
 * does not account is 0.
 */
struct uv_cpu_times_s {
  uint64_t user; /* In user mode. */
  uint64_t nice; /* In user mode, for threads with a positive nice value. */
  uint64_t sys;  /* In kernel mode. */
  uint64_t idle; /* Idle. */
  uint64_t irq;  /* In interrupt handlers. */
};

/** The description of one logical CPU, from `uv_cpu_info`. */
typedef struct uv_cpu_info_s {
  const char* model; /* The model name, or "unknown" if the system does not report it. */
  int speed;         /* The frequency in MHz, the maximum if it varies; 0 if unknown. */
  struct uv_cpu_times_s cpu_times; /* The time spent in each state. */
} uv_cpu_info_t;

/**
 * Copies the host name into `buffer`. The name is never truncated.
 *
 * @param buffer Receives the NUL-terminated name. `UV_MAXHOSTNAMESIZE` bytes are enough.
 * @param size On input, the size of `buffer` in bytes. On success, the length of the string without
 *   its NUL. After `UV_ENOBUFS`, the required size including the NUL.
 * @return 0 on success, or an error code.
 * @retval UV_ENOBUFS `buffer` is too small; `*size` is the required size.
 * @retval UV_EINVAL `buffer` or `size` is NULL, or `*size` is 0.
 * @thread Any thread.
 */
UV_EXTERN int uv_os_gethostname(char* buffer, size_t* size);

/**
 * Gets the name, release and version of the operating system, and the hardware architecture, as
 * uname(2) does.
 *
 * @param names Receives the four strings.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `names` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_os_uname(uv_utsname_t* names);

/**
 * Gets the time since the system booted, including time spent suspended.
 *
 * @param seconds Receives the time in seconds, with a fractional part.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `seconds` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_uptime(double* seconds);

/**
 * Gets the system's load averages. They are 0 on a system that does not keep them, such as Windows.
 *
 * @param averages Receives the averages over 1, 5 and 15 minutes, in that order. Must not be NULL.
 * @thread Any thread.
 */
UV_EXTERN void uv_loadavg(double averages[3]);

/**
 * Describes each logical CPU that is online, whether or not this process may run on it. The caller
 * frees the array with `uv_free_cpu_info`. To size a thread pool, use `uv_available_parallelism`
 * instead.
 *
 * @param cpus Receives the array, or NULL if the query fails.
 * @param count Receives the number of elements, which is 0 if the query fails.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL An argument is NULL.
 * @retval UV_ENOMEM The array could not be allocated.
 * @retval UV_EMFILE On Linux, no descriptor was available to read `/proc/stat`.
 * @retval UV_ENOENT On Linux, `/proc` is not mounted.
 * @thread Any thread.
 */
UV_EXTERN int uv_cpu_info(uv_cpu_info_t** cpus, int* count);

/**
 * Frees an array from `uv_cpu_info`, including the model names.
 *
 * @param cpus The array, or NULL, which does nothing.
 * @param count The number of elements. It is ignored, because the array and its strings are one
 *   allocation.
 * @thread Any thread.
 */
UV_EXTERN void uv_free_cpu_info(uv_cpu_info_t* cpus, int count);

/**
 * Gets the number of threads that can usefully run in parallel. On Linux this is the minimum of the
 * number of CPUs in the calling thread's affinity mask and of the CPU quotas, rounded down, of its
 * control group and that group's ancestors. On Windows it follows the process's affinity, and
 * ignores a job's CPU rate limit.
 *
 * @return The number of CPUs, at least 1.
 * @thread Any thread.
 */
UV_EXTERN unsigned int uv_available_parallelism(void);

/**
 * Gets the amount of physical memory in the machine, regardless of this process's limits.
 *
 * @return The size in bytes, or 0 if it is unknown.
 * @thread Any thread.
 */
UV_EXTERN uint64_t uv_get_total_memory(void);

/**
 * Gets the amount of physical memory that the system can allocate without swapping, regardless of
 * this process's limits. It includes reclaimable caches; on Linux it is `MemAvailable` in
 * `/proc/meminfo`.
 *
 * @return The size in bytes, or 0 if it is unknown.
 * @thread Any thread.
 */
UV_EXTERN uint64_t uv_get_free_memory(void);

/**
 * Gets the lowest memory limit that applies to this process. On POSIX systems the limits are the
 * soft `RLIMIT_AS` and `RLIMIT_DATA`, and on Linux also those of the control group and its
 * ancestors, except the advisory `memory.soft_limit_in_bytes`. On Windows they are those of the
 * innermost job object.
 *
 * @return The limit in bytes. If no limit is set, `UINT64_MAX` where control groups are readable,
 *   and otherwise 0.
 * @thread Any thread.
 */
UV_EXTERN uint64_t uv_get_constrained_memory(void);

/**
 * Gets the amount of memory that this process can still allocate: `uv_get_free_memory`, or the
 * bytes that remain under one of the limits of `uv_get_constrained_memory` if that is less. A
 * control group's reclaimable page cache counts as available.
 *
 * @return The size in bytes.
 * @thread Any thread.
 */
UV_EXTERN uint64_t uv_get_available_memory(void);

#endif
