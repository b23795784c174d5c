// Platform interface: the system resolver. Any thread. Both functions may block for seconds, and
// return 0, a UV_EAI_* code, or the UV_E* code of a failed system call. The platform also defines
// uv_freeaddrinfo.
#ifndef GY_OS_DNS_H
#define GY_OS_DNS_H

#include "uv.h"

// Resolves `host`, which is ASCII, and `service` as getaddrinfo(3) does. On error, sets
// `*addresses` to NULL.
int gy_os_getaddrinfo(const char* host, const char* service, const struct addrinfo* hints,
                      struct addrinfo** addresses);

// Sets `request->host` and `request->service` from `request->address` and `request->flags`, as
// getnameinfo(3) does.
int gy_os_getnameinfo(uv_getnameinfo_t* request);

#endif
