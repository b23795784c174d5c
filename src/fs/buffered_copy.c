// Copies from one descriptor to another through a user-space buffer. Any thread.
#include "base/base.h"
#include "os/fs.h"

enum { BUFFER_SIZE = 32 * 1024 };

// Writes all of `*remaining`, blocking if necessary. On error, `*remaining` is the unwritten data.
static int write_all(uv_file destination, uv_buf_t* remaining) {
  while (remaining->len > 0) {
    ssize_t bytes_written = gy_os_fs_write_some(destination, remaining, 1, -1);
    if (bytes_written > 0) {
      *remaining = uv_buf_init(remaining->base + bytes_written,
                               (unsigned)(remaining->len - (size_t)bytes_written));
    } else if (bytes_written == UV_EAGAIN) {
      int error = gy_os_fs_wait_until_writable(destination);
      if (error < 0)
        return error;
    } else if (bytes_written != UV_EINTR) {
      return bytes_written < 0 ? (int)bytes_written : UV_EIO;
    }
  }
  return 0;
}

int gy_fs_copy_buffered(uv_file destination, uv_file source, int64_t offset, size_t length,
                        size_t* bytes_copied) {
  char buffer[BUFFER_SIZE];
  bool is_seekable = true;
  while (*bytes_copied < length) {
    uv_buf_t read_buf =
        uv_buf_init(buffer, (unsigned)min_u64(length - *bytes_copied, sizeof buffer));
    ssize_t bytes_read = gy_os_fs_read_some(source, &read_buf, 1,
                                            is_seekable ? offset + (int64_t)*bytes_copied : -1);
    if (bytes_read == UV_ESPIPE && is_seekable) {
      is_seekable = false;
    } else if (bytes_read > 0) {
      uv_buf_t remaining = uv_buf_init(buffer, (unsigned)bytes_read);
      int error = write_all(destination, &remaining);
      *bytes_copied += (size_t)bytes_read - remaining.len;
      if (error < 0)
        return error;
    } else if (bytes_read != UV_EINTR) {
      return (int)bytes_read;
    }
  }
  return 0;
}
