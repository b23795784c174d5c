/* The flags of `uv_fs_open` on POSIX systems.
 *
 * Combine exactly one of `UV_FS_O_RDONLY`, `UV_FS_O_WRONLY` and `UV_FS_O_RDWR` with any other
 * flags. Each has the value of the corresponding flag of open(2), or 0 if the system lacks it. Some
 * use glibc's `__O_*` names, because glibc hides the `O_*` names in a strict mode such as
 * `-std=c99`.
 */
#ifndef GY_UV_UNIX_FS_H
#define GY_UV_UNIX_FS_H

#include <fcntl.h>

/** Opens the file for reading only. */
#define UV_FS_O_RDONLY O_RDONLY

/** Opens the file for writing only. */
#define UV_FS_O_WRONLY O_WRONLY

/** Opens the file for reading and writing. */
#define UV_FS_O_RDWR O_RDWR

/** Makes each write append to the end of the file atomically. */
#define UV_FS_O_APPEND O_APPEND

/** Creates the file, with the permissions in `mode`, if it does not exist. */
#define UV_FS_O_CREAT O_CREAT

/** With `UV_FS_O_CREAT`, fails with `UV_EEXIST` if the path exists, even as a symbolic link. */
#define UV_FS_O_EXCL O_EXCL

/** Prevents a terminal from becoming the process's controlling terminal. */
#define UV_FS_O_NOCTTY O_NOCTTY

/** Opens a FIFO or a device in non-blocking mode. It has no effect on a regular file. */
#define UV_FS_O_NONBLOCK O_NONBLOCK

/** Completes each write only after its data and all metadata are on the storage device. */
#define UV_FS_O_SYNC O_SYNC

/** Truncates an existing regular file to 0 bytes. */
#define UV_FS_O_TRUNC O_TRUNC

/** Fails with `UV_ENOTDIR` unless the path is a directory. */
#ifdef __O_DIRECTORY
#define UV_FS_O_DIRECTORY __O_DIRECTORY
#else
#define UV_FS_O_DIRECTORY O_DIRECTORY
#endif

/**
 * Completes each write only after its data, and the metadata that is needed to read it, are on the
 * storage device.
 */
#ifdef __O_DSYNC
#define UV_FS_O_DSYNC __O_DSYNC
#else
#define UV_FS_O_DSYNC O_DSYNC
#endif

/** Fails if the last component of the path is a symbolic link; on Linux, with `UV_ELOOP`. */
#ifdef __O_NOFOLLOW
#define UV_FS_O_NOFOLLOW __O_NOFOLLOW
#else
#define UV_FS_O_NOFOLLOW O_NOFOLLOW
#endif

/**
 * Bypasses the page cache. Buffer addresses, lengths and file offsets must be aligned as the file
 * system requires, usually to the device's logical block size.
 */
#if defined(O_DIRECT)
#define UV_FS_O_DIRECT O_DIRECT
#elif defined(__O_DIRECT)
#define UV_FS_O_DIRECT __O_DIRECT
#else
#define UV_FS_O_DIRECT 0
#endif

/**
 * Prevents reads from updating the file's access time. Only Linux has it, and glibc defines it only
 * with `_GNU_SOURCE`.
 */
#ifdef O_NOATIME
#define UV_FS_O_NOATIME O_NOATIME
#else
#define UV_FS_O_NOATIME 0
#endif

/** Takes an exclusive flock(2) lock while opening the file. Only macOS and the BSDs have it. */
#ifdef O_EXLOCK
#define UV_FS_O_EXLOCK O_EXLOCK
#else
#define UV_FS_O_EXLOCK 0
#endif

/** Opens a symbolic link itself instead of its target. Only macOS has it. */
#ifdef O_SYMLINK
#define UV_FS_O_SYMLINK O_SYMLINK
#else
#define UV_FS_O_SYMLINK 0
#endif

/** These flags are specific to Windows, and have no effect on POSIX systems. */
#define UV_FS_O_FILEMAP 0
#define UV_FS_O_RANDOM 0
#define UV_FS_O_SEQUENTIAL 0
#define UV_FS_O_SHORT_LIVED 0
#define UV_FS_O_TEMPORARY 0

#endif
