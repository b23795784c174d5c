/* Sets a variable, then reads it into a buffer of the size that UV_ENOBUFS reports. */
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
  check_result(uv_os_setenv("GREETING", "hello, world"));

  char short_buffer[4];
  char* value = short_buffer;
  size_t size = sizeof short_buffer;
  int result = uv_os_getenv("GREETING", value, &size);
  if (result == UV_ENOBUFS) {
    value = malloc(size);
    result = value != NULL ? uv_os_getenv("GREETING", value, &size) : UV_ENOMEM;
  }
  check_result(result);
  printf("%s (%zu bytes)\n", value, size);
  if (value != short_buffer)
    free(value);
  return 0;
}
