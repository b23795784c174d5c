// Fuzz targets for the UTF and IDNA conversions. The references are libc's UTF-8 decoder and a
// Punycode decoder.
#include <wchar.h>

#include "base/idna.h"
#include "fuzz/targets.h"
#include "uv.h"

// Decodes `string` as UTF-8 with mbstowcs. Returns NULL if it is malformed, or contains a code
// point above U+10FFFF, which glibc accepts.
static wchar_t* decode_with_libc(const char* string) {
  size_t capacity = strlen(string) + 1;
  wchar_t* wide = calloc(capacity, sizeof *wide);
  bool is_valid = mbstowcs(wide, string, capacity) != (size_t)-1;
  for (const wchar_t* next = wide; is_valid && *next != 0; next++)
    is_valid = *next <= 0x10FFFF;
  if (is_valid)
    return wide;
  free(wide);
  return NULL;
}

static bool has_surrogate(const char* string) {
  for (; (string = strchr(string, '\xED')) != NULL; string++) {
    if ((unsigned char)string[1] >= 0xA0)
      return true;
  }
  return false;
}

static void check_code_units(const wchar_t* wide, const uint16_t* units) {
  for (; *wide != 0; wide++) {
    if (*wide >= 0x10000)
      REQUIRE(*units++ == 0xD800 + (*wide - 0x10000) / 0x400);
    REQUIRE(*units++ == (*wide >= 0x10000 ? 0xDC00 + *wide % 0x400 : *wide));
  }
  REQUIRE(*units == 0);
}

void fuzz_utf8(const char* bytes, size_t size) {
  char* string = strndup(bytes, size);
  wchar_t* wide = decode_with_libc(string);
  ssize_t count = uv_wtf8_length_as_utf16(string);
  REQUIRE(has_surrogate(string) || (count > 0) == (wide != NULL));

  size_t capacity = count > 0 ? (size_t)count : size + 1;
  uint16_t* units = malloc(capacity * sizeof *units);
  uv_wtf8_to_utf16(string, units, capacity);
  if (wide != NULL)
    check_code_units(wide, units);

  // With a smaller buffer, the output is a prefix of the full output.
  size_t reduced_capacity = size % capacity + 1;
  uint16_t* prefix = malloc(reduced_capacity * sizeof *prefix);
  uv_wtf8_to_utf16(string, prefix, reduced_capacity);
  for (size_t i = 0; prefix[i] != 0; i++)
    REQUIRE(prefix[i] == units[i]);
  free(prefix);
  free(units);
  free(wide);
  free(string);
}

void fuzz_utf16(const char* bytes, size_t size) {
  size_t count = size / 2;
  uint16_t* units = calloc(count + 1, sizeof *units);
  memcpy(units, bytes, count * sizeof *units);
  char* string = NULL;
  size_t length = 0;
  REQUIRE(uv_utf16_to_wtf8(units, (ssize_t)count, &string, &length) == 0);
  REQUIRE(length == uv_utf16_length_as_wtf8(units, (ssize_t)count));
  REQUIRE(string[length] == '\0');

  size_t capacity = size % (length + 1);
  size_t required_length = capacity;
  char* prefix = malloc(capacity + 1);
  REQUIRE(uv_utf16_to_wtf8(units, (ssize_t)count, &prefix, &required_length) ==
          (capacity < length ? UV_ENOBUFS : 0));
  REQUIRE(required_length == length);
  REQUIRE(memcmp(prefix, string, capacity) == 0);
  REQUIRE(prefix[capacity] == '\0');

  // Any sequence of code units survives the round trip, up to the first 0.
  ssize_t round_trip_count = uv_wtf8_length_as_utf16(string);
  REQUIRE(round_trip_count > 0);
  REQUIRE((size_t)round_trip_count <= count + 1);
  uint16_t* round_trip = calloc((size_t)round_trip_count, sizeof *round_trip);
  uv_wtf8_to_utf16(string, round_trip, (size_t)round_trip_count);
  REQUIRE(memcmp(round_trip, units, (size_t)round_trip_count * sizeof *round_trip) == 0);
  free(round_trip);
  free(prefix);
  free(string);
  free(units);
}

// Decodes `size` bytes of Punycode at `code` (RFC 3492, section 6.2), the inverse of the library's
// encoder. Returns the number of code points written to `output`.
static size_t decode_punycode(const char* code, size_t size, wchar_t* output) {
  const char* end = code + size;
  const char* hyphen = memrchr(code, '-', size);
  size_t count = 0;
  for (; hyphen != NULL && code < hyphen; code++)
    output[count++] = (unsigned char)*code;
  code += hyphen != NULL;

  uint64_t code_point = 128;
  uint64_t index = 0;
  for (uint64_t bias = 72, damping = 700; code < end; damping = 2, index++) {
    uint64_t delta = 0;
    for (uint64_t weight = 1, k = 36;; k += 36) {
      REQUIRE(code < end);
      uint64_t digit = (uint64_t)(*code >= 'a' ? *code - 'a' : *code - '0' + 26);
      uint64_t threshold = k <= bias ? 1 : k >= bias + 26 ? 26 : k - bias;
      code++;
      REQUIRE(digit < 36);
      delta += digit * weight;
      if (digit < threshold)
        break;
      weight *= 36 - threshold;
    }
    count++;
    code_point += (index + delta) / count;
    index = (index + delta) % count;
    wmemmove(output + index + 1, output + index, count - 1 - index);
    output[index] = (wchar_t)code_point;

    delta /= damping;
    for (delta += delta / count, bias = 0; delta > 455; delta /= 35)
      bias += 36;
    bias += 36 * delta / (delta + 38);
  }
  return count;
}

static void check_labels(const wchar_t* name, const char* ascii) {
  for (;; name++, ascii++) {
    size_t count = wcscspn(name, L".\u3002\uFF0E\uFF61");
    size_t size = strcspn(ascii, ".");
    bool is_ascii = true;
    wchar_t decoded[HOST_NAME_CAPACITY];
    for (size_t i = 0; i < count; i++)
      is_ascii &= name[i] < 128;
    for (size_t i = 0; i < size; i++) {
      decoded[i] = (unsigned char)ascii[i];
      REQUIRE(decoded[i] < 128);
    }
    REQUIRE(is_ascii || strncmp(ascii, "xn--", 4) == 0);
    REQUIRE(count == (is_ascii ? size : decode_punycode(ascii + 4, size - 4, decoded)));
    REQUIRE(wmemcmp(decoded, name, count) == 0);
    name += count;
    ascii += size;
    REQUIRE((*name == 0) == (*ascii == '\0'));
    if (*name == 0)
      return;
  }
}

void fuzz_idna(const char* bytes, size_t size) {
  char* name = strndup(bytes, size);
  wchar_t* wide = decode_with_libc(name);
  char ascii[HOST_NAME_CAPACITY];
  if (gy_idna_to_ascii(name, ascii)) {
    REQUIRE(wide != NULL);
    check_labels(wide, ascii);
  } else {
    // Every code point encodes to fewer than 16 bytes, so a shorter name is rejected only if it is
    // empty or malformed.
    REQUIRE(wide == NULL || wide[0] == 0 || wcslen(wide) >= HOST_NAME_CAPACITY / 16);
  }
  free(wide);
  free(name);
}
