/* Types on POSIX systems. */
#ifndef GY_UV_UNIX_H
#define GY_UV_UNIX_H

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <pwd.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <termios.h>

#include "private.h"

#ifndef UV_EXTERN
#define UV_EXTERN __attribute__((visibility("default")))
#endif

/* Private: an error code is the negated errno value. Only Windows uses `fixed_code`. */
#define GY_ERRNO(name, fixed_code) (-(name))

/* Private: runs a function at exit, and before the library is unloaded. */
#define GY_DESTRUCTOR __attribute__((destructor))

/* Private: the highest signal number plus one. FreeBSD's NSIG excludes the real-time signals. */
#ifdef _SIG_MAXSIG
#define GY_SIGNAL_LIMIT (_SIG_MAXSIG + 1)
#else
#define GY_SIGNAL_LIMIT NSIG
#endif

/* Private: each signal's name without "SIG", and whether a handler can catch it and return. */
/* clang-format off */
#define GY_SIGNAL_NAME_MAP(X) \
  X(HUP, 1) X(INT, 1) X(QUIT, 1) X(USR1, 1) X(USR2, 1) X(PIPE, 1) X(ALRM, 1) X(TERM, 1) \
  X(CHLD, 1) X(CONT, 1) X(TSTP, 1) X(TTIN, 1) X(TTOU, 1) X(URG, 1) X(XCPU, 1) X(XFSZ, 1) \
  X(VTALRM, 1) X(PROF, 1) X(WINCH, 1) X(IO, 1) X(KILL, 0) X(STOP, 0) X(ILL, 0) X(TRAP, 0) \
  X(ABRT, 0) X(BUS, 0) X(FPE, 0) X(SEGV, 0) X(SYS, 0)
/* clang-format on */

struct addrinfo; /* <netdb.h> does not declare it in a strict mode such as -std=c99. */

/**
 * The address and length of a buffer, which it does not own. The layout is that of `struct iovec`.
 */
typedef struct uv_buf_t {
  char* base; /* The address of the first byte. */
  size_t len; /* The length in bytes. */
} uv_buf_t;

typedef size_t gy_buffer_length_t; /* Private: the type of `len`. */

/** A file descriptor, as the `uv_fs_*` functions take it. */
typedef int uv_file;

/** The operating system's identifier of an open file or socket: a file descriptor. */
typedef int uv_os_fd_t;

/** A socket descriptor. */
typedef int uv_os_sock_t;

/** A process ID. */
typedef pid_t uv_pid_t;

/** A user ID. */
typedef uid_t uv_uid_t;

/** A group ID. */
typedef gid_t uv_gid_t;

/** A thread identifier. See `uv_thread_create`. */
typedef pthread_t uv_thread_t;

/** A thread-local storage key. See `uv_key_create`. */
typedef pthread_key_t uv_key_t;

/** The guard of `uv_once`. */
typedef pthread_once_t uv_once_t;

/** A mutex. See `uv_mutex_init`. */
typedef pthread_mutex_t uv_mutex_t;

/** A condition variable. See `uv_cond_init`. */
typedef pthread_cond_t uv_cond_t;

/**
 * A read-write lock, a barrier and a semaphore. See `uv_rwlock_init`, `uv_barrier_init` and
 * `uv_sem_init`.
 */
#if defined(__APPLE__)
/* macOS has neither pthread barriers nor unnamed POSIX semaphores. */
#include <mach/semaphore.h>
typedef pthread_rwlock_t uv_rwlock_t;
typedef struct {
  void* state;
} uv_barrier_t;
typedef semaphore_t uv_sem_t;
#elif defined(__GLIBC__) && !defined(__USE_XOPEN2K)
/* In a strict mode such as -std=c99, glibc defines the sizes of two types, but not the types. */
typedef union {
  char bytes[__SIZEOF_PTHREAD_RWLOCK_T];
  long alignment;
} uv_rwlock_t;
typedef union {
  char bytes[__SIZEOF_PTHREAD_BARRIER_T];
  long alignment;
} uv_barrier_t;
typedef sem_t uv_sem_t;
#else
typedef pthread_rwlock_t uv_rwlock_t;
typedef pthread_barrier_t uv_barrier_t;
typedef sem_t uv_sem_t;
#endif

/** The static initializer of a `uv_once_t`. */
#define UV_ONCE_INIT PTHREAD_ONCE_INIT

/* Private: an I/O watcher, which is a descriptor and its registration with the loop's poller. */
typedef struct gy_io_s {
  gy_link_t change_link; /* In the loop's list of pending registrations, or of failed ones. */
  void (*on_event)(struct gy_io_s* io, int events);
  uint32_t generation;    /* Distinguishes events for an earlier use of the descriptor number. */
  int registration_error; /* The error with which the poller rejected the registration. */
  int fd;             /* -1 if there is none. Its offset is part of the ABI, through `uv_poll_t`. */
  uint8_t interest;   /* The events that the owner is waiting for. */
  uint8_t registered; /* The events that are registered with the poller. */
  uint8_t traits;     /* Flags that describe the descriptor, such as `IO_NOT_SOCKET`. */
} gy_io_t;

/* Private: a terminal's settings. */
typedef struct termios gy_terminal_settings_t;

#endif
