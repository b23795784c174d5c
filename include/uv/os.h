/* The current process: title, executable path, IDs, scheduling priority and resource usage.
 *
 * These functions are synchronous and need no loop.
 */
#ifndef GY_UV_OS_H
#define GY_UV_OS_H

#include "clock.h"

/**
 * Scheduling priorities for `uv_os_setpriority`. On POSIX systems they are nice values, so a lower
 * number is a higher priority. On Windows each selects the priority class named beside it.
 */
#define UV_PRIORITY_HIGHEST (-20)     /* REALTIME_PRIORITY_CLASS */
#define UV_PRIORITY_HIGH (-14)        /* HIGH_PRIORITY_CLASS */
#define UV_PRIORITY_ABOVE_NORMAL (-7) /* ABOVE_NORMAL_PRIORITY_CLASS */
#define UV_PRIORITY_NORMAL 0          /* NORMAL_PRIORITY_CLASS */
#define UV_PRIORITY_BELOW_NORMAL 10   /* BELOW_NORMAL_PRIORITY_CLASS */
#define UV_PRIORITY_LOW 19            /* IDLE_PRIORITY_CLASS */

/**
 * Resource usage, with the members of getrusage(2). A counter that the system does not maintain is
 * 0. Windows sets only the two times, `ru_maxrss`, `ru_majflt` (to all page faults), and
 * `ru_inblock` and `ru_oublock` (to all read and write operations).
 */
typedef struct {
  uv_timeval_t ru_utime; /* CPU time in user mode. */
  uv_timeval_t ru_stime; /* CPU time in kernel mode. */
  uint64_t ru_maxrss;    /* The peak resident set size, in units of 1,024 bytes. */
  uint64_t ru_ixrss;     /* The integral of the shared memory size over time. */
  uint64_t ru_idrss;     /* The integral of the unshared data size over time. */
  uint64_t ru_isrss;     /* The integral of the unshared stack size over time. */
  uint64_t ru_minflt;    /* Page faults that needed no I/O. */
  uint64_t ru_majflt;    /* Page faults that needed I/O. */
  uint64_t ru_nswap;     /* Times that the process was swapped out. */
  uint64_t ru_inblock;   /* Block input operations. */
  uint64_t ru_oublock;   /* Block output operations. */
  uint64_t ru_msgsnd;    /* IPC messages sent. */
  uint64_t ru_msgrcv;    /* IPC messages received. */
  uint64_t ru_nsignals;  /* Signals received. */
  uint64_t ru_nvcsw;     /* Voluntary context switches. */
  uint64_t ru_nivcsw;    /* Involuntary context switches. */
} uv_rusage_t;

/**
 * Reserves the memory of the command-line arguments for the process title, and copies the
 * arguments. On POSIX systems, call it before `uv_get_process_title` or `uv_set_process_title`, and
 * then use only the returned array: setting the title overwrites the original strings. On Windows
 * it does nothing.
 *
 * @param argc The `argc` of `main`.
 * @param argv The `argv` of `main`.
 * @return The copy, which the library owns and frees in `uv_library_shutdown`. It is `argv` itself
 *   if `argc` is not positive, `argv` is NULL, the copy cannot be allocated, or an earlier call
 *   succeeded, and always on Windows.
 * @thread Any thread, while no other thread reads the arguments.
 */
UV_EXTERN char** uv_setup_args(int argc, char** argv);

/**
 * Copies the process title into `buffer`. Until it is set, the title is `argv[0]` on POSIX systems,
 * and on Windows the console's title, or without one the executable's path.
 *
 * @param buffer Receives the NUL-terminated title.
 * @param size The size of `buffer` in bytes.
 * @return 0 on success, or an error code.
 * @retval UV_ENOBUFS The title and its NUL exceed `size`, or on a POSIX system `uv_setup_args` has
 *   not succeeded.
 * @retval UV_EINVAL `buffer` is NULL or `size` is 0.
 * @thread Any thread.
 */
UV_EXTERN int uv_get_process_title(char* buffer, size_t size);

/**
 * Sets the process title. On POSIX systems this replaces the command line that ps(1) shows, and
 * also sets the calling thread's name; the title is truncated to the size of the original
 * arguments. On Windows it sets the console's title.
 *
 * @param title The new title. It is copied.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `title` is NULL, or on Windows is not valid WTF-8.
 * @retval UV_ENOBUFS On a POSIX system, `uv_setup_args` has not succeeded.
 * @retval UV_ENOMEM On Windows, the copy could not be allocated.
 * @thread Any thread.
 */
UV_EXTERN int uv_set_process_title(const char* title);

/**
 * Copies the absolute path of the running executable into `buffer`. A path that does not fit is
 * truncated without an error, so a resulting length of one less than the buffer's size may indicate
 * truncation.
 *
 * @param buffer Receives the path, which is always NUL-terminated.
 * @param size On input, the size of `buffer` in bytes. On success, the number of bytes copied,
 *   without the NUL.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `buffer` or `size` is NULL, or `*size` is 0.
 * @retval UV_ENOENT On Linux, `/proc/self/exe` does not exist because `/proc` is not mounted.
 * @thread Any thread.
 */
UV_EXTERN int uv_exepath(char* buffer, size_t* size);

/**
 * Gets the ID of the calling process.
 *
 * @return The process ID.
 * @thread Any thread.
 */
UV_EXTERN uv_pid_t uv_os_getpid(void);

/**
 * Gets the ID of the parent of the calling process.
 *
 * @return The parent's process ID. On Windows, -1 if the query fails.
 * @thread Any thread.
 */
UV_EXTERN uv_pid_t uv_os_getppid(void);

/**
 * Gets the scheduling priority of a process, with getpriority(2). Linux keeps a priority for each
 * thread: there `pid` selects the thread with that ID, and 0 the calling thread.
 *
 * @param pid The process ID, or 0 for the calling process.
 * @param priority Receives a value from `UV_PRIORITY_HIGHEST` to `UV_PRIORITY_LOW`. On Windows it
 *   is the `UV_PRIORITY_*` constant of the process's priority class.
 * @return 0 on success, or an error code.
 * @retval UV_ESRCH No process has the ID `pid`.
 * @retval UV_EINVAL `priority` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_os_getpriority(uv_pid_t pid, int* priority);

/**
 * Sets the scheduling priority of a process, with setpriority(2). Linux keeps a priority for each
 * thread: there `pid` selects the thread with that ID, and 0 the calling thread.
 *
 * @param pid The process ID, or 0 for the calling process.
 * @param priority A value from `UV_PRIORITY_HIGHEST` (-20) to `UV_PRIORITY_LOW` (19). On Windows it
 *   is rounded down to a `UV_PRIORITY_*` constant.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `priority` is out of range.
 * @retval UV_ESRCH No process has the ID `pid`.
 * @retval UV_EACCES The caller lacks the privilege to raise the priority.
 * @retval UV_EPERM The process belongs to another user.
 * @thread Any thread.
 */
UV_EXTERN int uv_os_setpriority(uv_pid_t pid, int priority);

/**
 * Gets the resource usage of the calling process, summed over all its threads and excluding its
 * children.
 *
 * @param usage Receives the counters.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `usage` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_getrusage(uv_rusage_t* usage);

/**
 * Gets the resource usage of the calling thread. macOS and Windows report only the CPU times.
 *
 * @param usage Receives the counters.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `usage` is NULL.
 * @retval UV_ENOTSUP The system does not account usage for each thread.
 * @thread Any thread.
 */
UV_EXTERN int uv_getrusage_thread(uv_rusage_t* usage);

/**
 * Gets the current resident set size of the calling process; on Windows, its working set size.
 *
 * @param bytes Receives the size in bytes.
 * @return 0 on success, or an error code.
 * @retval UV_EINVAL `bytes` is NULL.
 * @retval UV_EMFILE On Linux, no descriptor was available to read `/proc/self/statm`.
 * @retval UV_ENOENT On Linux, `/proc` is not mounted.
 * @retval UV_ENOSYS The library was built for a generic POSIX system.
 * @thread Any thread.
 */
UV_EXTERN int uv_resident_set_memory(size_t* bytes);

#endif
