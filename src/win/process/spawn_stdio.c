// The handles that a child inherits. Loop thread only, except uv_disable_stdio_inheritance.
//
// Windows itself passes only the three standard handles. The C runtime passes any number in its own
// table: the count, one flag byte for each descriptor, and then the handles, unaligned.
#include <string.h>

#include "base/memory.h"
#include "core/handle.h"
#include "os/process.h"
#include "os/stream.h"
#include "win/process/spawn_internal.h"
#include "win/stream/pipe.h"
#include "win/system/descriptor.h"
#include "win/system/error.h"
#include "win/system/path.h"

enum { STANDARD_STREAM_COUNT = 3, TABLE_ENTRY_SIZE = 1 + sizeof(HANDLE) };
enum { MAX_DESCRIPTORS = (UINT16_MAX - sizeof(int)) / TABLE_ENTRY_SIZE };
enum { CRT_FLAG_OPEN = 0x01, CRT_FLAG_PIPE = 0x08, CRT_FLAG_DEVICE = 0x40 };

static int duplicate_handle(HANDLE handle, HANDLE* copy) {
  HANDLE self = GetCurrentProcess();
  HANDLE duplicate = NULL;
  if (!DuplicateHandle(self, handle, self, &duplicate, 0, FALSE, DUPLICATE_SAME_ACCESS))
    return gy_get_last_error();
  *copy = duplicate;
  return 0;
}

static int open_null_device(int index, HANDLE* handle) {
  DWORD access = index == 0 ? FILE_GENERIC_READ : FILE_GENERIC_WRITE | FILE_READ_ATTRIBUTES;
  *handle = CreateFileW(L"NUL", access, SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
  return gy_check_success(*handle != INVALID_HANDLE_VALUE);
}

static int prepare_handle(gy_stdio_t* stdio, int index) {
  uv_stdio_container_t container = {.flags = UV_IGNORE};
  if (index < stdio->options->stdio_count)
    container = stdio->options->stdio[index];
  if (container.flags & UV_CREATE_PIPE)
    return 0;
  HANDLE source = INVALID_HANDLE_VALUE;
  if (container.flags & UV_INHERIT_STREAM)
    uv_fileno(AS_HANDLE(container.data.stream), &source);
  // A program without a console has no standard streams, so an invalid descriptor below 3 is not an
  // error. The child does not inherit it.
  if ((container.flags & UV_INHERIT_FD) && gy_fd_resolve_handle(container.data.fd, &source) < 0 &&
      container.data.fd >= STANDARD_STREAM_COUNT)
    return UV_EBADF;
  if (source != INVALID_HANDLE_VALUE)
    return duplicate_handle(source, &stdio->handles[index]);
  return index < STANDARD_STREAM_COUNT && !stdio->has_pty
             ? open_null_device(index, &stdio->handles[index])
             : 0;
}

int gy_stdio_init(gy_stdio_t* stdio, const uv_process_options_t* options, bool has_pty) {
  *stdio = (gy_stdio_t){.options = options, .has_pty = has_pty};
  if (options->stdio_count > (int)MAX_DESCRIPTORS)
    return UV_EMFILE;
  int count =
      options->stdio_count > STANDARD_STREAM_COUNT ? options->stdio_count : STANDARD_STREAM_COUNT;
  stdio->table_size = (WORD)(sizeof count + (size_t)count * TABLE_ENTRY_SIZE);
  stdio->handles = gy_malloc(2 * (size_t)count * sizeof(HANDLE) + stdio->table_size);
  if (stdio->handles == NULL)
    return UV_ENOMEM;
  stdio->inherited = stdio->handles + count;
  stdio->table = (BYTE*)(stdio->inherited + count);
  int error = 0;
  for (; stdio->count < count && error == 0; stdio->count++) {
    stdio->handles[stdio->count] = INVALID_HANDLE_VALUE;
    error = prepare_handle(stdio, stdio->count);
  }
  return error;
}

static int open_pipe(void* context, int index) {
  gy_stdio_t* stdio = context;
  const uv_stdio_container_t* container = &stdio->options->stdio[index];
  int parent_flags = UV_NONBLOCK_PIPE |
                     (container->flags & UV_READABLE_PIPE ? UV_WRITABLE_PIPE : 0) |
                     (container->flags & UV_WRITABLE_PIPE ? UV_READABLE_PIPE : 0);
  int child_flags =
      (int)container->flags & (UV_READABLE_PIPE | UV_WRITABLE_PIPE | UV_NONBLOCK_PIPE);
  if (((const uv_pipe_t*)container->data.stream)->ipc)
    child_flags |= UV_NONBLOCK_PIPE;
  HANDLE server = NULL;
  HANDLE client = NULL;
  int error = gy_pipe_create_pair(&server, parent_flags, &client, child_flags);
  if (error < 0)
    return error;
  stdio->handles[index] = client;
  error = gy_os_stream_adopt(container->data.stream, (uv_os_sock_t)server);
  if (error < 0)
    CloseHandle(server);
  return error;
}

int gy_stdio_finalize(gy_stdio_t* stdio) {
  int error = gy_process_open_pipes(stdio->options, open_pipe, stdio);
  if (error < 0)
    return error;
  BYTE* flags = stdio->table + sizeof stdio->count;
  memcpy(stdio->table, &stdio->count, sizeof stdio->count);
  memcpy(flags + stdio->count, stdio->handles, (size_t)stdio->count * sizeof(HANDLE));
  for (int i = 0; i < stdio->count; i++) {
    HANDLE handle = stdio->handles[i];
    flags[i] = 0;
    if (handle == INVALID_HANDLE_VALUE)
      continue;
    stdio->inherited[stdio->inherited_count++] = handle;
    DWORD type = GetFileType(handle);
    DWORD mode = 0;
    flags[i] = CRT_FLAG_OPEN | (type == FILE_TYPE_PIPE   ? CRT_FLAG_PIPE
                                : type == FILE_TYPE_CHAR ? CRT_FLAG_DEVICE
                                                         : 0);
    stdio->has_console |= type == FILE_TYPE_CHAR && GetConsoleMode(handle, &mode);
  }
  return 0;
}

int gy_stdio_set_inheritable(const gy_stdio_t* stdio, bool is_inheritable) {
  DWORD flags = is_inheritable ? HANDLE_FLAG_INHERIT : 0;
  for (size_t i = 0; i < stdio->inherited_count; i++) {
    if (!SetHandleInformation(stdio->inherited[i], HANDLE_FLAG_INHERIT, flags))
      return gy_get_last_error();
  }
  return 0;
}

void gy_stdio_release(gy_stdio_t* stdio) {
  for (int i = 0; i < stdio->count; i++) {
    if (stdio->handles[i] != INVALID_HANDLE_VALUE)
      CloseHandle(stdio->handles[i]);
  }
  gy_free(stdio->handles);
}

static void disable_inheritance(HANDLE handle) {
  if (handle != NULL && handle != INVALID_HANDLE_VALUE)
    SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
}

void uv_disable_stdio_inheritance(void) {
  disable_inheritance(GetStdHandle(STD_INPUT_HANDLE));
  disable_inheritance(GetStdHandle(STD_OUTPUT_HANDLE));
  disable_inheritance(GetStdHandle(STD_ERROR_HANDLE));
  STARTUPINFOW startup;
  GetStartupInfoW(&startup);
  for (int fd = 0; fd < startup.cbReserved2 / (int)TABLE_ENTRY_SIZE; fd++)
    disable_inheritance(gy_fd_get_handle(fd));
}
