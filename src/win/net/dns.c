// Implements os/dns.h with the Winsock resolver. Any thread.
#include "os/dns.h"

#include "base/base.h"
#include "base/wtf8.h"
#include "win/system/error.h"
#include "win/system/socket.h"

static const struct {
  int winsock_error;
  int uv_error;
} error_map[] = {
    {WSATRY_AGAIN, UV_EAI_AGAIN},           {WSAEINVAL, UV_EAI_BADFLAGS},
    {WSANO_RECOVERY, UV_EAI_FAIL},          {WSAEAFNOSUPPORT, UV_EAI_FAMILY},
    {WSA_NOT_ENOUGH_MEMORY, UV_EAI_MEMORY}, {WSANO_DATA, UV_EAI_NODATA},
    {WSAHOST_NOT_FOUND, UV_EAI_NONAME},     {WSATYPE_NOT_FOUND, UV_EAI_SERVICE},
    {WSAESOCKTNOSUPPORT, UV_EAI_SOCKTYPE},
};

static int translate_resolver_error(int result) {
  for (size_t i = 0; i < COUNT_OF(error_map); i++) {
    if (error_map[i].winsock_error == result)
      return error_map[i].uv_error;
  }
  return gy_translate_win32_error((DWORD)result);
}

// `host` and service names are ASCII, so the narrow getaddrinfo loses no characters.
int gy_os_getaddrinfo(const char* host, const char* service, const struct addrinfo* hints,
                      struct addrinfo** addresses) {
  int error = gy_winsock_start();
  if (error == 0)
    error = translate_resolver_error(getaddrinfo(host, service, hints, addresses));
  if (error < 0)
    *addresses = NULL;
  return error;
}

static int store_name(const wchar_t* wide_name, char* name, size_t size) {
  size_t length = gy_wtf8_from_utf16(wide_name, wcslen(wide_name), name, size - 1);
  name[min_u64(length, size - 1)] = '\0';
  return length < size ? 0 : UV_EAI_OVERFLOW;
}

int gy_os_getnameinfo(uv_getnameinfo_t* request) {
  const struct sockaddr* address = (const struct sockaddr*)&request->address;
  wchar_t host[NI_MAXHOST];
  wchar_t service[NI_MAXSERV];
  int error = gy_winsock_start();
  if (error == 0) {
    error = translate_resolver_error(GetNameInfoW(address, gy_get_ip_address_size(address), host,
                                                  NI_MAXHOST, service, NI_MAXSERV, request->flags));
  }
  if (error == 0)
    error = store_name(host, request->host, sizeof request->host);
  return error < 0 ? error : store_name(service, request->service, sizeof request->service);
}

void uv_freeaddrinfo(struct addrinfo* addresses) {
  if (addresses != NULL)
    freeaddrinfo(addresses);
}
