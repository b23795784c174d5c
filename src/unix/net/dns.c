// Implements os/dns.h with getaddrinfo(3) and getnameinfo(3). Any thread.
#include "os/dns.h"

#include "base/base.h"
#include "os/socket.h"
#include "unix/system/descriptor.h"

static const struct {
  int system_code;
  int uv_code;
} error_table[] = {
    {EAI_AGAIN, UV_EAI_AGAIN},           {EAI_BADFLAGS, UV_EAI_BADFLAGS},
    {EAI_FAMILY, UV_EAI_FAMILY},         {EAI_MEMORY, UV_EAI_MEMORY},
    {EAI_NONAME, UV_EAI_NONAME},         {EAI_OVERFLOW, UV_EAI_OVERFLOW},
    {EAI_SERVICE, UV_EAI_SERVICE},       {EAI_SOCKTYPE, UV_EAI_SOCKTYPE},
#ifdef EAI_ADDRFAMILY  // The following codes are not in POSIX.
    {EAI_ADDRFAMILY, UV_EAI_ADDRFAMILY},
#endif
#ifdef EAI_BADHINTS
    {EAI_BADHINTS, UV_EAI_BADHINTS},
#endif
#ifdef EAI_NODATA
    {EAI_NODATA, UV_EAI_NODATA},
#endif
#ifdef EAI_PROTOCOL
    {EAI_PROTOCOL, UV_EAI_PROTOCOL},
#endif
};

static int translate_resolver_error(int result) {
  if (result == 0)
    return 0;
  if (result == EAI_SYSTEM)
    return gy_get_last_error();
  for (size_t i = 0; i < COUNT_OF(error_table); i++) {
    if (error_table[i].system_code == result)
      return error_table[i].uv_code;
  }
  return UV_EAI_FAIL;
}

int gy_os_getaddrinfo(const char* host, const char* service, const struct addrinfo* hints,
                      struct addrinfo** addresses) {
  int error = 0;
  do {
    error = translate_resolver_error(getaddrinfo(host, service, hints, addresses));
  } while (error == UV_EINTR);
  if (error < 0)
    *addresses = NULL;
  return error;
}

int gy_os_getnameinfo(uv_getnameinfo_t* request) {
  const struct sockaddr* address = (const struct sockaddr*)&request->address;
  int error = 0;
  do {
    error = translate_resolver_error(
        getnameinfo(address, gy_get_ip_address_size(address), request->host, sizeof request->host,
                    request->service, sizeof request->service, request->flags));
  } while (error == UV_EINTR);
  return error;
}

void uv_freeaddrinfo(struct addrinfo* addresses) {
  if (addresses != NULL)
    freeaddrinfo(addresses);
}
