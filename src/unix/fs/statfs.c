// Reads file system statistics with the BSD statfs call, because statvfs has 32-bit counts on
// macOS. Any thread.
#include <sys/param.h>

#include <sys/mount.h>

#include "unix/fs/fs.h"

// The counts available to unprivileged users are negative while reserved space is in use.
static uint64_t clamp_to_zero(int64_t count) {
  return count > 0 ? (uint64_t)count : 0;
}

int gy_kernel_statfs(const char* path, uv_statfs_t* stats) {
  struct statfs native;
  if (statfs(path, &native) == -1)
    return gy_get_last_error();
  *stats =
      (uv_statfs_t){.f_type = native.f_type, .f_bsize = native.f_bsize, .f_frsize = native.f_bsize};
  stats->f_blocks = native.f_blocks;
  stats->f_bfree = native.f_bfree;
  stats->f_bavail = clamp_to_zero((int64_t)native.f_bavail);
  stats->f_files = native.f_files;
  stats->f_ffree = clamp_to_zero((int64_t)native.f_ffree);
  return 0;
}
