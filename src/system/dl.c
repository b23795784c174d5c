// uv_dlopen and related functions, and the error message that each uv_lib_t stores. Any thread, one
// at a time for each uv_lib_t.
#include "os/dl.h"

#include "base/memory.h"

// Used if the loader's message cannot be copied, so that uv_dlerror never returns "no error" after
// a failure.
static char fallback_message[] = "out of memory while copying the loader's error message";

static void clear_error_message(uv_lib_t* library) {
  if (library->errmsg != fallback_message)
    gy_free(library->errmsg);
  library->errmsg = NULL;
}

int gy_library_set_error(uv_lib_t* library, const char* message) {
  char* copy = message != NULL ? gy_strdup(message) : NULL;
  library->errmsg = copy != NULL ? copy : fallback_message;
  return -1;
}

int uv_dlopen(const char* path, uv_lib_t* library) {
  *library = (uv_lib_t){0};
  return gy_os_library_open(library, path);
}

void uv_dlclose(uv_lib_t* library) {
  clear_error_message(library);
  if (library->handle != NULL)
    gy_os_library_close(library);
  library->handle = NULL;
}

int uv_dlsym(uv_lib_t* library, const char* name, void** address) {
  clear_error_message(library);
  if (name == NULL || address == NULL)
    return gy_library_set_error(library, uv_strerror(UV_EINVAL));
  *address = NULL;
  // dlsym would interpret a NULL handle as RTLD_DEFAULT, and search the whole process.
  if (library->handle == NULL)
    return gy_library_set_error(library, "the library is not open");
  return gy_os_library_find_symbol(library, name, address);
}

const char* uv_dlerror(const uv_lib_t* library) {
  return library->errmsg != NULL ? library->errmsg : "no error";
}
