// Platform interface: environment variables, and the working, home and temporary directories. Any
// thread.
//
// No argument is NULL unless its comment allows that. `buffer` and `size` follow the convention of
// gy_return_string.
#ifndef GY_OS_ENVIRONMENT_H
#define GY_OS_ENVIRONMENT_H

#include "uv.h"

// Returns UV_ENOENT if the variable `name` is not set.
int gy_os_getenv(const char* name, char* buffer, size_t* size);

// A NULL `value` removes the variable.
int gy_os_setenv(const char* name, const char* value);

// Passes the process's environment to gy_parse_environ.
int gy_os_copy_environ(uv_env_item_t** items, int* count);

int gy_os_get_cwd(char* buffer, size_t* size);
int gy_os_chdir(const char* path);
int gy_os_get_tmpdir(char* buffer, size_t* size);

// Reads the environment variable that holds the home directory. Returns HOME_VARIABLE_UNSET if the
// caller should use the user database instead.
enum { HOME_VARIABLE_UNSET = 1 };
int gy_os_get_home_variable(char* buffer, size_t* size);

// Called by the platform. Builds the result of uv_os_environ from `strings`, a NULL-terminated
// array of "NAME=value". An `=` in the first `min_name_length` bytes is part of the name.
int gy_parse_environ(char* const* strings, size_t min_name_length, uv_env_item_t** items,
                     int* count);

#endif
