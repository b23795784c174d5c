// Platform interface: the dynamic loader. Any thread.
//
// A function that fails calls gy_library_set_error and returns its result.
#ifndef GY_OS_DL_H
#define GY_OS_DL_H

#include "uv.h"

// Loads `path` and sets `library->handle`. A NULL `path` opens the main executable.
int gy_os_library_open(uv_lib_t* library, const char* path);

// These two functions require an open `library`.
int gy_os_library_find_symbol(uv_lib_t* library, const char* name, void** address);
void gy_os_library_close(uv_lib_t* library);

// Called by the platform. Stores a copy of `message` for uv_dlerror, and returns -1. `message` is
// NULL if the platform could not allocate it.
int gy_library_set_error(uv_lib_t* library, const char* message);

#endif
