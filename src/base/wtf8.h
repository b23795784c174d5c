// WTF-8, which is UTF-8 that also admits surrogates, and its conversion to and from UTF-16.
// Any thread.
#ifndef GY_BASE_WTF8_H
#define GY_BASE_WTF8_H

#include "base/base.h"

enum { INVALID_CODE_POINT = -1 };

static inline bool is_surrogate(int32_t code_point) {
  return code_point >= 0xD800 && code_point <= 0xDFFF;
}

// Decodes one code point and advances `*string`, never reading past its NUL. Returns
// INVALID_CODE_POINT for an overlong, truncated or out-of-range sequence.
int32_t gy_wtf8_decode(const char** string);

// Converts `count` UTF-16 units, and writes at most `capacity` bytes of the result, without a NUL.
// Returns the length of the whole result.
size_t gy_wtf8_from_utf16(const uint16_t* units, size_t count, char* string, size_t capacity);

// Converts the NUL-terminated `string`, and sets `*count` to the number of units in the whole
// result. Writes as many whole code points as fit in `capacity` units, and then a 0. Stops at a
// malformed sequence, and returns false then.
bool gy_wtf8_to_utf16(const char* string, uint16_t* units, size_t capacity, size_t* count);

#endif
