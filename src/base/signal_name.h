// Parsing of signal names in environment variables and on command lines. gyre-run includes this
// file too, so it depends on no object of the library. Any thread.
#ifndef GY_BASE_SIGNAL_NAME_H
#define GY_BASE_SIGNAL_NAME_H

#include "base/base.h"
#include "base/setting.h"
#include "uv.h"

#define SIGNAL_NAME_ENTRY(name, is_usable) {#name, SIG##name, is_usable},

// Returns `string` after its prefix `uppercase_prefix`, or NULL if it has none. Ignores ASCII case
// in every locale.
static inline const char* gy_skip_prefix(const char* string, const char* uppercase_prefix) {
  for (; *uppercase_prefix != '\0'; string++, uppercase_prefix++) {
    if ((*string >= 'a' && *string <= 'z' ? *string - 'a' + 'A' : *string) != *uppercase_prefix)
      return NULL;
  }
  return string;
}

// Parses a signal that can request a report: a name in any case, with or without "SIG", or a
// number, with optional surrounding whitespace. Returns the signal's number, or:
// - UV_EINVAL if `string` is NULL, or is no signal of this system;
// - UV_ENOTSUP for a signal that cannot be caught, or that reports a fault.
static inline int gy_parse_signal(const char* string) {
  static const struct {
    const char* name;
    int number;
    bool is_usable;
  } signals[] = {GY_SIGNAL_NAME_MAP(SIGNAL_NAME_ENTRY)};
  if (string == NULL)
    return UV_EINVAL;
  long long number = gy_parse_setting(string);
  string += strspn(string, " \t\r\n");
  const char* name = gy_skip_prefix(string, "SIG");
  for (size_t i = 0; i < COUNT_OF(signals); i++) {
    const char* suffix = gy_skip_prefix(name != NULL ? name : string, signals[i].name);
    if (number == signals[i].number || (suffix != NULL && suffix[strspn(suffix, " \t\r\n")] == 0))
      return signals[i].is_usable ? signals[i].number : UV_ENOTSUP;
  }
  return number > 0 && number < GY_SIGNAL_LIMIT ? (int)number : UV_EINVAL;
}

#endif
