/* Resolves a numeric host and port on the thread pool, and prints each address. */
#define _POSIX_C_SOURCE 200809L /* A strict C mode hides struct addrinfo. */
#include <stdio.h>
#include <uv.h>

static int exit_status = 1;

static void on_resolved(uv_getaddrinfo_t*, int status, struct addrinfo* addresses) {
  if (status < 0) {
    fprintf(stderr, "lookup failed: %s\n", uv_strerror(status));
    return;
  }
  for (const struct addrinfo* entry = addresses; entry != NULL; entry = entry->ai_next) {
    char ip[INET6_ADDRSTRLEN];
    if (uv_ip_name(entry->ai_addr, ip, sizeof ip) == 0)
      puts(ip);
  }
  uv_freeaddrinfo(addresses);
  exit_status = 0;
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  uv_getaddrinfo_t request;
  struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  int error = uv_getaddrinfo(loop, &request, on_resolved, "127.0.0.1", "8080", &hints);
  if (error < 0)
    fprintf(stderr, "uv_getaddrinfo: %s\n", uv_strerror(error));
  uv_run(loop, UV_RUN_DEFAULT);
  uv_loop_close(loop);
  return exit_status;
}
