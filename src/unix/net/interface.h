// The system-specific part of listing network interfaces. Any thread.
#ifndef GY_UNIX_NET_INTERFACE_H
#define GY_UNIX_NET_INTERFACE_H

#include <stddef.h>
#include <sys/socket.h>

// Returns the hardware (MAC) address in `address`, which comes from getifaddrs, and stores its
// length in `*size`. Returns NULL if `address` is NULL or not a link-layer address.
const void* gy_get_hardware_address(const struct sockaddr* address, size_t* size);

#endif
