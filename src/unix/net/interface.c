// Implements os/interface.h on POSIX systems. Any thread.
#include "os/interface.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

#include "base/base.h"
#include "base/memory.h"
#include "os/socket.h"
#include "system/string_result.h"
#include "unix/net/interface.h"
#include "unix/system/descriptor.h"

// Translates errno after if_nametoindex or if_indextoname. glibc opens a socket for the lookup, and
// sets ENOENT if it cannot.
static int get_lookup_error(void) {
  return errno == ENOENT ? UV_EMFILE : gy_get_last_error();
}

int gy_os_get_interface_index(const char* name, unsigned* index) {
  *index = 0;
  if (strlen(name) >= IF_NAMESIZE)
    return 0;  // Some C libraries would truncate `name` and might match another interface.
  *index = if_nametoindex(name);
  return *index != 0 || errno == ENODEV || errno == ENXIO ? 0 : get_lookup_error();
}

int gy_os_get_interface_name(unsigned index, char* buffer, size_t* size) {
  char name[UV_IF_NAMESIZE] = "";
  if (if_indextoname(index, name) == NULL)
    return get_lookup_error();
  return gy_return_string(name, strlen(name), buffer, size);
}

int uv_if_indextoiid(unsigned int index, char* buffer, size_t* size) {
  return uv_if_indextoname(index, buffer, size);
}

static bool is_active_ip_address(const struct ifaddrs* entry) {
  return (entry->ifa_flags & IFF_UP) && (entry->ifa_flags & IFF_RUNNING) &&
         gy_get_ip_address_size(entry->ifa_addr) != 0;
}

// Sets `result->phys_addr` from the link-layer entry of the same interface. An alias such as
// "eth0:1" has the hardware address of "eth0".
static void copy_hardware_address(const struct ifaddrs* entries, uv_interface_address_t* result) {
  size_t length = strcspn(result->name, ":");
  for (const struct ifaddrs* entry = entries; entry != NULL; entry = entry->ifa_next) {
    size_t size = 0;
    const void* hardware_address = gy_get_hardware_address(entry->ifa_addr, &size);
    if (hardware_address != NULL && strncmp(entry->ifa_name, result->name, length) == 0 &&
        entry->ifa_name[length] == '\0') {
      memcpy(result->phys_addr, hardware_address, (size_t)min_u64(size, sizeof result->phys_addr));
      return;
    }
  }
}

static void convert_entry(const struct ifaddrs* entry, uv_interface_address_t* result) {
  socklen_t size = gy_get_ip_address_size(entry->ifa_addr);
  memcpy(&result->address, entry->ifa_addr, size);
  if (entry->ifa_netmask != NULL) {
    // The BSDs omit the trailing zero bytes of a netmask, and often its family.
    memcpy(&result->netmask, entry->ifa_netmask, SOCKADDR_STORED_SIZE(entry->ifa_netmask, size));
    result->netmask.netmask4.sin_family = entry->ifa_addr->sa_family;
  }
  result->is_internal = (entry->ifa_flags & IFF_LOOPBACK) != 0;
}

// Builds the result in one allocation: the array, followed by the interface names.
static int build_address_list(const struct ifaddrs* entries, uv_interface_address_t** addresses,
                              int* count) {
  size_t address_count = 0;
  size_t name_bytes = 0;
  for (const struct ifaddrs* entry = entries; entry != NULL; entry = entry->ifa_next) {
    address_count += is_active_ip_address(entry);
    name_bytes += is_active_ip_address(entry) ? strlen(entry->ifa_name) + 1 : 0;
  }
  if (address_count == 0)
    return 0;
  uv_interface_address_t* output = gy_calloc(1, address_count * sizeof *output + name_bytes);
  if (output == NULL)
    return UV_ENOMEM;
  *addresses = output;
  *count = (int)address_count;

  char* names = (char*)(output + address_count);
  for (const struct ifaddrs* entry = entries; entry != NULL; entry = entry->ifa_next) {
    if (!is_active_ip_address(entry))
      continue;
    output->name = names;
    names = stpcpy(names, entry->ifa_name) + 1;
    convert_entry(entry, output);
    copy_hardware_address(entries, output++);
  }
  return 0;
}

int gy_os_get_interface_addresses(uv_interface_address_t** addresses, int* count) {
  struct ifaddrs* entries = NULL;
  if (getifaddrs(&entries) == -1)
    return gy_get_last_error();
  int error = build_address_list(entries, addresses, count);
  freeifaddrs(entries);
  return error;
}
