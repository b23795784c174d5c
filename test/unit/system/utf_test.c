// Tests conversion between UTF-16 and WTF-8.
#include "base/memory.h"
#include "support/harness.h"

// One code point of each encoded length, then an unpaired low and an unpaired high surrogate.
static const uint16_t utf16_sample[] = {'a', 0xE9, 0x20AC, 0xD83D, 0xDC19, 0xDC00, 0xD800, 0};
static const char wtf8_sample[] = "a\xC3\xA9\xE2\x82\xAC\xF0\x9F\x90\x99\xED\xB0\x80\xED\xA0\x80";

static void length_queries_return_converted_length(void** state) {
  size_t length = 0;
  assert_int_equal(uv_utf16_length_as_wtf8(utf16_sample, -1), sizeof wtf8_sample - 1);
  assert_int_equal(uv_utf16_length_as_wtf8(utf16_sample, COUNT_OF(utf16_sample)),
                   sizeof wtf8_sample);
  assert_int_equal(uv_utf16_length_as_wtf8(utf16_sample, 4), 9);  // Ends inside the surrogate pair.
  assert_ok(uv_utf16_to_wtf8(utf16_sample, -1, NULL, &length));
  assert_int_equal(length, sizeof wtf8_sample - 1);
  assert_int_equal(uv_wtf8_length_as_utf16(wtf8_sample), COUNT_OF(utf16_sample));
  assert_int_equal(uv_wtf8_length_as_utf16(""), 1);
}

static void utf16_to_wtf8_allocates_result(void** state) {
  char* result = NULL;
  assert_ok(uv_utf16_to_wtf8(utf16_sample, -1, &result, NULL));
  assert_string_equal(result, wtf8_sample);
  gy_free(result);
  result = NULL;
  assert_ok(uv_utf16_to_wtf8(NULL, 0, &result, NULL));
  assert_string_equal(result, "");
  assert_status(uv_utf16_to_wtf8(utf16_sample, -1, &result, NULL), UV_EINVAL);
  gy_free(result);
  result = NULL;
  assert_status(uv_utf16_to_wtf8(NULL, -1, &result, NULL), UV_EINVAL);
  fail_allocations_after(0);
  assert_status(uv_utf16_to_wtf8(utf16_sample, -1, &result, NULL), UV_ENOMEM);
}

static void utf16_to_wtf8_returns_full_length_for_any_capacity(void** state) {
  for (size_t capacity = 0; capacity <= sizeof wtf8_sample; capacity++) {
    char buffer[sizeof wtf8_sample + 2];
    memset(buffer, '#', sizeof buffer);
    size_t length = capacity;
    size_t copied_length = (size_t)min_u64(capacity, sizeof wtf8_sample - 1);
    assert_status(uv_utf16_to_wtf8(utf16_sample, -1, &(char*){buffer}, &length),
                  copied_length < sizeof wtf8_sample - 1 ? UV_ENOBUFS : 0);
    assert_int_equal(length, sizeof wtf8_sample - 1);
    assert_memory_equal(buffer, wtf8_sample, copied_length);
    assert_memory_equal(buffer + copied_length, "\0#", 2);
  }
}

static void wtf8_to_utf16_respects_capacity(void** state) {
  for (size_t capacity = 1; capacity <= COUNT_OF(utf16_sample); capacity++) {
    uint16_t buffer[COUNT_OF(utf16_sample) + 1];
    memset(buffer, 0xFF, sizeof buffer);
    uv_wtf8_to_utf16(wtf8_sample, buffer, capacity);
    // A surrogate pair is written completely or not at all.
    size_t copied_length = capacity == 5 ? 3 : capacity - 1;
    assert_memory_equal(buffer, utf16_sample, copied_length * sizeof *utf16_sample);
    assert_int_equal(buffer[copied_length], 0);
    assert_int_equal(buffer[capacity], 0xFFFF);
  }
}

static void malformed_wtf8_is_rejected(void** state) {
  const char* strings[] = {"x\x80",
                           "x\xC0\x80",
                           "x\xC1\xBF",
                           "x\xE0\x9F\xBF",
                           "x\xF0\x8F\xBF\xBF",
                           "x\xF4\x90\x80\x80",
                           "x\xF8\x88\x80\x80\x80",
                           "x\xE2\x82",
                           "x\xE2(\xAC"};
  for (size_t i = 0; i < COUNT_OF(strings); i++) {
    uint16_t buffer[8] = {1, 1};
    assert_int_equal(uv_wtf8_length_as_utf16(strings[i]), -1);
    uv_wtf8_to_utf16(strings[i], buffer, COUNT_OF(buffer));
    assert_memory_equal(buffer, ((uint16_t[]){'x', 0}), 2 * sizeof *buffer);
  }
}

static void every_code_point_round_trips(void** state) {
  for (uint32_t code_point = 1; code_point <= 0x10FFFF; code_point++) {
    uint16_t original[3] = {(uint16_t)code_point};
    if (code_point > 0xFFFF) {
      original[0] = (uint16_t)(0xD800 + (code_point - 0x10000) / 1024);
      original[1] = (uint16_t)(0xDC00 + code_point % 1024);
    }
    char bytes[5];
    size_t length = 4;
    uint16_t decoded[3] = {0};
    uv_utf16_to_wtf8(original, -1, &(char*){bytes}, &length);
    uv_wtf8_to_utf16(bytes, decoded, COUNT_OF(decoded));
    if (length != 1U + (code_point > 0x7F) + (code_point > 0x7FF) + (code_point > 0xFFFF) ||
        memcmp(original, decoded, sizeof decoded) != 0)
      fail_msg("U+%04X has the wrong WTF-8 length or does not round-trip", (unsigned)code_point);
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(length_queries_return_converted_length),
      TEST(utf16_to_wtf8_allocates_result),
      TEST(utf16_to_wtf8_returns_full_length_for_any_capacity),
      TEST(wtf8_to_utf16_respects_capacity),
      TEST(malformed_wtf8_is_rejected),
      TEST(every_code_point_round_trips),
  };
  return RUN_TESTS(tests, argc, argv);
}
