// Wraps basename(3). Any thread.
//
// This file must not include <string.h>. In musl 1.2.3 that header declares `basename()`, which in
// C23 is a function without parameters.
#include "unix/system/basename.h"

#include <libgen.h>

const char* gy_get_basename(char* path) {
  return basename(path);
}
