/* Looks up `puts` in the main program and its libraries, and calls it. */
#include <string.h>
#include <uv.h>

int main(void) {
  uv_lib_t library;
  void* address = NULL;
  if (uv_dlopen(NULL, &library) < 0 || uv_dlsym(&library, "puts", &address) < 0) {
    fprintf(stderr, "%s\n", uv_dlerror(&library));
    uv_dlclose(&library);
    return 1;
  }
  int (*print_line)(const char*);
  memcpy(&print_line, &address, sizeof print_line);
  print_line("called through uv_dlsym");
  uv_dlclose(&library);
  return 0;
}
