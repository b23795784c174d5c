// Validates the arguments of the network interface functions and calls the platform. Any thread.
#include "os/interface.h"

#include "base/memory.h"
#include "system/string_result.h"

int uv_if_indextoname(unsigned int index, char* buffer, size_t* size) {
  return is_valid_buffer(buffer, size) ? gy_os_get_interface_name(index, buffer, size) : UV_EINVAL;
}

int uv_interface_addresses(uv_interface_address_t** addresses, int* count) {
  if (addresses == NULL || count == NULL)
    return UV_EINVAL;
  *addresses = NULL;
  *count = 0;
  return gy_os_get_interface_addresses(addresses, count);
}

void uv_free_interface_addresses(uv_interface_address_t* addresses, int count) {
  (void)count;
  gy_free(addresses);
}
