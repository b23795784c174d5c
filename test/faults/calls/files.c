// Wrappers of the file system calls that operate on paths, metadata and directories.

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "faults/calls/wrapper.h"

#define LOOKUP_FAULTS INTERRUPTED, ENOMEM, EIO
#define MODIFY_FAULTS LOOKUP_FAULTS, EACCES, EROFS
#define CREATE_FAULTS MODIFY_FAULTS, ENOSPC, EDQUOT

WRAP(int, open64, (const char* path, int flags, ...)) {
  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  if (strncmp(path, "/proc/", 6) == 0 && is_syscall_disabled("procfs"))
    return -1;
  bool should_fail = INJECT_FAULT(FD_CREATION_FAULTS, EACCES) || INJECT_FAULT(INTERRUPTED) ||
                     ((flags & O_CREAT) && INJECT_FAULT(ENOSPC, EROFS));
  return should_fail ? -1 : open(path, flags, mode);
}

WRAP_SETTING_ERRNO(access, (const char* path, int mode), (path, mode), LOOKUP_FAULTS);
WRAP_SETTING_ERRNO(stat64, (const char* path, struct stat64* status), (path, status),
                   LOOKUP_FAULTS);
WRAP_SETTING_ERRNO(fstatat64, (int fd, const char* path, struct stat64* status, int flags),
                   (fd, path, status, flags), LOOKUP_FAULTS);
WRAP_SETTING_ERRNO(statfs64, (const char* path, struct statfs64* status), (path, status),
                   LOOKUP_FAULTS);
WRAP_RETURNING(ssize_t, -1, readlink, (const char* path, char* buffer, size_t size),
               (path, buffer, size), LOOKUP_FAULTS);
WRAP_RETURNING(char*, NULL, realpath, (const char* path, char* buffer), (path, buffer),
               LOOKUP_FAULTS);
WRAP_SETTING_ERRNO(chdir, (const char* path), (path), ENOMEM, EIO, EACCES);
WRAP_RETURNING(char*, NULL, getcwd, (char* buffer, size_t size), (buffer, size), ENOMEM, EACCES,
               ENOENT, RECOVERABLE(ERANGE));

// The poller's anonymous inodes have no file type and no backing file system, so fstat cannot fail
// on them.
WRAP(int, fstat64, (int fd, struct stat64* status)) {
  int result = fstat64(fd, status);
  return result == 0 && (status->st_mode & S_IFMT) != 0 && INJECT_FAULT(ENOMEM, EIO) ? -1 : result;
}

WRAP(int, statx, (int fd, const char* path, int flags, unsigned mask, struct statx* status)) {
  if (is_syscall_disabled("statx") ||
      INJECT_FAULT(LOOKUP_FAULTS, RECOVERABLE(ENOSYS), RECOVERABLE(EPERM), RECOVERABLE(EOPNOTSUPP)))
    return -1;
  return statx(fd, path, flags, mask, status);
}

WRAP_SETTING_ERRNO(chmod, (const char* path, mode_t mode), (path, mode), MODIFY_FAULTS);
WRAP_SETTING_ERRNO(fchmod, (int fd, mode_t mode), (fd, mode), MODIFY_FAULTS);
WRAP_SETTING_ERRNO(chown, (const char* path, uid_t user, gid_t group), (path, user, group),
                   MODIFY_FAULTS);
WRAP_SETTING_ERRNO(lchown, (const char* path, uid_t user, gid_t group), (path, user, group),
                   MODIFY_FAULTS);
WRAP_SETTING_ERRNO(fchown, (int fd, uid_t user, gid_t group), (fd, user, group), MODIFY_FAULTS);
WRAP_SETTING_ERRNO(futimens, (int fd, const struct timespec times[2]), (fd, times), MODIFY_FAULTS);
WRAP_SETTING_ERRNO(utimensat, (int fd, const char* path, const struct timespec times[2], int flags),
                   (fd, path, times, flags), MODIFY_FAULTS);
WRAP_SETTING_ERRNO(ftruncate64, (int fd, off_t size), (fd, size), MODIFY_FAULTS, EFBIG);
WRAP_SETTING_ERRNO(unlink, (const char* path), (path), MODIFY_FAULTS, EBUSY);
WRAP_SETTING_ERRNO(rmdir, (const char* path), (path), MODIFY_FAULTS, EBUSY);

WRAP_SETTING_ERRNO(mkdir, (const char* path, mode_t mode), (path, mode), CREATE_FAULTS);
WRAP_SETTING_ERRNO(link, (const char* path, const char* new_path), (path, new_path), CREATE_FAULTS,
                   EMLINK);
WRAP_SETTING_ERRNO(symlink, (const char* path, const char* new_path), (path, new_path),
                   CREATE_FAULTS);
WRAP_SETTING_ERRNO(rename, (const char* path, const char* new_path), (path, new_path),
                   CREATE_FAULTS, EXDEV);
WRAP_SETTING_ERRNO(mkostemp64, (char* path_template, int flags), (path_template, flags),
                   CREATE_FAULTS, EMFILE);
WRAP_RETURNING(char*, NULL, mkdtemp, (char* path_template), (path_template), CREATE_FAULTS);

// No scenario depends on durability, so these two wrappers only validate `fd` and skip the flush.
WRAP(int, fsync, (int fd)) {
  return INJECT_FAULT(INTERRUPTED, EIO, ENOSPC, EDQUOT) || fcntl(fd, F_GETFD) == -1 ? -1 : 0;
}

WRAP(int, fdatasync, (int fd)) {
  return INJECT_FAULT(INTERRUPTED, EIO, ENOSPC, EDQUOT) || fcntl(fd, F_GETFD) == -1 ? -1 : 0;
}

WRAP_RETURNING(DIR*, NULL, opendir, (const char* path), (path), INTERRUPTED, FD_CREATION_FAULTS);
WRAP_RETURNING(struct dirent64*, NULL, readdir64, (DIR * directory), (directory), LOOKUP_FAULTS);

WRAP(int, closedir, (DIR * directory)) {
  return closedir(directory) == -1 || INJECT_FAULT(INTERRUPTED, RECOVERABLE(EIO)) ? -1 : 0;
}

WRAP_RETURNING(void*, MAP_FAILED, mmap64,
               (void* address, size_t size, int protection, int flags, int fd, off_t offset),
               (address, size, protection, flags, fd, offset), ENOMEM, ENODEV, EAGAIN);

WRAP_SETTING_ERRNO(fflush, (FILE * stream), (stream), EIO, ENOSPC);

int __wrap_vfprintf(FILE* stream, const char* format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
WRAP_SETTING_ERRNO(vfprintf, (FILE * stream, const char* format, va_list arguments),
                   (stream, format, arguments), EIO, ENOSPC);

WRAP_SETTING_ERRNO(inotify_init1, (int flags), (flags), FD_CREATION_FAULTS);
WRAP_SETTING_ERRNO(inotify_add_watch, (int fd, const char* path, uint32_t mask), (fd, path, mask),
                   ENOSPC, ENOMEM, INTERRUPTED);
