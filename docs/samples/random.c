/* Generates a 128-bit token synchronously, and prints it in hexadecimal. */
#include <uv.h>

int main(void) {
  unsigned char token[16];
  int error = uv_random(NULL, NULL, token, sizeof token, 0, NULL);
  if (error < 0) {
    fprintf(stderr, "uv_random: %s\n", uv_strerror(error));
    return 1;
  }
  for (size_t i = 0; i < sizeof token; i++)
    printf("%02x", token[i]);
  putchar('\n');
  return 0;
}
