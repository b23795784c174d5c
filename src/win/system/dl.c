// Implements os/dl.h with LoadLibraryExW. Any thread.
#include "os/dl.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "win/system/error.h"
#include "win/system/path.h"
#include "win/system/wide_string.h"

enum { MAX_MESSAGE_LENGTH = 512 };

// `name` replaces the %1 in the system's message, or precedes a message that has none.
static int set_library_error(uv_lib_t* library, const char* name, DWORD error) {
  const DWORD flags =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  wchar_t wide_message[MAX_MESSAGE_LENGTH];
  DWORD length = FormatMessageW(flags, NULL, error, 0, wide_message, MAX_MESSAGE_LENGTH, NULL);
  while (length > 0 && wide_message[length - 1] == L' ')
    length--;
  char* system_message = length > 0 ? gy_narrow_string(wide_message, (ssize_t)length) : NULL;
  const char* description =
      system_message != NULL ? system_message : uv_strerror(gy_translate_win32_error(error));
  const char* placeholder = strstr(description, "%1");
  size_t capacity = strlen(name) + strlen(description) + sizeof ": ";
  char* message = gy_malloc(capacity);
  if (message != NULL && placeholder != NULL)
    (void)snprintf(message, capacity, "%.*s%s%s", (int)(placeholder - description), description,
                   name, placeholder + 2);
  else if (message != NULL)
    (void)snprintf(message, capacity, "%s: %s", name, description);
  int result = gy_library_set_error(library, message);
  gy_free(message);
  gy_free(system_message);
  return result;
}

// A name without a directory uses the standard search order. For a name with a directory, the
// library's dependencies are searched for in that directory.
static DWORD load_library(const wchar_t* name, bool has_directory, HMODULE* module) {
  DWORD previous_mode = 0;
  // SEM_FAILCRITICALERRORS suppresses the error dialog.
  SetThreadErrorMode(GetThreadErrorMode() | SEM_FAILCRITICALERRORS, &previous_mode);
  *module = LoadLibraryExW(name, NULL, has_directory ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
  DWORD error = *module != NULL ? ERROR_SUCCESS : GetLastError();
  SetThreadErrorMode(previous_mode, NULL);
  return error;
}

// A trailing dot prevents the loader from appending `.dll`. GetFullPathNameW strips it, so it is
// restored.
static int resolve_library_path(gy_wide_buffer_t* full_path, const char* path) {
  int error = gy_convert_full_path(full_path, path);
  bool has_lost_dot =
      error == 0 && path[strlen(path) - 1] == '.' && full_path->data[full_path->length - 1] != L'.';
  return has_lost_dot ? gy_wide_buffer_splice(full_path, full_path->length, 0, L".") : error;
}

int gy_os_library_open(uv_lib_t* library, const char* path) {
  HMODULE module = NULL;
  DWORD win32_error = ERROR_SUCCESS;
  if (path == NULL) {
    win32_error = GetModuleHandleExW(0, NULL, &module) ? ERROR_SUCCESS : GetLastError();
  } else {
    bool has_directory = strpbrk(path, "/\\") != NULL;
    gy_wide_buffer_t name;
    int error = has_directory ? resolve_library_path(&name, path)
                              : gy_wide_buffer_fill(&name, gy_get_wide_path, path);
    if (error == 0)
      win32_error = load_library(name.data, has_directory, &module);
    gy_wide_buffer_release(&name);
    if (error < 0)
      return gy_library_set_error(library, uv_strerror(error));
  }
  library->handle = module;
  return win32_error == ERROR_SUCCESS
             ? 0
             : set_library_error(library, path != NULL ? path : "the program", win32_error);
}

// `name` may be an ordinal: a small integer cast to a pointer.
int gy_os_library_find_symbol(uv_lib_t* library, const char* name, void** address) {
  FARPROC symbol = GetProcAddress(library->handle, name);
  memcpy(address, &symbol, sizeof symbol);
  return symbol != NULL
             ? 0
             : set_library_error(library, IS_INTRESOURCE(name) ? "ordinal" : name, GetLastError());
}

void gy_os_library_close(uv_lib_t* library) {
  FreeLibrary(library->handle);
}
