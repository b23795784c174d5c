// Assertions on the symbol names in diagnostic output. A static function of the test program is
// printed by name on Unix, and as a module offset on Windows.
#ifndef TEST_SUPPORT_SYMBOLS_H
#define TEST_SUPPORT_SYMBOLS_H

#include "support/harness.h"

#ifdef _WIN32
#define EXPECTED_SYMBOL(function) ".exe+0x"
#else
#define EXPECTED_SYMBOL(function) #function
#endif

#define assert_contains(string, substring)                                    \
  do {                                                                        \
    if (strstr(string, substring) == NULL)                                    \
      fail_msg("substring \"%s\" not found in:\n%.2000s", substring, string); \
  } while (0)

#endif
