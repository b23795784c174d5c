// Tests IDNA encoding of host names. The expected labels come from Python's punycode codec.
#include "base/idna.h"

#include "support/harness.h"

static void non_ascii_labels_are_encoded_as_punycode(void** state) {
  const char* cases[][2] = {
      {"Grüße.test", "xn--Gre-6ka8l.test"},
      {"ñ", "xn--ida"},
      {"παράδειγμα.test", "xn--hxajbheg2az3al.test"},
      {"пример.test.", "xn--e1afmkfd.test."},
      {"例え.テスト", "xn--r8jz45g.xn--zckzah"},
      {"a-ö-b-ö", "xn--a--b--kuad"},
      {"🐙🌀.test", "xn--gg8hrr.test"},
      {"x\xF4\x8F\xBF\xBFé", "xn--x-bga747254a"},
      {"순환하는사건고리", "xn--z69a1h24mvpi6mjb9b260drxb"},
      {"Ääkköset-ja-öljy", "xn--kkset-ja-ljy-jza26byih"},
      {"Plain-Name.test.", "Plain-Name.test."},
      {"fe80::1%lo", "fe80::1%lo"},
      {"..", ".."},
      {"a。b．c｡ñ", "a.b.c.xn--ida"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    char ascii[HOST_NAME_CAPACITY];
    assert_true(gy_idna_to_ascii(cases[i][0], ascii));
    assert_string_equal(ascii, cases[i][1]);
  }
}

static void empty_name_and_invalid_utf8_are_rejected(void** state) {
  const char* names[] = {"", "a\xC3", "\xC0\xAE", "ok.\xED\xA0\x80", "\x80.test"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    assert_false(gy_idna_to_ascii(names[i], (char[HOST_NAME_CAPACITY]){0}));
}

static bool can_encode_repeated(const char* substring, size_t count) {
  char name[4096] = "";
  for (size_t i = 0; i < count; i++)
    memcpy(name + i * strlen(substring), substring, strlen(substring) + 1);
  return gy_idna_to_ascii(name, (char[HOST_NAME_CAPACITY]){0});
}

static void oversized_name_is_rejected_without_truncation(void** state) {
  assert_true(can_encode_repeated("a", 255));
  assert_false(can_encode_repeated("a", 256));
  assert_false(can_encode_repeated("a", 4000));
  assert_true(can_encode_repeated(".", 255));
  assert_false(can_encode_repeated(".", 256));
  assert_true(can_encode_repeated("ñ", 249));  // "xn--ida", plus one "a" for each further "ñ".
  assert_false(can_encode_repeated("ñ", 250));
  assert_false(can_encode_repeated("ñ.", 32));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(non_ascii_labels_are_encoded_as_punycode),
      TEST(empty_name_and_invalid_utf8_are_rejected),
      TEST(oversized_name_is_rejected_without_truncation),
  };
  return RUN_TESTS(tests, argc, argv);
}
