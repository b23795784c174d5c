// A link test for every platform: it links only if the shared library exports each libuv function.
#include "uv.h"

typedef void (*function_t)(void);

#define FUNCTION(name, ...) (function_t) name,
static const volatile function_t functions[] = {
#include "linux_x86_64/functions.inc"
};

int main(void) {
  int function_count = 0;
  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
    function_count += functions[i] != NULL;
  return function_count == 319 ? 0 : 1;
}
