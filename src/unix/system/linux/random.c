// Random bytes from the Linux kernel. Any thread.
#include "os/random.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/atomic.h"
#include "unix/system/descriptor.h"
#include "uv.h"

enum { NO_DEVICE = -1 };

// A seccomp filter can fail every getrandom call with EINTR, so the retries are bounded.
enum { MAX_GETRANDOM_ATTEMPTS = 16 };

static ssize_t read_random_bytes(int device, char* buffer, size_t size) {
  ssize_t count = 0;
  if (device != NO_DEVICE) {
    RETRY_ON_EINTR(count, read(device, buffer, size));
    return count;
  }
  for (int attempt = 0; attempt < MAX_GETRANDOM_ATTEMPTS; attempt++) {
    count = getrandom(buffer, size, 0);
    if (count != -1 || errno != EINTR)
      break;
  }
  return count;
}

// Reads from the descriptor `device`, or with getrandom if it is NO_DEVICE. A signal can cause a
// short read of a large request.
static int fill_buffer(int device, char* buffer, size_t size) {
  while (size > 0) {
    ssize_t count = read_random_bytes(device, buffer, size);
    if (count <= 0)
      return count == 0 ? UV_EIO : gy_get_last_error();
    buffer += count;
    size -= (size_t)count;
  }
  return 0;
}

static int fill_from_device(const char* path, char* buffer, size_t size) {
  int device = 0;
  RETRY_ON_EINTR(device, open(path, O_RDONLY | O_CLOEXEC));
  if (device == -1)
    return gy_get_last_error();
  // A regular file at `path`, as in a misconfigured chroot, would return the same bytes each time.
  struct stat status;
  int error = gy_check_success(fstat(device, &status));
  if (error == 0)
    error = S_ISCHR(status.st_mode) ? fill_buffer(device, buffer, size) : UV_EIO;
  gy_fd_close(device);
  return error;
}

// /dev/urandom returns bytes before the generator is seeded, whereas /dev/random blocks. On old
// kernels /dev/random also blocks when its entropy estimate is low, so it is read only once.
static int fill_without_getrandom(char* buffer, size_t size) {
  static int is_seeded;  // Atomic.
  char byte = 0;
  int error = ATOMIC_LOAD(&is_seeded) ? 0 : fill_from_device("/dev/random", &byte, 1);
  if (error < 0)
    return error;
  ATOMIC_STORE(&is_seeded, 1);
  return fill_from_device("/dev/urandom", buffer, size);
}

int gy_os_random_fill(void* buffer, size_t size) {
  // A seccomp filter can fail getrandom with any errno.
  return fill_buffer(NO_DEVICE, buffer, size) < 0 ? fill_without_getrandom(buffer, size) : 0;
}
