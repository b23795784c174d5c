// Formatting of the text that reports print to a terminal. Any thread.
#ifndef GY_DIAGNOSTICS_TEXT_H
#define GY_DIAGNOSTICS_TEXT_H

#include "core/label.h"
#include "os/observe.h"

// The size of a label after gy_quote_text.
enum { QUOTED_LABEL_SIZE = 4 * LABEL_SIZE + 3 };

// Returns the length in bytes of the character at `string`, or 0 if that is invalid UTF-8, or can
// end a line, start an escape sequence or reorder text.
size_t gy_get_printable_length(const char* string);

// Stores a space and then `string` in double quotes. Quotes and unprintable bytes become \xNN.
// Truncates `string` to fit in `size` bytes, which is at least 8. Returns `buffer`.
const char* gy_quote_text(const char* string, char* buffer, size_t size);

// Like gy_quote_text, but returns "" if `label` is NULL.
const char* gy_quote_label(const char* label, char buffer[QUOTED_LABEL_SIZE]);

// Returns the last component of `path`.
const char* gy_get_file_name(const char* path);

// Prints a line with `event`, and this process's ID and executable, to stderr.
void gy_print_process_heading(const char* event);

#endif
