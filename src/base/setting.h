// Parsing of the integers in environment variables and on command lines. Any thread.
#ifndef GY_BASE_SETTING_H
#define GY_BASE_SETTING_H

#include <stdlib.h>
#include <string.h>

// Parses a non-negative decimal integer with optional surrounding whitespace. Returns LLONG_MAX if
// it overflows, and -1 if `string` is NULL or is anything else.
static inline long long gy_parse_setting(const char* string) {
  if (string == NULL)
    return -1;
  char* end = NULL;
  long long number = strtoll(string, &end, 10);
  return end == string || end[strspn(end, " \t\r\n")] != '\0' || number < 0 ? -1 : number;
}

#endif
