// Reads and sets file metadata: status, mode, owner and timestamps. Any thread.
#include <unistd.h>

#include "base/base.h"
#include "base/memory.h"
#include "os/fs.h"
#include "unix/fs/fs.h"

static uv_timespec_t convert_timespec(struct timespec time) {
  return (uv_timespec_t){.tv_sec = (long)time.tv_sec, .tv_nsec = time.tv_nsec};
}

static int call_posix_stat(int fd, const char* path, int flags, uv_stat_t* statbuf) {
  struct stat native;
  // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): AT_FDCWD always comes with a path.
  if ((path == NULL ? fstat(fd, &native) : fstatat(fd, path, &native, flags)) == -1)
    return gy_get_last_error();
  *statbuf = (uv_stat_t){
      .st_dev = (uint64_t)native.st_dev,
      .st_mode = native.st_mode,
      .st_nlink = native.st_nlink,
      .st_uid = native.st_uid,
      .st_gid = native.st_gid,
      .st_rdev = (uint64_t)native.st_rdev,
      .st_ino = native.st_ino,
      .st_size = (uint64_t)native.st_size,
      .st_blksize = (uint64_t)native.st_blksize,
      .st_blocks = (uint64_t)native.st_blocks,
      .st_atim = convert_timespec(STAT_TIME(native, a)),
      .st_mtim = convert_timespec(STAT_TIME(native, m)),
      .st_ctim = convert_timespec(STAT_TIME(native, c)),
      .st_birthtim = convert_timespec(STAT_BIRTH_TIME(native)),
      .st_flags = STAT_FLAGS(native),
      .st_gen = STAT_GENERATION(native),
  };
  return 0;
}

static int stat_file(uv_fs_t* request, int fd, int flags) {
  int error = gy_kernel_stat(fd, request->path, flags, &request->statbuf);
  if (error == UV_ENOSYS)
    error = call_posix_stat(fd, request->path, flags, &request->statbuf);
  if (error == 0)
    request->ptr = &request->statbuf;
  return error;
}

ssize_t gy_os_fs_stat(uv_fs_t* request) {
  return stat_file(request, AT_FDCWD, 0);
}

ssize_t gy_os_fs_lstat(uv_fs_t* request) {
  return stat_file(request, AT_FDCWD, AT_SYMLINK_NOFOLLOW);
}

ssize_t gy_os_fs_fstat(uv_fs_t* request) {
  // AT_FDCWD is negative, and would return the status of the working directory.
  return request->file < 0 ? UV_EBADF : stat_file(request, request->file, 0);
}

ssize_t gy_os_fs_statfs(uv_fs_t* request) {
  uv_statfs_t* stats = gy_malloc(sizeof *stats);
  int error = stats == NULL ? UV_ENOMEM : gy_kernel_statfs(request->path, stats);
  if (error < 0)
    gy_free(stats);
  else
    request->ptr = stats;
  return error;
}

ssize_t gy_os_fs_access(uv_fs_t* request) {
  return gy_check_success(access(request->path, request->parameters.mode));
}

ssize_t gy_os_fs_chmod(uv_fs_t* request) {
  return gy_check_success(chmod(request->path, (mode_t)request->parameters.mode));
}

ssize_t gy_os_fs_fchmod(uv_fs_t* request) {
  return gy_check_success(fchmod(request->file, (mode_t)request->parameters.mode));
}

ssize_t gy_os_fs_chown(uv_fs_t* request) {
  return gy_check_success(
      chown(request->path, request->parameters.owner.user, request->parameters.owner.group));
}

ssize_t gy_os_fs_lchown(uv_fs_t* request) {
  return gy_check_success(
      lchown(request->path, request->parameters.owner.user, request->parameters.owner.group));
}

ssize_t gy_os_fs_fchown(uv_fs_t* request) {
  return gy_check_success(
      fchown(request->file, request->parameters.owner.user, request->parameters.owner.group));
}

// Converts a uv_fs_utime argument for utimensat. Returns false if `seconds` does not fit in time_t.
static bool convert_timestamp(double seconds, struct timespec* time) {
  const double limit = sizeof(time_t) < sizeof(int64_t) ? 0x1p31 - 1 : 0x1p63;
  if (isnan(seconds) || seconds == UV_FS_UTIME_NOW) {
    *time = (struct timespec){.tv_nsec = isnan(seconds) ? UTIME_OMIT : UTIME_NOW};
    return true;
  }
  uv_timespec64_t converted;
  if (!gy_fs_split_timestamp(seconds, limit, &converted))
    return false;
  *time = (struct timespec){.tv_sec = (time_t)converted.tv_sec, .tv_nsec = converted.tv_nsec};
  return true;
}

static int set_times(const uv_fs_t* request, int flags) {
  struct timespec times[2];
  if (!convert_timestamp(request->parameters.times.access_time, &times[0]) ||
      !convert_timestamp(request->parameters.times.modification_time, &times[1]))
    return UV_EINVAL;
  return gy_check_success(request->path == NULL ? futimens(request->file, times)
                                                : utimensat(AT_FDCWD, request->path, times, flags));
}

ssize_t gy_os_fs_utime(uv_fs_t* request) {
  return set_times(request, 0);
}

ssize_t gy_os_fs_lutime(uv_fs_t* request) {
  return set_times(request, AT_SYMLINK_NOFOLLOW);
}

ssize_t gy_os_fs_futime(uv_fs_t* request) {
  return request->file < 0 ? UV_EBADF : set_times(request, 0);  // Rejects AT_FDCWD.
}
