// Detects language runtimes whose fork handlers must run in each child. Any thread.
#include "unix/system/language_runtime.h"

#include <dlfcn.h>

#include "base/atomic.h"
#include "os/process.h"

static int is_python_loaded;  // Atomic.

// uvloop runs Python's `preexec_fn`, which may drop privileges, from a fork handler. dlsym waits
// for any dlopen in progress, so uv_spawn must not call it. This runs when Gyre is loaded, and
// again from uv_replace_allocator, which uvloop calls before it creates its first loop.
void gy_os_process_detect_runtime(void) {
  bool is_found = dlsym(RTLD_DEFAULT, "Py_IsInitialized") != NULL;
  if (!is_found)
    dlerror();  // Clears the error, so that the program's next dlerror does not return it.
  ATOMIC_STORE(&is_python_loaded, is_found);
}

[[gnu::constructor]] static void detect_runtime_at_load(void) {
  gy_os_process_detect_runtime();
}

bool gy_is_python_loaded(void) {
  return ATOMIC_LOAD(&is_python_loaded) != 0;
}
