// File cloning and in-kernel copying on macOS. Any thread.
#include "unix/fs/fs.h"

#include <sys/clonefile.h>

#include "base/base.h"
#include "unix/fs/sendfile_bsd.h"

int gy_kernel_clone_to_path(const char* path, int source) {
  int result = 0;
  RETRY_ON_EINTR(result, fclonefileat(source, AT_FDCWD, path, 0));
  return gy_check_success(result);
}

// sendfile supports only a regular file as the source and a stream socket as the destination.
ssize_t gy_kernel_transfer(int destination, int source, int64_t offset, size_t length) {
  if (length == 0)  // For sendfile, a length of 0 means "until EOF".
    return 0;
  off_t bytes_sent = (off_t)min_u64(length, INT_MAX);
  if (sendfile(source, destination, offset, &bytes_sent, NULL, 0) == 0)
    return bytes_sent;
  return gy_translate_sendfile_error(bytes_sent);
}
