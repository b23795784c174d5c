// Implements diagnostics/text.h. Any thread.
#include "diagnostics/text.h"

#include <string.h>

#include "base/wtf8.h"

size_t gy_get_printable_length(const char* string) {
  const char* next = string;
  int32_t code_point = gy_wtf8_decode(&next);
  bool is_control = code_point < ' ' || (code_point >= 0x7F && code_point <= 0x9F);
  // The line and paragraph separators, and the bidirectional overrides and isolates.
  bool changes_layout = (code_point >= 0x2028 && code_point <= 0x202E) ||
                        (code_point >= 0x2066 && code_point <= 0x2069);
  return is_control || changes_layout || is_surrogate(code_point) ? 0 : (size_t)(next - string);
}

const char* gy_quote_text(const char* string, char* buffer, size_t size) {
  char* end = buffer;
  *end++ = ' ';
  *end++ = '"';
  while (*string != '\0' && (size_t)(end - buffer) + sizeof "\\xNN\"" <= size) {
    size_t length = *string == '"' ? 0 : gy_get_printable_length(string);
    if (length == 0)
      end += snprintf(end, sizeof "\\xNN", "\\x%02x", (unsigned char)*string++);
    for (; length > 0; length--)
      *end++ = *string++;
  }
  memcpy(end, "\"", sizeof "\"");
  return buffer;
}

const char* gy_quote_label(const char* label, char buffer[QUOTED_LABEL_SIZE]) {
  return label != NULL ? gy_quote_text(label, buffer, QUOTED_LABEL_SIZE) : "";
}

const char* gy_get_file_name(const char* path) {
  for (const char* slash; (slash = strpbrk(path, "/\\")) != NULL;)
    path = slash + 1;
  return path;
}

void gy_print_process_heading(const char* event) {
  char path[MODULE_PATH_SIZE];
  char name[QUOTED_LABEL_SIZE] = "";
  if (uv_exepath(path, &(size_t){sizeof path}) == 0)
    gy_quote_text(gy_get_file_name(path), name, sizeof name);
  (void)fprintf(stderr, "gyre: %s of process %ld%s\n", event, (long)uv_os_getpid(), name);
}
