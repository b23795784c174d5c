// Hardware addresses on macOS and the BSDs. Any thread.
#include "unix/net/interface.h"

#include <stdint.h>
#include <sys/types.h>  // For net/if_dl.h, which does not include what it needs.

#include <net/if_dl.h>

const void* gy_get_hardware_address(const struct sockaddr* address, size_t* size) {
  if (address == NULL || address->sa_family != AF_LINK)
    return NULL;
  // The address follows the interface name in sdl_data, and may extend past the end of the struct.
  const struct sockaddr_dl* link_address = (const struct sockaddr_dl*)address;
  *size = link_address->sdl_alen;
  const char* name = (const char*)link_address + offsetof(struct sockaddr_dl, sdl_data);
  return name + link_address->sdl_nlen;
}
