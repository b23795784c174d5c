// Implements os/interface.h with the IP Helper API. Any thread.
#include "os/interface.h"

#include <stdio.h>
#include <string.h>

#include "base/base.h"
#include "base/memory.h"
#include "base/wtf8.h"
#include "os/socket.h"
#include "system/string_result.h"
#include "win/system/error.h"

// <iphlpapi.h> declares the IPv6 functions only if it follows the Winsock headers.
#include <iphlpapi.h>

typedef IP_ADAPTER_ADDRESSES adapter_t;
typedef IP_ADAPTER_UNICAST_ADDRESS unicast_t;

int gy_os_get_interface_index(const char* name, unsigned* index) {
  *index = if_nametoindex(name);
  return 0;
}

int gy_os_get_interface_name(unsigned index, char* buffer, size_t* size) {
  char name[IF_MAX_STRING_SIZE + 1] = "";
  if (if_indextoname(index, name) == NULL)
    return UV_ENXIO;
  return gy_return_string(name, strlen(name), buffer, size);
}

int uv_if_indextoiid(unsigned int index, char* buffer, size_t* size) {
  char digits[sizeof "4294967295"];
  return gy_return_string(digits, (size_t)snprintf(digits, sizeof digits, "%u", index), buffer,
                          size);
}

// Free `*adapters` with gy_free. It is NULL if there are no adapters.
static int get_adapters(adapter_t** adapters) {
  const ULONG flags = GAA_FLAG_SKIP_ANYCAST | GAA_FLAG_SKIP_MULTICAST | GAA_FLAG_SKIP_DNS_SERVER;
  ULONG size = 16 * 1024;
  for (;;) {
    *adapters = gy_malloc(size);
    if (*adapters == NULL)
      return UV_ENOMEM;
    ULONG error = GetAdaptersAddresses(AF_UNSPEC, flags, NULL, *adapters, &size);
    if (error == ERROR_SUCCESS)
      return 0;
    gy_free(*adapters);
    *adapters = NULL;
    if (error != ERROR_BUFFER_OVERFLOW)
      return error == ERROR_NO_DATA ? 0 : gy_translate_win32_error(error);
  }
}

static const unicast_t* get_first_address(const adapter_t* adapter) {
  return adapter->OperStatus == IfOperStatusUp ? adapter->FirstUnicastAddress : NULL;
}

static size_t copy_adapter_name(const adapter_t* adapter, char* name, size_t capacity) {
  return gy_wtf8_from_utf16(adapter->FriendlyName, wcslen(adapter->FriendlyName), name, capacity);
}

static void set_leading_bits(void* mask, size_t size, unsigned count) {
  for (size_t bit = 0; bit < count && bit < 8 * size; bit++)
    ((uint8_t*)mask)[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
}

static void fill_interface_address(const adapter_t* adapter, const unicast_t* unicast,
                                   uv_interface_address_t* result) {
  const struct sockaddr* address = unicast->Address.lpSockaddr;
  memcpy(&result->address, address, gy_get_ip_address_size(address));
  result->netmask.netmask4.sin_family = (short)address->sa_family;
  unsigned prefix_length = unicast->OnLinkPrefixLength;
  if (address->sa_family == AF_INET6)
    set_leading_bits(&result->netmask.netmask6.sin6_addr, sizeof(struct in6_addr), prefix_length);
  else
    set_leading_bits(&result->netmask.netmask4.sin_addr, sizeof(struct in_addr), prefix_length);
  if (adapter->PhysicalAddressLength == sizeof result->phys_addr)
    memcpy(result->phys_addr, adapter->PhysicalAddress, sizeof result->phys_addr);
  result->is_internal = adapter->IfType == IF_TYPE_SOFTWARE_LOOPBACK;
}

static int list_addresses(const adapter_t* adapters, uv_interface_address_t** addresses,
                          int* count) {
  size_t address_count = 0;
  size_t name_bytes = 0;
  for (const adapter_t* adapter = adapters; adapter != NULL; adapter = adapter->Next) {
    name_bytes += copy_adapter_name(adapter, NULL, 0) + 1;
    for (const unicast_t* unicast = get_first_address(adapter); unicast; unicast = unicast->Next)
      address_count++;
  }
  if (address_count == 0)
    return 0;
  uv_interface_address_t* entry = gy_calloc(1, address_count * sizeof *entry + name_bytes);
  if (entry == NULL)
    return UV_ENOMEM;
  *addresses = entry;
  *count = (int)address_count;

  char* name = (char*)(entry + address_count);
  for (const adapter_t* adapter = adapters; adapter != NULL; adapter = adapter->Next) {
    for (const unicast_t* unicast = get_first_address(adapter); unicast; unicast = unicast->Next) {
      entry->name = name;
      fill_interface_address(adapter, unicast, entry++);
    }
    name += copy_adapter_name(adapter, name, SIZE_MAX) + 1;
  }
  return 0;
}

int gy_os_get_interface_addresses(uv_interface_address_t** addresses, int* count) {
  adapter_t* adapters = NULL;
  int error = get_adapters(&adapters);
  if (error == 0)
    error = list_addresses(adapters, addresses, count);
  gy_free(adapters);
  return error;
}
