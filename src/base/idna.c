// Converts host names to ASCII: labels as in RFC 3490, and Punycode as in RFC 3492. Terms and
// section numbers are those of RFC 3492. Any thread.
#include "base/idna.h"

#include "base/wtf8.h"

enum { BASE = 36, T_MIN = 1, T_MAX = 26, SKEW = 38, DAMP = 700, INITIAL_BIAS = 72 };
enum { FIRST_NON_BASIC = 0x80 };

// Each code point takes a byte or more of the result, so a longer label could not fit. That also
// keeps every delta below 2^29.
typedef struct {
  uint32_t code_points[HOST_NAME_CAPACITY];
  uint32_t count;
} label_t;

// `length` keeps increasing after `string` is full, so that overflow can be detected at the end.
typedef struct {
  char* string;
  size_t length;
} output_t;

static void append_character(output_t* output, uint32_t character) {
  if (output->length < HOST_NAME_CAPACITY)
    output->string[output->length] = (char)character;
  output->length++;
}

static void append_digit(output_t* output, uint32_t digit) {
  append_character(output, digit < 26 ? 'a' + digit : '0' + digit - 26);
}

// Section 3.3: least significant digit first, and a digit below its threshold is the last.
static void append_integer(output_t* output, uint32_t number, uint32_t bias) {
  for (uint32_t k = BASE;; k += BASE) {
    uint32_t threshold = k <= bias ? T_MIN : (uint32_t)min_u64(k - bias, T_MAX);
    if (number < threshold)
      break;
    append_digit(output, threshold + (number - threshold) % (BASE - threshold));
    number = (number - threshold) / (BASE - threshold);
  }
  append_digit(output, number);
}

// Section 6.1: returns the bias for the next delta.
static uint32_t adapt_bias(uint32_t delta, uint32_t handled_count, bool is_first) {
  delta /= is_first ? DAMP : 2;
  delta += delta / handled_count;
  uint32_t bias = 0;
  for (; delta > (BASE - T_MIN) * T_MAX / 2; bias += BASE)
    delta /= BASE - T_MIN;
  return bias + (BASE - T_MIN + 1) * delta / (delta + SKEW);
}

static uint32_t find_min_code_point(const label_t* label, uint32_t lower_bound) {
  uint32_t minimum = UINT32_MAX;
  for (uint32_t i = 0; i < label->count; i++) {
    if (label->code_points[i] >= lower_bound && label->code_points[i] < minimum)
      minimum = label->code_points[i];
  }
  return minimum;
}

// Section 6.3: appends a delta for each non-ASCII code point, in ascending order.
static void append_deltas(output_t* output, const label_t* label, uint32_t basic_count) {
  uint32_t bias = INITIAL_BIAS;
  uint32_t delta = 0;
  uint32_t lower_bound = FIRST_NON_BASIC;
  for (uint32_t handled_count = basic_count; handled_count < label->count; delta++) {
    uint32_t current = find_min_code_point(label, lower_bound);
    delta += (current - lower_bound) * (handled_count + 1);
    for (uint32_t i = 0; i < label->count; i++) {
      delta += label->code_points[i] < current;
      if (label->code_points[i] != current)
        continue;
      append_integer(output, delta, bias);
      bias = adapt_bias(delta, handled_count + 1, handled_count == basic_count);
      delta = 0;
      handled_count++;
    }
    lower_bound = current + 1;
  }
}

static void append_label(output_t* output, const label_t* label) {
  bool is_ascii = find_min_code_point(label, FIRST_NON_BASIC) == UINT32_MAX;
  for (const char* prefix = is_ascii ? "" : "xn--"; *prefix != '\0'; prefix++)
    append_character(output, (uint32_t)*prefix);
  uint32_t basic_count = 0;
  for (uint32_t i = 0; i < label->count; i++) {
    if (label->code_points[i] < FIRST_NON_BASIC) {
      append_character(output, label->code_points[i]);
      basic_count++;
    }
  }
  if (!is_ascii && basic_count > 0)
    append_character(output, '-');
  append_deltas(output, label, basic_count);
}

// The full stop, and its ideographic, full-width and half-width forms.
static bool is_dot(int32_t code_point) {
  return code_point == '.' || code_point == 0x3002 || code_point == 0xFF0E || code_point == 0xFF61;
}

bool gy_idna_to_ascii(const char* name, char ascii[HOST_NAME_CAPACITY]) {
  output_t output = {.string = ascii};
  label_t label = {.count = 0};
  while (output.length < HOST_NAME_CAPACITY && label.count < COUNT_OF(label.code_points)) {
    int32_t code_point = gy_wtf8_decode(&name);
    if (code_point == INVALID_CODE_POINT || is_surrogate(code_point))
      return false;
    if (code_point != '\0' && !is_dot(code_point)) {
      label.code_points[label.count++] = (uint32_t)code_point;
      continue;
    }
    append_label(&output, &label);
    label.count = 0;
    append_character(&output, code_point == '\0' ? '\0' : '.');
    if (code_point == '\0')
      return output.length > 1 && output.length <= HOST_NAME_CAPACITY;
  }
  return false;
}
