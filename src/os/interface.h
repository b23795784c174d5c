// Platform interface: network interfaces. Any thread. The platform also defines uv_if_indextoiid.
#ifndef GY_OS_INTERFACE_H
#define GY_OS_INTERFACE_H

#include "uv.h"

// Sets `*index` to the index of the interface `name`, or to 0 if it does not exist. Returns an
// error only if the lookup itself fails.
int gy_os_get_interface_index(const char* name, unsigned* index);

// Implements uv_if_indextoname. The caller has validated `buffer` and `size`.
int gy_os_get_interface_name(unsigned index, char* buffer, size_t* size);

// Stores the address list in `*addresses` and its length in `*count`, unless it is empty. The array
// and the interface names share one gy_malloc allocation.
int gy_os_get_interface_addresses(uv_interface_address_t** addresses, int* count);

#endif
