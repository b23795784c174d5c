/* Parses and formats an IPv6 address, then lists the loopback addresses. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

int main(void) {
  struct sockaddr_in6 address;
  char ip[INET6_ADDRSTRLEN];
  check_result(uv_ip6_addr("0:0:0:0:0:0:0:1", 8080, &address));
  check_result(uv_ip6_name(&address, ip, sizeof ip));
  printf("[%s]:%d\n", ip, ntohs(address.sin6_port));

  uv_interface_address_t* interfaces;
  int count;
  check_result(uv_interface_addresses(&interfaces, &count));
  for (int i = 0; i < count; i++) {
    check_result(uv_ip_name((struct sockaddr*)&interfaces[i].address, ip, sizeof ip));
    if (interfaces[i].is_internal)
      printf("%s: %s\n", interfaces[i].name, ip);
  }
  uv_free_interface_addresses(interfaces, count);
  return 0;
}
