// Fuzz targets for user-supplied strings: IP addresses and UV_THREADPOOL_SIZE.
#include <arpa/inet.h>
#include <net/if.h>
#include <regex.h>

#include "fuzz/targets.h"
#include "gyre.h"
#include "pool/pool.h"

// Checks that uv_ip_name writes the same string as inet_ntop if it fits in `buffer_size` bytes, and
// otherwise returns UV_ENOSPC and writes nothing.
static void check_name(const void* address, int family, const void* binary_address,
                       size_t buffer_size) {
  char expected[INET6_ADDRSTRLEN];
  REQUIRE(inet_ntop(family, binary_address, expected, sizeof expected) != NULL);
  char* name = calloc(buffer_size, 1);
  int error = uv_ip_name(address, name, buffer_size);
  REQUIRE(strlen(expected) < buffer_size ? error == 0 && strcmp(name, expected) == 0
                                         : error == UV_ENOSPC && name[0] == '\0');
  free(name);
}

// Returns the scope ID of `zone`, an interface name or a number. The result may exceed UINT32_MAX.
static long double parse_scope_id(const char* zone) {
  unsigned index = strlen(zone) < IF_NAMESIZE ? if_nametoindex(zone) : 0;
  return index == 0 && zone[strspn(zone, "0123456789")] == '\0' ? strtold(zone, NULL) : index;
}

void fuzz_addresses(const char* bytes, size_t size) {
  char* string = strndup(bytes, size);
  size_t buffer_size = 1 + size % INET6_ADDRSTRLEN;
  struct in6_addr expected;
  struct sockaddr_in v4;
  bool is_v4 = uv_ip4_addr(string, 80, &v4) == 0;
  REQUIRE(is_v4 == (inet_pton(AF_INET, string, &expected) == 1));
  if (is_v4) {
    REQUIRE(memcmp(&v4.sin_addr, &expected, sizeof v4.sin_addr) == 0);
    check_name(&v4, AF_INET, &expected, buffer_size);
  }

  struct sockaddr_in6 v6;
  bool is_v6 = uv_ip6_addr(string, 80, &v6) == 0;
  char* zone = string;
  bool is_valid = inet_pton(AF_INET6, strsep(&zone, "%"), &expected) == 1;
  long double scope_id = is_valid && zone != NULL ? parse_scope_id(zone) : 0;
  REQUIRE(is_v6 == (is_valid && scope_id <= UINT32_MAX));
  if (is_v6) {
    REQUIRE(IN6_ARE_ADDR_EQUAL(&v6.sin6_addr, &expected));
    REQUIRE(v6.sin6_scope_id == scope_id);
    check_name(&v6, AF_INET6, &expected, buffer_size);
  }
  free(string);
}

void fuzz_pool_size(const char* bytes, size_t size) {
  static regex_t number_pattern;
  static bool is_compiled;
  if (!is_compiled)
    REQUIRE(regcomp(&number_pattern, "^[ \t-\r]*[-+]?[0-9]+[ \t\r\n]*$",
                    REG_EXTENDED | REG_NOSUB) == 0);
  is_compiled = true;

  char* string = strndup(bytes, size);
  double value = regexec(&number_pattern, string, 0, NULL, 0) == 0 ? strtod(string, NULL) : -1;
  double expected = value < 0                    ? gy_pool_parse_size(NULL)
                    : value < 1                  ? 1
                    : value > GYRE_POOL_MAX_SIZE ? GYRE_POOL_MAX_SIZE
                                                 : value;
  REQUIRE(gy_pool_parse_size(string) == expected);
  free(string);
}
