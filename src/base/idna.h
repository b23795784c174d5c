// Conversion of internationalized host names to the ASCII form that DNS uses. Any thread.
#ifndef GY_BASE_IDNA_H
#define GY_BASE_IDNA_H

#include <stdbool.h>

// The maximum size of a host name in bytes, including the terminating NUL.
enum { HOST_NAME_CAPACITY = 256 };

// Copies `name` to `ascii`, replacing each non-ASCII label with "xn--" and its Punycode. It does no
// case folding or normalization. Returns false if `name` is empty, is not UTF-8, or does not fit.
bool gy_idna_to_ascii(const char* name, char ascii[HOST_NAME_CAPACITY]);

#endif
