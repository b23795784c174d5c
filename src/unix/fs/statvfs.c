// Reads file system statistics with POSIX statvfs, which does not report the file system type. Any
// thread.
#include <sys/statvfs.h>

#include "unix/fs/fs.h"

int gy_kernel_statfs(const char* path, uv_statfs_t* stats) {
  struct statvfs native;
  if (statvfs(path, &native) == -1)
    return gy_get_last_error();
  *stats = (uv_statfs_t){
      .f_bsize = native.f_bsize,
      .f_frsize = native.f_frsize,
      .f_files = native.f_files,
      .f_ffree = native.f_ffree,
      .f_blocks = native.f_blocks,
      .f_bfree = native.f_bfree,
      .f_bavail = native.f_bavail,
  };
  return 0;
}
