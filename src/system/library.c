// The library's version, its allocator hook and its shutdown. Any thread.
#include "system/library.h"

#include "base/atomic.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "gyre.h"
#include "os/process.h"
#include "os/thread.h"

#define STRINGIFY(number) #number
#define VERSION_STRING(major, minor, patch) \
  STRINGIFY(major) "." STRINGIFY(minor) "." STRINGIFY(patch)

static void (*shutdown_hooks[GLOBAL_COUNT])(void);

unsigned int uv_version(void) {
  return UV_VERSION_HEX;
}

const char* uv_version_string(void) {
  return VERSION_STRING(UV_VERSION_MAJOR, UV_VERSION_MINOR, UV_VERSION_PATCH) "-" UV_VERSION_SUFFIX;
}

const char* gyre_version_string(void) {
  return VERSION_STRING(GYRE_VERSION_MAJOR, GYRE_VERSION_MINOR, GYRE_VERSION_PATCH);
}

int uv_replace_allocator(uv_malloc_func malloc_func, uv_realloc_func realloc_func,
                         uv_calloc_func calloc_func, uv_free_func free_func) {
  if (malloc_func == NULL || realloc_func == NULL || calloc_func == NULL || free_func == NULL)
    return UV_EINVAL;
  gy_set_allocator(&(gy_allocator_t){malloc_func, realloc_func, calloc_func, free_func});
  gy_os_process_detect_runtime();
  return 0;
}

void gy_register_shutdown_hook(gy_global_t global, void (*hook)(void)) {
  ATOMIC_STORE(&shutdown_hooks[global], hook);
}

// This also runs as a destructor, so that queued file writes complete at exit, and so that dlclose
// does not unmap code that worker threads are still executing.
GY_DESTRUCTOR void uv_library_shutdown(void) {
  for (int global = 0; global < GLOBAL_COUNT; global++) {
    void (*hook)(void) = ATOMIC_EXCHANGE(&shutdown_hooks[global], NULL);
    if (hook != NULL)
      WITHOUT_CANCELLATION(hook());
  }
}
