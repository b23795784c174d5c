// Implements os/random.h with BCryptGenRandom. Any thread.
#include "os/random.h"

#include "uv.h"

#include <bcrypt.h>

int gy_os_random_fill(void* buffer, size_t size) {
  if (size == 0)
    return 0;
  return BCryptGenRandom(NULL, buffer, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG) >= 0 ? 0
                                                                                          : UV_EIO;
}
