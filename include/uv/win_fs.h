/* The flags of `uv_fs_open` on Windows.
 *
 * Combine exactly one of `UV_FS_O_RDONLY`, `UV_FS_O_WRONLY` and `UV_FS_O_RDWR` with any other
 * flags. A flag has the value of the C runtime's `_O_*` flag where one exists, and is 0 if Windows
 * has no equivalent. Files are always opened in binary mode.
 *
 * This header also defines `S_IFLNK` and `S_IFIFO` for `uv_stat_t`, and `F_OK`, `R_OK`, `W_OK` and
 * `X_OK` for `uv_fs_access`, if the C runtime does not.
 */
#ifndef GY_UV_WIN_FS_H
#define GY_UV_WIN_FS_H

#include <fcntl.h>
#include <sys/stat.h>

/** Opens the file for reading only. */
#define UV_FS_O_RDONLY _O_RDONLY

/** Opens the file for writing only. */
#define UV_FS_O_WRONLY _O_WRONLY

/** Opens the file for reading and writing. */
#define UV_FS_O_RDWR _O_RDWR

/** Makes each write append to the end of the file atomically. */
#define UV_FS_O_APPEND _O_APPEND

/**
 * Creates the file if it does not exist. It is read-only if `mode`, after the umask is applied,
 * lacks the owner's write bit.
 */
#define UV_FS_O_CREAT _O_CREAT

/** With `UV_FS_O_CREAT`, fails with `UV_EEXIST` if the path exists, even as a symbolic link. */
#define UV_FS_O_EXCL _O_EXCL

/**
 * Optimizes caching for random access. With `UV_FS_O_SEQUENTIAL`, the open fails with `UV_EINVAL`.
 */
#define UV_FS_O_RANDOM _O_RANDOM

/** Optimizes caching for sequential access. */
#define UV_FS_O_SEQUENTIAL _O_SEQUENTIAL

/** Sets `FILE_ATTRIBUTE_TEMPORARY`, so that the system avoids writing the data to disk. */
#define UV_FS_O_SHORT_LIVED _O_SHORT_LIVED

/** Deletes the file when its last handle is closed. It implies `UV_FS_O_SHORT_LIVED`. */
#define UV_FS_O_TEMPORARY _O_TEMPORARY

/** Truncates an existing regular file to 0 bytes. */
#define UV_FS_O_TRUNC _O_TRUNC

/**
 * Bypasses the file cache, with `FILE_FLAG_NO_BUFFERING`. Buffer addresses, lengths and file
 * offsets must be multiples of the sector size. With `UV_FS_O_APPEND`, the open fails with
 * `UV_EINVAL`.
 */
#define UV_FS_O_DIRECT (1 << 25)

/** Completes each write only after it is on the device, with `FILE_FLAG_WRITE_THROUGH`. */
#define UV_FS_O_DSYNC (1 << 26)

/** Has the same effect as `UV_FS_O_DSYNC`. */
#define UV_FS_O_SYNC (1 << 27)

/** Opens the file without sharing, so that other attempts to open it fail with `UV_EBUSY`. */
#define UV_FS_O_EXLOCK (1 << 28)

/** Accepted for compatibility. The file is accessed with ordinary reads and writes. */
#define UV_FS_O_FILEMAP (1 << 29)

/** These flags are specific to POSIX systems, and have no effect on Windows. */
#define UV_FS_O_DIRECTORY 0
#define UV_FS_O_NOATIME 0
#define UV_FS_O_NOCTTY 0
#define UV_FS_O_NOFOLLOW 0
#define UV_FS_O_NONBLOCK 0
#define UV_FS_O_SYMLINK 0

/* The file types in `st_mode` that the C runtime does not define: symbolic link and pipe. */
#ifndef S_IFLNK
#define S_IFLNK 0xA000
#endif
#ifndef S_IFIFO
#define S_IFIFO _S_IFIFO
#endif

/* The bits of the `mode` argument of `uv_fs_access`: existence, execute, write and read. */
#ifndef F_OK
#define F_OK 0
#define X_OK 1
#define W_OK 2
#define R_OK 4
#endif

#endif
