// The inputs of CreateProcessW: the program path, command line, environment and inherited handles.
// Any thread, except the functions that open a stream.
#ifndef GY_WIN_PROCESS_SPAWN_INTERNAL_H
#define GY_WIN_PROCESS_SPAWN_INTERNAL_H

#include <stdbool.h>

#include "win/system/wide_buffer.h"

// Resolves `options->file` to a full path, relative to `directory`, which is a full path without
// the `\\?\` prefix. `search_path` is the child's PATH. Initializes `program`, which the caller
// must release even on failure.
int gy_find_program(gy_wide_buffer_t* program, const uv_process_options_t* options,
                    const wchar_t* directory, const wchar_t* search_path);

// Builds the command line; free `*line` with gy_free. For a batch file, replaces `program` with the
// path of cmd.exe. Returns UV_EINVAL if an argument cannot be passed unchanged, and UV_E2BIG if the
// line is too long.
int gy_build_command_line(gy_wide_buffer_t* program, char* const* args, bool is_verbatim,
                          wchar_t** line);

// Builds a sorted block from `variables` and from the variables of this process that Windows
// requires. If `variables` is NULL, copies the whole environment. Free `*block` with gy_free.
int gy_build_environment(char* const* variables, wchar_t** block);

// Returns the value of PATH in `block`, or an empty string.
const wchar_t* gy_get_search_path(const wchar_t* block);

// The child's descriptors.
typedef struct {
  const uv_process_options_t* options;
  int count;
  HANDLE* handles;    // Each is owned by this structure, or INVALID_HANDLE_VALUE.
  HANDLE* inherited;  // The valid elements of `handles`.
  size_t inherited_count;
  BYTE* table;  // The descriptor table that the C runtime reads from STARTUPINFO.
  WORD table_size;
  bool has_console;
  bool has_pty;  // If set, a standard stream with UV_IGNORE has no handle.
} gy_stdio_t;

// Prepares every handle except the pipes. Call gy_stdio_release afterwards, even on failure.
int gy_stdio_init(gy_stdio_t* stdio, const uv_process_options_t* options, bool has_pty);

// Opens the pipes, and fills in `inherited` and `table`.
int gy_stdio_finalize(gy_stdio_t* stdio);

// The handles are initially not inheritable. While they are inheritable, a child that any thread
// creates can inherit them.
int gy_stdio_set_inheritable(const gy_stdio_t* stdio, bool is_inheritable);

void gy_stdio_release(gy_stdio_t* stdio);

#endif
