// Random bytes from getentropy. Any thread.
#include "os/random.h"

#include "base/base.h"
#include "unix/system/descriptor.h"

enum { MAX_GETENTROPY_SIZE = 256 };

int gy_os_random_fill(void* buffer, size_t size) {
  int result = 0;
  for (size_t offset = 0; offset < size && result == 0; offset += MAX_GETENTROPY_SIZE) {
    size_t length = (size_t)min_u64(size - offset, MAX_GETENTROPY_SIZE);
    RETRY_ON_EINTR(result, getentropy((char*)buffer + offset, length));
  }
  return gy_check_success(result);
}
