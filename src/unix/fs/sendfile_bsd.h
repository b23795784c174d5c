// Error handling for sendfile, shared by macOS and FreeBSD. Any thread.
#ifndef GY_UNIX_FS_SENDFILE_BSD_H
#define GY_UNIX_FS_SENDFILE_BSD_H

#include "unix/system/descriptor.h"

// Returns the result of gy_kernel_transfer after sendfile has failed and set errno. `bytes_sent` is
// valid only with EAGAIN and EINTR.
static inline ssize_t gy_translate_sendfile_error(off_t bytes_sent) {
  int error = gy_get_last_error();
  if ((error == UV_EAGAIN || error == UV_EINTR) && bytes_sent > 0)
    return (ssize_t)bytes_sent;
  bool should_fall_back = error == UV_ENOTSOCK || error == UV_EINVAL || error == UV_ENOTSUP ||
                          error == -EOPNOTSUPP || error == UV_EINTR || error == UV_ENOTCONN;
  return should_fall_back ? 0 : error;
}

#endif
