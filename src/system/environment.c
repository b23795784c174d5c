// Environment variables, and the working, home and temporary directories. Any thread, but not while
// another thread modifies the environment.
#include "os/environment.h"

#include "base/packed_strings.h"
#include "system/string_result.h"

int uv_os_getenv(const char* name, char* buffer, size_t* size) {
  return name != NULL && is_valid_buffer(buffer, size) ? gy_os_getenv(name, buffer, size)
                                                       : UV_EINVAL;
}

int uv_os_setenv(const char* name, const char* value) {
  return name == NULL || value == NULL ? UV_EINVAL : gy_os_setenv(name, value);
}

int uv_os_unsetenv(const char* name) {
  return name == NULL ? UV_EINVAL : gy_os_setenv(name, NULL);
}

int gy_parse_environ(char* const* strings, size_t min_name_length, uv_env_item_t** items,
                     int* count) {
  size_t string_count = count_strings(strings);
  if (string_count == 0)
    return 0;
  *items = gy_malloc(string_count * sizeof **items + get_strings_size(strings, string_count));
  if (*items == NULL)
    return UV_ENOMEM;
  char* next = (char*)(*items + string_count);
  for (size_t i = 0; i < string_count; i++) {
    char* name = pack_string(&next, strings[i]);
    char* separator = strchr(name + strnlen(name, min_name_length), '=');
    // execve accepts any string in the environment, including one without `=`.
    if (separator == NULL)
      continue;
    *separator = '\0';
    (*items)[(*count)++] = (uv_env_item_t){name, separator + 1};
  }
  return 0;
}

int uv_os_environ(uv_env_item_t** items, int* count) {
  if (items == NULL || count == NULL)
    return UV_EINVAL;
  *items = NULL;
  *count = 0;
  return gy_os_copy_environ(items, count);
}

void uv_os_free_environ(uv_env_item_t* items, int count) {
  (void)count;
  gy_free(items);
}

int uv_cwd(char* buffer, size_t* size) {
  return is_valid_buffer(buffer, size) ? gy_os_get_cwd(buffer, size) : UV_EINVAL;
}

int uv_chdir(const char* path) {
  return path == NULL ? UV_EINVAL : gy_os_chdir(path);
}

int uv_os_homedir(char* buffer, size_t* size) {
  int error = is_valid_buffer(buffer, size) ? gy_os_get_home_variable(buffer, size) : UV_EINVAL;
  if (error != HOME_VARIABLE_UNSET)
    return error;
  uv_passwd_t user;
  error = uv_os_get_passwd(&user);
  if (error == 0)
    error = gy_return_string(user.homedir, strlen(user.homedir), buffer, size);
  uv_os_free_passwd(&user);
  return error;
}

int uv_os_tmpdir(char* buffer, size_t* size) {
  return is_valid_buffer(buffer, size) ? gy_os_get_tmpdir(buffer, size) : UV_EINVAL;
}
