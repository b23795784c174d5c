// Implements os/fs_event.h with ReadDirectoryChangesW. Loop thread only.
//
// Only a directory can be watched, so a file is watched through its parent. A stopped watcher stays
// allocated until its overlapped read has completed, because the kernel may write to `buffer`.
#include "os/fs_event.h"

#include <wchar.h>

#include "base/memory.h"
#include "core/handle.h"
#include "win/core/operation.h"
#include "win/fs/fs.h"
#include "win/system/wide_string.h"

// The first read also sets the size of the kernel's own buffer. 64 KiB is the maximum for a
// directory on a network share.
enum { BUFFER_SIZE = 64 * 1024 };

enum {
  NOTIFY_FILTER = FILE_NOTIFY_CHANGE_FILE_NAME | FILE_NOTIFY_CHANGE_DIR_NAME |
                  FILE_NOTIFY_CHANGE_ATTRIBUTES | FILE_NOTIFY_CHANGE_SIZE |
                  FILE_NOTIFY_CHANGE_LAST_WRITE | FILE_NOTIFY_CHANGE_CREATION |
                  FILE_NOTIFY_CHANGE_SECURITY,
};

typedef struct gy_os_watcher_s {
  uv_fs_event_t* handle;  // NULL after a stop.
  gy_io_t io;             // The watched directory, or the parent of the watched file.
  bool is_recursive;
  bool is_file_watch;
  gy_link_t dispatch_link;  // In `dispatching_watchers` while it runs callbacks.
  char* event_name;         // The name that the running callback received, or NULL.
  gy_wide_buffer_t path;    // Absolute, with long names and no trailing backslash.
  // The 8.3 form of a watched file's path. A notification may use either form.
  gy_wide_buffer_t short_path;
  DWORD buffer[BUFFER_SIZE / sizeof(DWORD)];
} watcher_t;

// A callback that closes the loop does not return to this file, so the loop must be able to free
// the watcher that called it. No stack frame owns heap memory during a callback.
typedef struct {
  gy_extension_t extension;
  gy_link_t dispatching_watchers;
} watch_context_t;

static DWORD query_long_path(const void* path, wchar_t* buffer, DWORD capacity) {
  return GetLongPathNameW(path, buffer, capacity);
}

static wchar_t* get_base_name(const gy_wide_buffer_t* path) {
  wchar_t* separator = wcsrchr(path->data, L'\\');
  return separator != NULL ? separator + 1 : path->data;
}

static void free_watcher(watcher_t* watcher) {
  gy_wide_buffer_release(&watcher->path);
  gy_wide_buffer_release(&watcher->short_path);
  gy_free(watcher->event_name);
  gy_free(watcher);
}

static void close_context(gy_extension_t* extension) {
  watch_context_t* context = CONTAINER_OF(extension, watch_context_t, extension);
  for (gy_link_t* link; (link = list_pop(&context->dispatching_watchers)) != NULL;)
    free_watcher(CONTAINER_OF(link, watcher_t, dispatch_link));
  gy_free(context);
}

// Creates the context on first use. Returns NULL if that allocation fails.
static watch_context_t* get_context(uv_loop_t* loop) {
  gy_extension_t** extension = &loop->core->extensions[EXTENSION_FS_EVENTS];
  if (*extension != NULL)
    return CONTAINER_OF(*extension, watch_context_t, extension);
  watch_context_t* context = gy_malloc(sizeof *context);
  if (context == NULL)
    return NULL;
  context->extension = (gy_extension_t){.close = close_context};
  list_init(&context->dispatching_watchers);
  *extension = &context->extension;
  return context;
}

// Takes ownership of `name`. NULL means that its allocation failed, and reports a lost event.
static void report_change(watcher_t* watcher, char* name, int events) {
  watcher->event_name = name;
  if (name != NULL)
    gy_fs_event_on_change(watcher->handle, name, events);
  else
    gy_fs_event_on_loss(watcher->handle);
  watcher->event_name = NULL;
  gy_free(name);
}

static bool is_same_name(const wchar_t* name, const wchar_t* other_name) {
  return CompareStringOrdinal(name, -1, other_name, -1, TRUE) == CSTR_EQUAL;
}

// Returns `name` as allocated UTF-8, or NULL if the allocation fails. A notification has the 8.3
// name if the change was made through that name. It is expanded unless the entry no longer exists.
static char* get_entry_name(const watcher_t* watcher, const gy_wide_buffer_t* name) {
  gy_wide_buffer_t full_path;
  gy_wide_buffer_t long_path;
  gy_wide_buffer_init(&full_path);
  gy_wide_buffer_init(&long_path);
  bool has_long_path =
      wcschr(name->data, L'~') != NULL &&
      gy_wide_buffer_splice(&full_path, 0, 0, name->data) == 0 &&
      gy_wide_buffer_splice(&full_path, 0, 0, L"\\") == 0 &&
      gy_wide_buffer_splice(&full_path, 0, 0, watcher->path.data) == 0 &&
      gy_add_long_path_prefix(&full_path) == 0 &&
      gy_wide_buffer_fill(&long_path, query_long_path, full_path.data) == 0 &&
      wcsncmp(long_path.data, full_path.data, full_path.length - name->length) == 0;
  char* utf8_name = gy_narrow_string(
      has_long_path ? long_path.data + full_path.length - name->length : name->data, -1);
  gy_wide_buffer_release(&full_path);
  gy_wide_buffer_release(&long_path);
  return utf8_name;
}

static DWORD copy_notification_name(const void* context, wchar_t* buffer, DWORD capacity) {
  const FILE_NOTIFY_INFORMATION* notification = context;
  DWORD length = notification->FileNameLength / sizeof(wchar_t);
  if (length < capacity)
    wmemcpy(buffer, notification->FileName, length);
  return length;
}

static void report_notification(watcher_t* watcher, const FILE_NOTIFY_INFORMATION* notification) {
  int events = notification->Action == FILE_ACTION_MODIFIED ? UV_CHANGE : UV_RENAME;
  gy_wide_buffer_t name;
  int error = gy_wide_buffer_fill(&name, copy_notification_name, notification);
  bool is_relevant = error < 0 || !watcher->is_file_watch ||
                     is_same_name(name.data, get_base_name(&watcher->path)) ||
                     is_same_name(name.data, get_base_name(&watcher->short_path));
  char* utf8_name = NULL;
  if (error == 0 && is_relevant)
    utf8_name = watcher->is_file_watch ? gy_narrow_string(get_base_name(&watcher->path), -1)
                                       : get_entry_name(watcher, &name);
  gy_wide_buffer_release(&name);
  if (is_relevant)
    report_change(watcher, utf8_name, events);
}

static void report_notifications(watcher_t* watcher) {
  const char* cursor = (const char*)watcher->buffer;
  for (DWORD next_offset = 1; next_offset != 0 && watcher->handle != NULL; cursor += next_offset) {
    const FILE_NOTIFY_INFORMATION* notification = (const void*)cursor;
    next_offset = notification->NextEntryOffset;
    report_notification(watcher, notification);
  }
}

static bool is_delete_pending(HANDLE directory) {
  gy_file_info_t info;
  return gy_query_file_info(directory, &info) == 0 && info.standard.DeletePending;
}

// Closes the directory before the callback, because on some file systems an open handle keeps the
// name of a deleted directory in use.
static void report_watch_end(watcher_t* watcher, DWORD win32_error) {
  bool is_deleted = win32_error == ERROR_DELETE_PENDING || is_delete_pending(watcher->io.handle);
  CloseHandle(watcher->io.handle);
  watcher->io.handle = INVALID_HANDLE_VALUE;
  if (is_deleted && watcher->is_file_watch)
    gy_fs_event_on_error(watcher->handle, NULL, UV_ENOENT);
  else if (is_deleted)
    report_change(watcher, gy_narrow_string(get_base_name(&watcher->path), -1), UV_RENAME);
  else
    gy_fs_event_on_error(
        watcher->handle, NULL,
        win32_error == ERROR_INVALID_FUNCTION ? UV_ENOTSUP : gy_translate_win32_error(win32_error));
}

static void read_changes(watcher_t* watcher) {
  gy_operation_t* operation = &watcher->io.read_operation;
  if (gy_operation_prepare_io(operation, &watcher->io))
    gy_operation_on_submit(operation,
                           ReadDirectoryChangesW(watcher->io.handle, watcher->buffer, BUFFER_SIZE,
                                                 watcher->is_recursive, NOTIFY_FILTER, NULL,
                                                 &operation->overlapped, NULL));
}

static void on_read_complete(gy_operation_t* operation) {
  watcher_t* watcher = CONTAINER_OF(operation, watcher_t, io.read_operation);
  if (watcher->handle != NULL) {
    list_append(&get_context(watcher->handle->loop)->dispatching_watchers, &watcher->dispatch_link);
    if (operation->error == ERROR_SUCCESS && operation->size > 0)
      report_notifications(watcher);
    else if (operation->error == ERROR_SUCCESS || operation->error == ERROR_NOTIFY_ENUM_DIR)
      gy_fs_event_on_loss(watcher->handle);
    else
      report_watch_end(watcher, operation->error);
    list_remove(&watcher->dispatch_link);
  }
  if (watcher->handle == NULL)
    free_watcher(watcher);
  else if (watcher->io.handle != INVALID_HANDLE_VALUE)
    read_changes(watcher);
}

static int resolve_path(watcher_t* watcher, const char* requested_path) {
  gy_wide_buffer_t* path = &watcher->path;
  gy_wide_buffer_t full_path;
  int error = gy_convert_full_path(&full_path, requested_path);
  // GetLongPathNameW fails without permission to list every ancestor directory.
  if (error == 0 && gy_wide_buffer_fill(path, query_long_path, full_path.data) < 0)
    error = gy_wide_buffer_splice(path, 0, path->length, full_path.data);
  gy_wide_buffer_release(&full_path);
  if (error == 0)
    error = gy_add_long_path_prefix(path);  // The long names may exceed MAX_PATH.
  if (error < 0)
    return error;
  DWORD attributes = GetFileAttributesW(path->data);
  if (attributes == INVALID_FILE_ATTRIBUTES)
    return gy_get_last_error();
  watcher->is_file_watch = !(attributes & FILE_ATTRIBUTE_DIRECTORY);
  // An error is ignored, because the file may have no 8.3 name.
  if (watcher->is_file_watch)
    gy_wide_buffer_fill(&watcher->short_path, gy_get_short_path, path->data);
  return 0;
}

static int open_directory(watcher_t* watcher) {
  wchar_t* name = get_base_name(&watcher->path);
  wchar_t first_character = *name;
  if (watcher->is_file_watch)
    *name = L'\0';
  int error = gy_open_wide_path(watcher->path.data, FILE_LIST_DIRECTORY, FILE_FLAG_OVERLAPPED,
                                &watcher->io.handle);
  *name = first_character;
  // The trailing backslash is removed only after the open: without it, the path of a volume's root
  // directory names the volume device.
  if (first_character == L'\0')
    watcher->path.data[--watcher->path.length] = L'\0';
  return error;
}

int gy_os_fs_event_start(uv_fs_event_t* handle, bool is_recursive) {
  watcher_t* watcher = get_context(handle->loop) != NULL ? gy_malloc(sizeof *watcher) : NULL;
  if (watcher == NULL)
    return UV_ENOMEM;
  gy_io_init(&watcher->io);
  list_init(&watcher->dispatch_link);
  watcher->event_name = NULL;
  gy_wide_buffer_init(&watcher->path);
  gy_wide_buffer_init(&watcher->short_path);
  int error = resolve_path(watcher, handle->path);
  if (error == 0)
    error = open_directory(watcher);
  if (error < 0) {
    free_watcher(watcher);
    return error;
  }
  watcher->handle = handle;
  watcher->is_recursive = is_recursive && !watcher->is_file_watch;
  handle->watcher = watcher;
  gy_operation_init(&watcher->io.read_operation, handle->loop, AS_HANDLE(handle), on_read_complete);
  read_changes(watcher);
  return 0;
}

void gy_os_fs_event_stop(uv_fs_event_t* handle) {
  watcher_t* watcher = handle->watcher;
  handle->watcher = NULL;
  watcher->handle = NULL;
  gy_operation_cancel(&watcher->io.read_operation);
  if (watcher->io.handle != INVALID_HANDLE_VALUE)
    CloseHandle(watcher->io.handle);
  if (!list_is_linked(&watcher->dispatch_link) && gy_operation_is_idle(&watcher->io.read_operation))
    free_watcher(watcher);
}
