// File status (statx, statfs), cloning and in-kernel copying on Linux. Any thread.
#include "unix/fs/fs.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/atomic.h"

// musl has statx only from 1.2.5 on.
#ifndef STATX_BASIC_STATS
#include <linux/stat.h>
#include <sys/syscall.h>
#define HAS_LIBC_STATX 0
#else
#define HAS_LIBC_STATX 1
#endif

static int compat_statx(int fd, const char* path, int flags, unsigned mask, struct statx* statbuf) {
#if HAS_LIBC_STATX
  return statx(fd, path, flags, mask, statbuf);
#else
  return (int)syscall(SYS_statx, fd, path, flags, mask, statbuf);
#endif
}

static bool is_statx_unavailable;  // Atomic.
static bool is_statx_verified;     // Atomic. The latest probe succeeded.

static uv_timespec_t convert_statx_timestamp(struct statx_timestamp time) {
  return (uv_timespec_t){.tv_sec = (long)time.tv_sec, .tv_nsec = (long)time.tv_nsec};
}

// Returns 0 or an error. A seccomp filter can return 0 without running the call, which leaves
// stx_mask 0 and results in UV_ENOTSUP.
static int call_statx(int fd, const char* path, int flags, struct statx* statbuf) {
  statbuf->stx_mask = 0;
  if (compat_statx(fd, path, flags, STATX_BASIC_STATS | STATX_BTIME, statbuf) != 0)
    return gy_get_last_error();
  return statbuf->stx_mask != 0 ? 0 : UV_ENOTSUP;
}

// Returns `error` if the file caused it, and UV_ENOSYS if statx itself is unusable, which a probe
// of "/" detects. Old kernels lack statx, a few file systems reject it, and a seccomp filter can
// fail it with any errno.
static int classify_statx_error(int error, int flags) {
  // Module loaders look up many missing paths, so those do not repeat the probe.
  if (error == UV_ENOENT && !(flags & AT_EMPTY_PATH) && ATOMIC_LOAD_RELAXED(&is_statx_verified))
    return error;
  struct statx root_status;
  int probe_error = call_statx(AT_FDCWD, "/", 0, &root_status);
  ATOMIC_STORE_RELAXED(&is_statx_verified, probe_error == 0);
  if (probe_error == UV_ENOSYS || probe_error == UV_EPERM)
    ATOMIC_STORE_RELAXED(&is_statx_unavailable, true);
  bool is_unsupported = error == UV_EPERM || error == UV_EINVAL || error == UV_ENOTSUP;
  return probe_error < 0 || is_unsupported ? UV_ENOSYS : error;
}

int gy_kernel_stat(int fd, const char* path, int flags, uv_stat_t* statbuf) {
  if (ATOMIC_LOAD_RELAXED(&is_statx_unavailable))
    return UV_ENOSYS;
  if (path == NULL) {
    path = "";
    flags |= AT_EMPTY_PATH;
  }
  struct statx native;
  int error = call_statx(fd, path, flags, &native);
  if (error < 0)
    return classify_statx_error(error, flags);
  *statbuf = (uv_stat_t){
      .st_dev = makedev(native.stx_dev_major, native.stx_dev_minor),
      .st_mode = native.stx_mode,
      .st_nlink = native.stx_nlink,
      .st_uid = native.stx_uid,
      .st_gid = native.stx_gid,
      .st_rdev = makedev(native.stx_rdev_major, native.stx_rdev_minor),
      .st_ino = native.stx_ino,
      .st_size = native.stx_size,
      .st_blksize = native.stx_blksize,
      .st_blocks = native.stx_blocks,
      .st_atim = convert_statx_timestamp(native.stx_atime),
      .st_mtim = convert_statx_timestamp(native.stx_mtime),
      .st_ctim = convert_statx_timestamp(native.stx_ctime),
      .st_birthtim = convert_statx_timestamp(native.stx_btime),
  };
  return 0;
}

int gy_kernel_statfs(const char* path, uv_statfs_t* stats) {
  struct statfs native;
  if (statfs(path, &native) == -1)
    return gy_get_last_error();
  *stats = (uv_statfs_t){
      .f_type = (unsigned long)native.f_type,  // The magic number must not be sign-extended.
      .f_bsize = (uint64_t)native.f_bsize,
      .f_blocks = native.f_blocks,
      .f_bfree = native.f_bfree,
      .f_bavail = native.f_bavail,
      .f_files = native.f_files,
      .f_ffree = native.f_ffree,
      .f_frsize = (uint64_t)native.f_frsize,
  };
  return 0;
}

int gy_kernel_clone(int destination, int source) {
  int result = 0;
  RETRY_ON_EINTR(result, ioctl(destination, (ioctl_request_t)FICLONE, source));
  return gy_check_success(result);
}

// copy_file_range fails with many errno values, which vary with the kernel and the file system, and
// some kernels return 0 for a file in /proc. No data has been copied in those cases, so sendfile is
// always a safe fallback. Neither call is retried after EINTR, which a seccomp filter could return
// indefinitely.
ssize_t gy_kernel_transfer(int destination, int source, int64_t offset, size_t length) {
  off_t source_offset = offset;
  ssize_t result = copy_file_range(source, &source_offset, destination, NULL, length, 0);
  if (result > 0)
    return result;
  result = gy_translate_result(sendfile(destination, source, &source_offset, length));
  bool should_fall_back = result == UV_EINVAL || result == UV_ESPIPE || result == UV_ENOSYS ||
                          result == UV_ENOTSUP || result == UV_EPERM || result == UV_EOVERFLOW ||
                          result == UV_EINTR;
  return should_fall_back ? 0 : result;
}
