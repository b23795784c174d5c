/* Error codes, their names and their messages. */
#ifndef GY_UV_ERRNO_H
#define GY_UV_ERRNO_H

#include "types.h"

/* Private: the errno values below are not in every system's <errno.h>. Where one is missing, its
 * code is the fixed number that Windows uses. */
#ifdef ENONET
#define GY_ENONET GY_ERRNO(ENONET, 4056)
#else
#define GY_ENONET (-4056)
#endif
#ifdef EREMOTEIO
#define GY_EREMOTEIO GY_ERRNO(EREMOTEIO, 4030)
#else
#define GY_EREMOTEIO (-4030)
#endif
/* Linux defines EFTYPE only from 7.2 on, and the ABI must not depend on the kernel headers. */
#if defined(EFTYPE) && !defined(__linux__)
#define GY_EFTYPE GY_ERRNO(EFTYPE, 4028)
#else
#define GY_EFTYPE (-4028)
#endif
#ifdef ENODATA
#define GY_ENODATA GY_ERRNO(ENODATA, 4024)
#else
#define GY_ENODATA (-4024)
#endif
#ifdef EUNATCH
#define GY_EUNATCH GY_ERRNO(EUNATCH, 4023)
#else
#define GY_EUNATCH (-4023)
#endif
#ifdef EHOSTDOWN
#define GY_EHOSTDOWN GY_ERRNO(EHOSTDOWN, 4031)
#else
#define GY_EHOSTDOWN (-4031)
#endif
#ifdef ESHUTDOWN
#define GY_ESHUTDOWN GY_ERRNO(ESHUTDOWN, 4042)
#else
#define GY_ESHUTDOWN (-4042)
#endif
#ifdef ESOCKTNOSUPPORT
#define GY_ESOCKTNOSUPPORT GY_ERRNO(ESOCKTNOSUPPORT, 4025)
#else
#define GY_ESOCKTNOSUPPORT (-4025)
#endif

/**
 * The error codes, which are all negative. `UV_ERRNO_MAP` lists their messages.
 *
 * On POSIX systems a code is the negated `errno` value of the same name, if there is one, so its
 * number differs between platforms. `UV_EAI_*` are the errors of name resolution, and `UV_EOF` is
 * the end of a stream. `UV_ERRNO_MAX` is less than every code, and is not an error itself.
 */
typedef enum {
  UV_E2BIG = GY_ERRNO(E2BIG, 4093),
  UV_EACCES = GY_ERRNO(EACCES, 4092),
  UV_EADDRINUSE = GY_ERRNO(EADDRINUSE, 4091),
  UV_EADDRNOTAVAIL = GY_ERRNO(EADDRNOTAVAIL, 4090),
  UV_EAFNOSUPPORT = GY_ERRNO(EAFNOSUPPORT, 4089),
  UV_EAGAIN = GY_ERRNO(EAGAIN, 4088),
  UV_EAI_ADDRFAMILY = -3000,
  UV_EAI_AGAIN = -3001,
  UV_EAI_BADFLAGS = -3002,
  UV_EAI_BADHINTS = -3013,
  UV_EAI_CANCELED = -3003,
  UV_EAI_FAIL = -3004,
  UV_EAI_FAMILY = -3005,
  UV_EAI_MEMORY = -3006,
  UV_EAI_NODATA = -3007,
  UV_EAI_NONAME = -3008,
  UV_EAI_OVERFLOW = -3009,
  UV_EAI_PROTOCOL = -3014,
  UV_EAI_SERVICE = -3010,
  UV_EAI_SOCKTYPE = -3011,
  UV_EALREADY = GY_ERRNO(EALREADY, 4084),
  UV_EBADF = GY_ERRNO(EBADF, 4083),
  UV_EBUSY = GY_ERRNO(EBUSY, 4082),
  UV_ECANCELED = GY_ERRNO(ECANCELED, 4081),
  UV_ECHARSET = -4080,
  UV_ECONNABORTED = GY_ERRNO(ECONNABORTED, 4079),
  UV_ECONNREFUSED = GY_ERRNO(ECONNREFUSED, 4078),
  UV_ECONNRESET = GY_ERRNO(ECONNRESET, 4077),
  UV_EDESTADDRREQ = GY_ERRNO(EDESTADDRREQ, 4076),
  UV_EEXIST = GY_ERRNO(EEXIST, 4075),
  UV_EFAULT = GY_ERRNO(EFAULT, 4074),
  UV_EFBIG = GY_ERRNO(EFBIG, 4036),
  UV_EHOSTUNREACH = GY_ERRNO(EHOSTUNREACH, 4073),
  UV_EINTR = GY_ERRNO(EINTR, 4072),
  UV_EINVAL = GY_ERRNO(EINVAL, 4071),
  UV_EIO = GY_ERRNO(EIO, 4070),
  UV_EISCONN = GY_ERRNO(EISCONN, 4069),
  UV_EISDIR = GY_ERRNO(EISDIR, 4068),
  UV_ELOOP = GY_ERRNO(ELOOP, 4067),
  UV_EMFILE = GY_ERRNO(EMFILE, 4066),
  UV_EMSGSIZE = GY_ERRNO(EMSGSIZE, 4065),
  UV_ENAMETOOLONG = GY_ERRNO(ENAMETOOLONG, 4064),
  UV_ENETDOWN = GY_ERRNO(ENETDOWN, 4063),
  UV_ENETUNREACH = GY_ERRNO(ENETUNREACH, 4062),
  UV_ENFILE = GY_ERRNO(ENFILE, 4061),
  UV_ENOBUFS = GY_ERRNO(ENOBUFS, 4060),
  UV_ENODEV = GY_ERRNO(ENODEV, 4059),
  UV_ENOENT = GY_ERRNO(ENOENT, 4058),
  UV_ENOMEM = GY_ERRNO(ENOMEM, 4057),
  UV_ENONET = GY_ENONET,
  UV_ENOPROTOOPT = GY_ERRNO(ENOPROTOOPT, 4035),
  UV_ENOSPC = GY_ERRNO(ENOSPC, 4055),
  UV_ENOSYS = GY_ERRNO(ENOSYS, 4054),
  UV_ENOTCONN = GY_ERRNO(ENOTCONN, 4053),
  UV_ENOTDIR = GY_ERRNO(ENOTDIR, 4052),
  UV_ENOTEMPTY = GY_ERRNO(ENOTEMPTY, 4051),
  UV_ENOTSOCK = GY_ERRNO(ENOTSOCK, 4050),
  UV_ENOTSUP = GY_ERRNO(ENOTSUP, 4049),
  UV_EOVERFLOW = GY_ERRNO(EOVERFLOW, 4026),
  UV_EPERM = GY_ERRNO(EPERM, 4048),
  UV_EPIPE = GY_ERRNO(EPIPE, 4047),
  UV_EPROTO = GY_ERRNO(EPROTO, 4046),
  UV_EPROTONOSUPPORT = GY_ERRNO(EPROTONOSUPPORT, 4045),
  UV_EPROTOTYPE = GY_ERRNO(EPROTOTYPE, 4044),
  UV_ERANGE = GY_ERRNO(ERANGE, 4034),
  UV_EROFS = GY_ERRNO(EROFS, 4043),
  UV_ESHUTDOWN = GY_ESHUTDOWN,
  UV_ESPIPE = GY_ERRNO(ESPIPE, 4041),
  UV_ESRCH = GY_ERRNO(ESRCH, 4040),
  UV_ETIMEDOUT = GY_ERRNO(ETIMEDOUT, 4039),
  UV_ETXTBSY = GY_ERRNO(ETXTBSY, 4038),
  UV_EXDEV = GY_ERRNO(EXDEV, 4037),
  UV_UNKNOWN = -4094,
  UV_EOF = -4095,
  UV_ENXIO = GY_ERRNO(ENXIO, 4033),
  UV_EMLINK = GY_ERRNO(EMLINK, 4032),
  UV_EHOSTDOWN = GY_EHOSTDOWN,
  UV_EREMOTEIO = GY_EREMOTEIO,
  UV_ENOTTY = GY_ERRNO(ENOTTY, 4029),
  UV_EFTYPE = GY_EFTYPE,
  UV_EILSEQ = GY_ERRNO(EILSEQ, 4027),
  UV_ESOCKTNOSUPPORT = GY_ESOCKTNOSUPPORT,
  UV_ENODATA = GY_ENODATA,
  UV_EUNATCH = GY_EUNATCH,
  UV_ENOEXEC = GY_ERRNO(ENOEXEC, 4022),
  UV_ERRNO_MAX = UV_EOF - 1
} uv_errno_t;

/**
 * Expands `X(name, message)` for every error code. `name` is the code without its `UV_` prefix, and
 * `message` is the string that `uv_strerror` returns.
 */
#define UV_ERRNO_MAP(X)                                         \
  X(E2BIG, "argument list too long")                            \
  X(EACCES, "permission denied")                                \
  X(EADDRINUSE, "address already in use")                       \
  X(EADDRNOTAVAIL, "address not available")                     \
  X(EAFNOSUPPORT, "address family not supported")               \
  X(EAGAIN, "resource temporarily unavailable")                 \
  X(EAI_ADDRFAMILY, "address family not supported")             \
  X(EAI_AGAIN, "temporary failure")                             \
  X(EAI_BADFLAGS, "bad ai_flags value")                         \
  X(EAI_BADHINTS, "invalid value for hints")                    \
  X(EAI_CANCELED, "request canceled")                           \
  X(EAI_FAIL, "permanent failure")                              \
  X(EAI_FAMILY, "ai_family not supported")                      \
  X(EAI_MEMORY, "out of memory")                                \
  X(EAI_NODATA, "no address")                                   \
  X(EAI_NONAME, "unknown node or service")                      \
  X(EAI_OVERFLOW, "argument buffer overflow")                   \
  X(EAI_PROTOCOL, "resolved protocol is unknown")               \
  X(EAI_SERVICE, "service not available for socket type")       \
  X(EAI_SOCKTYPE, "socket type not supported")                  \
  X(EALREADY, "connection already in progress")                 \
  X(EBADF, "bad file descriptor")                               \
  X(EBUSY, "resource busy or locked")                           \
  X(ECANCELED, "operation canceled")                            \
  X(ECHARSET, "invalid Unicode character")                      \
  X(ECONNABORTED, "software caused connection abort")           \
  X(ECONNREFUSED, "connection refused")                         \
  X(ECONNRESET, "connection reset by peer")                     \
  X(EDESTADDRREQ, "destination address required")               \
  X(EEXIST, "file already exists")                              \
  X(EFAULT, "bad address in system call argument")              \
  X(EFBIG, "file too large")                                    \
  X(EHOSTUNREACH, "host is unreachable")                        \
  X(EINTR, "interrupted system call")                           \
  X(EINVAL, "invalid argument")                                 \
  X(EIO, "i/o error")                                           \
  X(EISCONN, "socket is already connected")                     \
  X(EISDIR, "illegal operation on a directory")                 \
  X(ELOOP, "too many symbolic links encountered")               \
  X(EMFILE, "too many open files")                              \
  X(EMSGSIZE, "message too long")                               \
  X(ENAMETOOLONG, "name too long")                              \
  X(ENETDOWN, "network is down")                                \
  X(ENETUNREACH, "network is unreachable")                      \
  X(ENFILE, "file table overflow")                              \
  X(ENOBUFS, "no buffer space available")                       \
  X(ENODEV, "no such device")                                   \
  X(ENOENT, "no such file or directory")                        \
  X(ENOMEM, "not enough memory")                                \
  X(ENONET, "machine is not on the network")                    \
  X(ENOPROTOOPT, "protocol not available")                      \
  X(ENOSPC, "no space left on device")                          \
  X(ENOSYS, "function not implemented")                         \
  X(ENOTCONN, "socket is not connected")                        \
  X(ENOTDIR, "not a directory")                                 \
  X(ENOTEMPTY, "directory not empty")                           \
  X(ENOTSOCK, "socket operation on non-socket")                 \
  X(ENOTSUP, "operation not supported on socket")               \
  X(EOVERFLOW, "value too large for defined data type")         \
  X(EPERM, "operation not permitted")                           \
  X(EPIPE, "broken pipe")                                       \
  X(EPROTO, "protocol error")                                   \
  X(EPROTONOSUPPORT, "protocol not supported")                  \
  X(EPROTOTYPE, "protocol wrong type for socket")               \
  X(ERANGE, "result too large")                                 \
  X(EROFS, "read-only file system")                             \
  X(ESHUTDOWN, "cannot send after transport endpoint shutdown") \
  X(ESPIPE, "invalid seek")                                     \
  X(ESRCH, "no such process")                                   \
  X(ETIMEDOUT, "connection timed out")                          \
  X(ETXTBSY, "text file is busy")                               \
  X(EXDEV, "cross-device link not permitted")                   \
  X(UNKNOWN, "unknown error")                                   \
  X(EOF, "end of file")                                         \
  X(ENXIO, "no such device or address")                         \
  X(EMLINK, "too many links")                                   \
  X(EHOSTDOWN, "host is down")                                  \
  X(EREMOTEIO, "remote I/O error")                              \
  X(ENOTTY, "inappropriate ioctl for device")                   \
  X(EFTYPE, "inappropriate file type or format")                \
  X(EILSEQ, "illegal byte sequence")                            \
  X(ESOCKTNOSUPPORT, "socket type not supported")               \
  X(ENODATA, "no data available")                               \
  X(EUNATCH, "protocol driver not attached")                    \
  X(ENOEXEC, "exec format error")

/**
 * Returns the message of an error code, such as "invalid argument".
 *
 * An unknown code gives "Unknown system error" and its number. The library stores 64 such strings,
 * and omits the number for further distinct codes; `uv_strerror_r` has no such limit.
 *
 * @param error A `UV_E*` code.
 * @return A string in static storage, never NULL.
 * @thread Any thread.
 */
UV_EXTERN const char* uv_strerror(int error);

/**
 * Copies the message of an error code into `buffer`. An unknown code gives "Unknown system error"
 * and its number.
 *
 * @param error A `UV_E*` code.
 * @param buffer Receives the NUL-terminated message, truncated if necessary.
 * @param size The capacity of `buffer` in bytes, including the NUL. If it is 0, nothing is written.
 * @return `buffer`.
 * @thread Any thread.
 */
UV_EXTERN char* uv_strerror_r(int error, char* buffer, size_t size);

/**
 * Returns the name of an error code without its `UV_` prefix, such as "EINVAL". An unknown code
 * gives the same string as in `uv_strerror`.
 *
 * @param error A `UV_E*` code.
 * @return A string in static storage, never NULL.
 * @thread Any thread.
 */
UV_EXTERN const char* uv_err_name(int error);

/**
 * Copies the name of an error code, without its `UV_` prefix, into `buffer`. An unknown code gives
 * "Unknown system error" and its number.
 *
 * @param error A `UV_E*` code.
 * @param buffer Receives the NUL-terminated name, truncated if necessary.
 * @param size The capacity of `buffer` in bytes, including the NUL. If it is 0, nothing is written.
 * @return `buffer`.
 * @thread Any thread.
 */
UV_EXTERN char* uv_err_name_r(int error, char* buffer, size_t size);

/**
 * Converts an operating system error to a `UV_E*` code.
 *
 * @param system_error An `errno` value on POSIX systems, or a result of `GetLastError` or
 *     `WSAGetLastError` on Windows.
 * @return The equivalent code, or `system_error` itself if it is 0 or negative. On Windows an error
 *     with no equivalent gives `UV_UNKNOWN`.
 * @thread Any thread.
 */
UV_EXTERN int uv_translate_sys_error(int system_error);

#endif
