// Hardware addresses on Linux. Any thread.
#include "unix/net/interface.h"

#include <netpacket/packet.h>

const void* gy_get_hardware_address(const struct sockaddr* address, size_t* size) {
  if (address == NULL || address->sa_family != AF_PACKET)
    return NULL;
  const struct sockaddr_ll* link_address = (const struct sockaddr_ll*)address;
  *size = link_address->sll_halen;
  return link_address->sll_addr;
}
