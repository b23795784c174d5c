// Builds the environment block of a child. Any thread.
//
// Windows requires the block to be sorted by name, case-insensitively and independently of the
// locale. Of two variables with the same name the first is kept, which is the one that getenv
// returns on other systems.
#include <stdlib.h>
#include <wchar.h>

#include "base/base.h"
#include "base/packed_strings.h"
#include "win/process/spawn_internal.h"
#include "win/system/wide_string.h"

// Without these variables, Winsock and other system components fail in the child.
static const wchar_t* const required_variables[] = {
    L"HOMEDRIVE", L"HOMEPATH",   L"LOGONSERVER", L"PATH",        L"SYSTEMDRIVE", L"SYSTEMROOT",
    L"TEMP",      L"USERDOMAIN", L"USERNAME",    L"USERPROFILE", L"WINDIR",
};

typedef struct {
  wchar_t* string;
  size_t sequence;
} entry_t;

static const wchar_t* get_next_entry(const wchar_t* entry) {
  return entry + wcslen(entry) + 1;
}

// A name may start with `=`, as do the variables that store each drive's working directory.
static int get_name_length(const wchar_t* entry) {
  return entry[0] == L'\0' ? 0 : 1 + (int)wcscspn(entry + 1, L"=");
}

static int compare_names(const wchar_t* first, const wchar_t* second) {
  return CompareStringOrdinal(first, get_name_length(first), second, get_name_length(second),
                              TRUE) -
         CSTR_EQUAL;
}

static int compare_entries(const void* first_entry, const void* second_entry) {
  const entry_t* first = first_entry;
  const entry_t* second = second_entry;
  int order = compare_names(first->string, second->string);
  return order != 0 ? order
                    : (first->sequence > second->sequence) - (first->sequence < second->sequence);
}

static bool is_required(const wchar_t* entry) {
  for (size_t i = 0; i < COUNT_OF(required_variables); i++) {
    if (compare_names(entry, required_variables[i]) == 0)
      return true;
  }
  return false;
}

static wchar_t* build_sorted_block(entry_t* entries, size_t count) {
  qsort(entries, count, sizeof *entries, compare_entries);
  size_t capacity = 2;  // Even an empty block ends with two NULs.
  for (size_t i = 0; i < count; i++)
    capacity += wcslen(entries[i].string) + 1;
  wchar_t* block = gy_calloc(capacity, sizeof *block);
  wchar_t* next = block;
  const wchar_t* previous = L"";
  for (size_t i = 0; block != NULL && i < count; i++) {
    const wchar_t* string = entries[i].string;
    if (string[get_name_length(string)] != L'=' || compare_names(string, previous) == 0)
      continue;
    size_t size = wcslen(string) + 1;
    previous = wmemcpy(next, string, size);
    next += size;
  }
  return block;
}

static int merge_variables(char* const* variables, const wchar_t* parent_block, wchar_t** block) {
  size_t variable_count = count_strings(variables);
  size_t max_count = variable_count;
  for (const wchar_t* entry = parent_block; *entry != L'\0'; entry = get_next_entry(entry))
    max_count++;
  entry_t* entries = gy_calloc(max_count, sizeof *entries);
  if (entries == NULL)
    return UV_ENOMEM;
  int error = 0;
  size_t count = 0;
  for (; count < variable_count && error == 0; count++) {
    entries[count].sequence = count;
    error = gy_widen_string(variables[count], &entries[count].string);
  }
  for (const wchar_t* entry = parent_block; *entry != L'\0'; entry = get_next_entry(entry)) {
    if (variables == NULL || is_required(entry)) {
      entries[count] = (entry_t){(wchar_t*)entry, max_count + count};
      count++;
    }
  }
  if (error == 0 && (*block = build_sorted_block(entries, count)) == NULL)
    error = UV_ENOMEM;
  for (size_t i = 0; i < count; i++) {
    if (entries[i].sequence < variable_count)
      gy_free(entries[i].string);
  }
  gy_free(entries);
  return error;
}

int gy_build_environment(char* const* variables, wchar_t** block) {
  wchar_t* parent_block = GetEnvironmentStringsW();
  if (parent_block == NULL)
    return UV_ENOMEM;
  int error = merge_variables(variables, parent_block, block);
  FreeEnvironmentStringsW(parent_block);
  return error;
}

const wchar_t* gy_get_search_path(const wchar_t* block) {
  while (*block != L'\0' && compare_names(block, L"PATH") != 0)
    block = get_next_entry(block);
  return *block != L'\0' ? block + get_name_length(block) + 1 : block;
}
