// Reads and tokenizes the text files of /proc and /sys. Any thread.
#include "unix/system/linux/procfs.h"

#include <unistd.h>

#include "base/memory.h"
#include "os/thread.h"
#include "unix/system/descriptor.h"
#include "uv.h"

static bool grow_buffer(gy_kernel_file_t* file, size_t capacity) {
  char* new_buffer = gy_realloc(file->allocated, capacity);
  if (new_buffer == NULL)
    return false;
  if (file->allocated == NULL)
    memcpy(new_buffer, file->inline_storage, sizeof file->inline_storage);
  file->allocated = new_buffer;
  return true;
}

// stat does not report the size of these files, and a short read does not indicate end of file.
static int read_to_end(gy_kernel_file_t* file, int fd) {
  size_t capacity = sizeof file->inline_storage;
  for (size_t length = 0;;) {
    if (length == capacity && !grow_buffer(file, capacity *= 2))
      return UV_ENOMEM;
    char* bytes = file->allocated != NULL ? file->allocated : file->inline_storage;
    ssize_t read_size = 0;
    RETRY_ON_EINTR(read_size, read(fd, bytes + length, capacity - length));
    if (read_size == -1)
      return gy_get_last_error();
    if (read_size == 0) {
      file->text = (gy_string_view_t){bytes, length};
      return 0;
    }
    length += (size_t)read_size;
  }
}

int gy_kernel_file_read(gy_kernel_file_t* file, const char* path) {
  file->text = span_from_string("");
  file->allocated = NULL;
  int fd = 0;
  WITHOUT_CANCELLATION(RETRY_ON_EINTR(fd, open(path, O_RDONLY | O_CLOEXEC)));
  if (fd == -1)
    return gy_get_last_error();
  int error = 0;
  WITHOUT_CANCELLATION(error = read_to_end(file, fd));
  gy_fd_close(fd);
  return error;
}

void gy_kernel_file_release(gy_kernel_file_t* file) {
  gy_free(file->allocated);
}

bool gy_kernel_file_read_number(const char* path, uint64_t* number) {
  gy_kernel_file_t file;
  gy_kernel_file_read(&file, path);
  bool is_number = gy_view_take_number(&file.text, number);
  gy_kernel_file_release(&file);
  return is_number;
}

// Unlike isspace, this does not depend on the locale.
static bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

static gy_string_view_t take_prefix(gy_string_view_t* remaining, size_t length) {
  gy_string_view_t prefix = {remaining->start, length};
  *remaining = (gy_string_view_t){remaining->start + length, remaining->length - length};
  return prefix;
}

static void skip_whitespace(gy_string_view_t* remaining) {
  while (remaining->length > 0 && is_space(remaining->start[0]))
    take_prefix(remaining, 1);
}

bool gy_view_skip(gy_string_view_t* remaining, const char* prefix) {
  size_t length = strlen(prefix);
  if (remaining->length < length || memcmp(remaining->start, prefix, length) != 0)
    return false;
  take_prefix(remaining, length);
  return true;
}

gy_string_view_t gy_view_take_until(gy_string_view_t* remaining, char separator) {
  const char* match = memchr(remaining->start, separator, remaining->length);
  gy_string_view_t field = take_prefix(
      remaining, match != NULL ? (size_t)(match - remaining->start) : remaining->length);
  if (match != NULL)
    take_prefix(remaining, 1);
  skip_whitespace(&field);
  while (field.length > 0 && is_space(field.start[field.length - 1]))
    field.length--;
  return field;
}

gy_string_view_t gy_view_take_word(gy_string_view_t* remaining) {
  skip_whitespace(remaining);
  size_t length = 0;
  while (length < remaining->length && !is_space(remaining->start[length]))
    length++;
  return take_prefix(remaining, length);
}

// strtoull would require a terminating NUL, and would parse "-1" as UINT64_MAX.
bool gy_view_take_number(gy_string_view_t* remaining, uint64_t* number) {
  gy_string_view_t word = gy_view_take_word(remaining);
  uint64_t value = 0;
  for (size_t i = 0; i < word.length; i++) {
    if (word.start[i] < '0' || word.start[i] > '9')
      return false;
    value = add_saturating(multiply_saturating(value, 10), (uint64_t)(word.start[i] - '0'));
  }
  if (word.length > 0)
    *number = value;
  return word.length > 0;
}

bool gy_view_take_decimal(gy_string_view_t* remaining, double* number) {
  enum { MAX_FRACTION_DIGITS = 9 };
  gy_string_view_t fraction = gy_view_take_word(remaining);
  gy_string_view_t integer = gy_view_take_until(&fraction, '.');
  uint64_t integer_value = 0;
  uint64_t fraction_value = 0;
  double scale = 1;
  fraction.length = (size_t)min_u64(fraction.length, MAX_FRACTION_DIGITS);
  for (size_t i = 0; i < fraction.length; i++)
    scale *= 10;
  if (!gy_view_take_number(&integer, &integer_value) ||
      (fraction.length > 0 && !gy_view_take_number(&fraction, &fraction_value)))
    return false;
  // Dividing last rounds only once, so "1.14" equals the constant 1.14.
  *number = ((double)integer_value * scale + (double)fraction_value) / scale;
  return true;
}
