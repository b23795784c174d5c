/* Converts a string to UTF-16 and back. */
#include <stdlib.h>
#include <uv.h>

int main(void) {
  const char* input = "caf\xc3\xa9";
  uint16_t utf16[16];
  ssize_t unit_count = uv_wtf8_length_as_utf16(input); /* Includes the NUL. */
  if (unit_count < 0 || unit_count > 16)
    return 1;
  uv_wtf8_to_utf16(input, utf16, (size_t)unit_count);

  char* output = NULL; /* NULL makes the library allocate the result. */
  size_t length = 0;
  if (uv_utf16_to_wtf8(utf16, -1, &output, &length) < 0)
    return 1;
  printf("%s: %zd code units, %zu bytes\n", output, unit_count - 1, length);
  free(output);
  return 0;
}
