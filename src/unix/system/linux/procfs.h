// Reads and tokenizes the text files of /proc and /sys. Any thread.
//
// Sandboxes and emulators also generate these files, so the parsers assume nothing about their
// format.
#ifndef GY_UNIX_SYSTEM_LINUX_PROCFS_H
#define GY_UNIX_SYSTEM_LINUX_PROCFS_H

#include <string.h>

#include "base/base.h"

// A non-owning view of a string, which need not be NUL-terminated.
typedef struct {
  const char* start;
  size_t length;
} gy_string_view_t;

// The content of a file. `text` may point to `inline_storage`, so the struct must not be copied.
typedef struct {
  gy_string_view_t text;
  char* allocated;  // The heap buffer of a file that does not fit in `inline_storage`, or NULL.
  char inline_storage[2048];
} gy_kernel_file_t;

// Reads all of `path` into `file->text`, which is empty after an error. Call gy_kernel_file_release
// afterwards in both cases.
int gy_kernel_file_read(gy_kernel_file_t* file, const char* path);
void gy_kernel_file_release(gy_kernel_file_t* file);

// Parses the first word of the file `path` with gy_view_take_number.
bool gy_kernel_file_read_number(const char* path, uint64_t* number);

static inline gy_string_view_t span_from_string(const char* string) {
  return (gy_string_view_t){string, strlen(string)};
}

static inline bool span_equals(gy_string_view_t span, const char* string) {
  return span.length == strlen(string) && memcmp(span.start, string, span.length) == 0;
}

// If `*remaining` starts with `prefix`, consumes the prefix and returns true.
bool gy_view_skip(gy_string_view_t* remaining, const char* prefix);

// Consumes `*remaining` through the first `separator`, or to its end if there is none. Returns the
// bytes before the separator, without leading and trailing whitespace.
gy_string_view_t gy_view_take_until(gy_string_view_t* remaining, char separator);

// Consumes and returns the next whitespace-delimited word, which is empty at the end of the input.
gy_string_view_t gy_view_take_word(gy_string_view_t* remaining);

// Consumes a word. If it consists of decimal digits, stores its value in `*number`, saturated at
// UINT64_MAX, and returns true.
bool gy_view_take_number(gy_string_view_t* remaining, uint64_t* number);

// Like gy_view_take_number, but accepts a fractional part. The decimal separator is '.' in every
// locale.
bool gy_view_take_decimal(gy_string_view_t* remaining, double* number);

static inline uint64_t multiply_saturating(uint64_t a, uint64_t b) {
  return b != 0 && a > UINT64_MAX / b ? UINT64_MAX : a * b;
}

#endif
