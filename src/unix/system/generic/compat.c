// Implements the gy_compat_* functions of unix/system/compat.h with only POSIX functions. Any
// thread.
#include "unix/system/descriptor.h"

// Calls pwrite or pread for each of `iovecs`, and stops at the first short transfer. An error after
// some bytes is not reported, because the next call will encounter it again.
static ssize_t transfer_buffers(bool is_write, int fd, const struct iovec* iovecs, int count,
                                off_t offset) {
  ssize_t total_size = 0;
  for (const struct iovec* iovec = iovecs; iovec < iovecs + count; iovec++) {
    ssize_t transferred_size =
        is_write ? pwrite(fd, iovec->iov_base, iovec->iov_len, offset + total_size)
                 : pread(fd, iovec->iov_base, iovec->iov_len, offset + total_size);
    if (transferred_size == -1)
      return total_size > 0 ? total_size : -1;
    total_size += transferred_size;
    if ((size_t)transferred_size < iovec->iov_len)
      break;
  }
  return total_size;
}

ssize_t gy_compat_preadv(int fd, const struct iovec* iovecs, int count, off_t offset) {
  return transfer_buffers(false, fd, iovecs, count, offset);
}

ssize_t gy_compat_pwritev(int fd, const struct iovec* iovecs, int count, off_t offset) {
  return transfer_buffers(true, fd, iovecs, count, offset);
}

int gy_compat_mkostemp(char* pattern, int flags) {
  int fd = mkstemp(pattern);
  if (fd != -1)
    gy_fd_set_close_on_exec(fd, (flags & O_CLOEXEC) != 0);
  return fd;
}

int gy_compat_ptsname_r(int fd, char* path, size_t size) {
  const char* name = ptsname(fd);
  if (name == NULL)
    return ENOTTY;
  return (size_t)snprintf(path, size, "%s", name) < size ? 0 : ERANGE;
}

void gy_compat_cfmakeraw(struct termios* attributes) {
  attributes->c_iflag &=
      ~(tcflag_t)(BRKINT | ICRNL | IGNBRK | IGNCR | INLCR | ISTRIP | IXON | PARMRK);
  attributes->c_oflag &= ~(tcflag_t)OPOST;
  attributes->c_lflag &= ~(tcflag_t)(ECHO | ECHONL | ICANON | IEXTEN | ISIG);
  attributes->c_cflag = (attributes->c_cflag & ~(tcflag_t)(CSIZE | PARENB)) | CS8;
  attributes->c_cc[VMIN] = 1;
  attributes->c_cc[VTIME] = 0;
}
