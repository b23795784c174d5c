// Implements os/environment.h on POSIX systems. Any thread, but not while another thread modifies
// the environment.
#include "os/environment.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/base.h"
#include "base/memory.h"
#include "system/string_result.h"
#include "unix/system/descriptor.h"

int gy_os_getenv(const char* name, char* buffer, size_t* size) {
  const char* value = getenv(name);
  return value == NULL ? UV_ENOENT : gy_return_string(value, strlen(value), buffer, size);
}

int gy_os_setenv(const char* name, const char* value) {
  return gy_check_success(value != NULL ? setenv(name, value, 1) : unsetenv(name));
}

int gy_os_copy_environ(uv_env_item_t** items, int* count) {
  return gy_parse_environ(gy_get_environ(), 0, items, count);
}

// getcwd does not report the required size on ERANGE, so the path is read into `scratch` first.
static int copy_cwd(char* scratch, size_t scratch_size, char* buffer, size_t* size) {
  if (getcwd(scratch, scratch_size) == NULL)
    return gy_get_last_error();
  return gy_return_string(scratch, strlen(scratch), buffer, size);
}

int gy_os_get_cwd(char* buffer, size_t* size) {
  char stack_buffer[PATH_MAX];
  int error = copy_cwd(stack_buffer, sizeof stack_buffer, buffer, size);
  for (size_t scratch_size = 2 * sizeof stack_buffer; error == UV_ERANGE; scratch_size *= 2) {
    char* heap_buffer = gy_malloc(scratch_size);
    error = heap_buffer == NULL ? UV_ENOMEM : copy_cwd(heap_buffer, scratch_size, buffer, size);
    gy_free(heap_buffer);
  }
  return error;
}

int gy_os_chdir(const char* path) {
  return gy_check_success(chdir(path));
}

int gy_os_get_home_variable(char* buffer, size_t* size) {
  int error = gy_os_getenv("HOME", buffer, size);
  return error == UV_ENOENT ? HOME_VARIABLE_UNSET : error;
}

// An empty value is treated as unset: with "/name" appended, it would refer to the root directory.
static const char* find_temporary_directory(void) {
  static const char* const variables[] = {"TMPDIR", "TMP", "TEMP", "TEMPDIR"};
  for (size_t i = 0; i < COUNT_OF(variables); i++) {
    const char* path = getenv(variables[i]);
    if (path != NULL && path[0] != '\0')
      return path;
  }
  return "/tmp";
}

int gy_os_get_tmpdir(char* buffer, size_t* size) {
  const char* path = find_temporary_directory();
  size_t length = strlen(path);
  while (length > 1 && path[length - 1] == '/')
    length--;
  return gy_return_string(path, length, buffer, size);
}
