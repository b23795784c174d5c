// In-kernel copying on FreeBSD. Any thread.
#include "unix/fs/fs.h"

#include "base/base.h"
#include "unix/fs/sendfile_bsd.h"

// copy_file_range copies between two regular files, and on ZFS shares their blocks. sendfile copies
// from a regular file to a stream socket.
ssize_t gy_kernel_transfer(int destination, int source, int64_t offset, size_t length) {
  if (length == 0)  // For sendfile, a length of 0 means "until EOF".
    return 0;
  length = (size_t)min_u64(length, SSIZE_MAX);
  off_t source_offset = offset;
  ssize_t bytes_copied = 0;
  RETRY_ON_EINTR(bytes_copied,
                 copy_file_range(source, &source_offset, destination, NULL, length, 0));
  if (bytes_copied >= 0)
    return bytes_copied;
  off_t bytes_sent = 0;
  if (sendfile(source, destination, offset, length, NULL, &bytes_sent, 0) == 0)
    return (ssize_t)bytes_sent;
  return gy_translate_sendfile_error(bytes_sent);
}
