// Implements os/dl.h with dlopen. Any thread.
#include "os/dl.h"

#include <dlfcn.h>

int gy_os_library_open(uv_lib_t* library, const char* path) {
  library->handle = dlopen(path, RTLD_LAZY);
  return library->handle != NULL ? 0 : gy_library_set_error(library, dlerror());
}

int gy_os_library_find_symbol(uv_lib_t* library, const char* name, void** address) {
  // A symbol's address can be NULL, so only dlerror indicates failure. Clear any earlier error
  // first.
  dlerror();
  *address = dlsym(library->handle, name);
  const char* message = *address != NULL ? NULL : dlerror();
  return message == NULL ? 0 : gy_library_set_error(library, message);
}

void gy_os_library_close(uv_lib_t* library) {
  dlclose(library->handle);
}
