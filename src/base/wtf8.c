// Decoding and encoding WTF-8. Any thread.
#include "base/wtf8.h"

enum {
  FIRST_HIGH_SURROGATE = 0xD800,
  FIRST_LOW_SURROGATE = 0xDC00,
  FIRST_SUPPLEMENTARY = 0x10000,
  LAST_CODE_POINT = 0x10FFFF,
};

// Returns the number of continuation bytes in the shortest encoding of `code_point`.
static unsigned count_trailing_bytes(int32_t code_point) {
  return code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < FIRST_SUPPLEMENTARY ? 2 : 3;
}

int32_t gy_wtf8_decode(const char** string) {
  unsigned char lead = (unsigned char)*(*string)++;
  if (lead < 0x80)
    return lead;
  if (lead < 0xC0 || lead >= 0xF8)
    return INVALID_CODE_POINT;

  unsigned trailing_count = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  int32_t code_point = lead & (0x3F >> trailing_count);
  for (unsigned i = 0; i < trailing_count; i++, (*string)++) {
    if ((**string & 0xC0) != 0x80)
      return INVALID_CODE_POINT;
    code_point = code_point << 6 | (**string & 0x3F);
  }
  bool is_valid =
      count_trailing_bytes(code_point) == trailing_count && code_point <= LAST_CODE_POINT;
  return is_valid ? code_point : INVALID_CODE_POINT;
}

static int32_t decode_utf16(const uint16_t** units, const uint16_t* end) {
  int32_t first = *(*units)++;
  if ((first & 0xFC00) != FIRST_HIGH_SURROGATE || *units == end ||
      (**units & 0xFC00) != FIRST_LOW_SURROGATE)
    return first;
  return FIRST_SUPPLEMENTARY + ((first & 0x3FF) << 10 | (*(*units)++ & 0x3FF));
}

size_t gy_wtf8_from_utf16(const uint16_t* units, size_t count, char* string, size_t capacity) {
  static const int lead_prefixes[] = {0x00, 0xC0, 0xE0, 0xF0};
  size_t length = 0;
  for (const uint16_t* end = count > 0 ? units + count : units; units != end;) {
    int32_t code_point = decode_utf16(&units, end);
    unsigned trailing_count = count_trailing_bytes(code_point);
    for (unsigned i = 0; i <= trailing_count && length + i < capacity; i++) {
      int32_t bits = code_point >> 6 * (trailing_count - i);
      string[length + i] =
          (char)(i == 0 ? lead_prefixes[trailing_count] | bits : 0x80 | (bits & 0x3F));
    }
    length += trailing_count + 1;
  }
  return length;
}

bool gy_wtf8_to_utf16(const char* string, uint16_t* units, size_t capacity, size_t* count) {
  size_t required_count = 0;
  size_t written_count = 0;
  int32_t code_point = 0;
  while ((code_point = gy_wtf8_decode(&string)) > 0) {
    required_count += code_point < FIRST_SUPPLEMENTARY ? 1 : 2;
    if (required_count >= capacity)
      continue;
    if (code_point >= FIRST_SUPPLEMENTARY) {
      units[written_count++] =
          (uint16_t)(FIRST_HIGH_SURROGATE | (code_point - FIRST_SUPPLEMENTARY) >> 10);
      code_point = FIRST_LOW_SURROGATE | (code_point & 0x3FF);
    }
    units[written_count++] = (uint16_t)code_point;
  }
  if (capacity > 0)
    units[written_count] = 0;
  *count = required_count;
  return code_point == 0;
}
