// Hardware addresses on a generic system: POSIX has no way to read them. Any thread.
#include "unix/net/interface.h"

const void* gy_get_hardware_address(const struct sockaddr*, size_t*) {
  return NULL;
}
