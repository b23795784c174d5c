// Searches for the executable of a child. Any thread.
//
// A name with an extension is first tried unchanged; then every name is tried with .com and with
// .exe appended. A name without a directory is searched for in the child's working directory,
// unless the variable NoDefaultCurrentDirectoryInExePath is set, and then in the child's PATH.
#include <wchar.h>

#include "base/base.h"
#include "base/memory.h"
#include "win/process/spawn_internal.h"
#include "win/system/path.h"
#include "win/system/wide_string.h"

typedef struct {
  gy_wide_buffer_t* program;
  const wchar_t* directory;
  const wchar_t* file;
  bool should_try_exact_name;
} search_t;

static int append_string(gy_wide_buffer_t* path, const wchar_t* string) {
  return gy_wide_buffer_splice(path, path->length, 0, string);
}

// Returns the length of the leading `C:` or `\\server\share`.
static size_t get_volume_length(const wchar_t* path) {
  if (HAS_DRIVE(path))
    return 2;
  size_t length = 2 + wcscspn(path + 2, L"\\");
  return path[length] == L'\0' ? length : length + 1 + wcscspn(path + length + 1, L"\\");
}

// Updates `path`, a full path, as changing directory from it to `component` would.
static int resolve_relative_path(gy_wide_buffer_t* path, const wchar_t* component) {
  bool has_drive = HAS_DRIVE(component);
  if (has_drive && !is_separator(component[2]) && _wcsnicmp(component, path->data, 2) == 0)
    component += 2;
  else if (has_drive || (is_separator(component[0]) && is_separator(component[1])))
    path->length = 0;
  else if (is_separator(component[0]))
    path->length = get_volume_length(path->data);
  bool needs_separator = path->length > 0 && !is_separator(component[0]) &&
                         !is_separator(path->data[path->length - 1]);
  int error = needs_separator ? append_string(path, L"\\") : 0;
  return error < 0 ? error : append_string(path, component);
}

static int try_file(gy_wide_buffer_t* program, const wchar_t* path) {
  char* string = gy_narrow_string(path, -1);
  if (string == NULL)
    return UV_ENOMEM;
  gy_wide_buffer_release(program);
  int error = gy_convert_full_path(program, string);
  gy_free(string);
  if (error == UV_ENOMEM)
    return error;
  DWORD attributes = error < 0 ? INVALID_FILE_ATTRIBUTES : GetFileAttributesW(program->data);
  bool is_file = attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
  return is_file ? 0 : UV_ENOENT;
}

static int try_extensions(const search_t* search, gy_wide_buffer_t* path) {
  static const wchar_t* const extensions[] = {L".com", L".exe"};
  int error = search->should_try_exact_name ? try_file(search->program, path->data) : UV_ENOENT;
  size_t stem_length = path->length - (path->data[path->length - 1] == L'.');
  for (size_t i = 0; i < COUNT_OF(extensions) && error == UV_ENOENT; i++) {
    error = gy_wide_buffer_splice(path, stem_length, path->length - stem_length, extensions[i]);
    if (error == 0)
      error = try_file(search->program, path->data);
  }
  return error;
}

static int search_directory(const search_t* search, const wchar_t* directory) {
  gy_wide_buffer_t path;
  gy_wide_buffer_init(&path);
  int error = append_string(&path, search->directory);
  if (error == 0)
    error = resolve_relative_path(&path, directory);
  if (error == 0)
    error = resolve_relative_path(&path, search->file);
  if (error == 0)
    error = try_extensions(search, &path);
  gy_wide_buffer_release(&path);
  return error;
}

// Copies the next PATH entry to `entry` without its quotes, and advances `*cursor`. A semicolon
// inside quotes is part of the entry.
static void parse_path_entry(const wchar_t** cursor, wchar_t* entry) {
  for (bool is_quoted = false; **cursor != L'\0';) {
    wchar_t unit = *(*cursor)++;
    if (unit == L';' && !is_quoted)
      break;
    if (unit == L'"')
      is_quoted = !is_quoted;
    else
      *entry++ = unit;
  }
  *entry = L'\0';
}

static int search_path_entries(const search_t* search, const wchar_t* search_path) {
  wchar_t* entry = gy_calloc(wcslen(search_path) + 1, sizeof *entry);
  int error = entry == NULL ? UV_ENOMEM : UV_ENOENT;
  while (error == UV_ENOENT && *search_path != L'\0') {
    parse_path_entry(&search_path, entry);
    if (entry[0] != L'\0')
      error = search_directory(search, entry);
  }
  gy_free(entry);
  return error;
}

static int run_search(search_t* search, unsigned flags, const wchar_t* search_path) {
  const wchar_t* name = search->file + wcslen(search->file);
  while (name > search->file && !is_separator(name[-1]) && name[-1] != L':')
    name--;
  if (name[wcsspn(name, L".")] == L'\0')
    return UV_ENOENT;
  const wchar_t* dot = wcsrchr(name, L'.');
  bool has_directory = name > search->file;
  search->should_try_exact_name =
      (dot != NULL && dot[1] != L'\0') ||
      (has_directory && (flags & UV_PROCESS_WINDOWS_FILE_PATH_EXACT_NAME));
  int error = has_directory || NeedCurrentDirectoryForExePathW(name) ? search_directory(search, L"")
                                                                     : UV_ENOENT;
  return error == UV_ENOENT && !has_directory ? search_path_entries(search, search_path) : error;
}

int gy_find_program(gy_wide_buffer_t* program, const uv_process_options_t* options,
                    const wchar_t* directory, const wchar_t* search_path) {
  gy_wide_buffer_init(program);
  wchar_t* file = NULL;
  int error = gy_widen_string(options->file, &file);
  search_t search = {.program = program, .directory = directory, .file = file};
  if (error == 0)
    error = run_search(&search, options->flags, search_path);
  gy_free(file);
  return error;
}
