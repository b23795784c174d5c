// Pseudo-consoles (ConPTY) as streams. Loop thread only, except run_control_thread.
//
// A console needs one pipe for each direction, because its host process blocks on both. The stream
// reads the output pipe like any other pipe, and writes to the input pipe. The output reaches end
// of file only after ClosePseudoConsole, which blocks until all output has been read. Each console
// therefore has a control thread, which waits for the child to exit or the stream to close, and
// then closes the console. That thread also calls ResizePseudoConsole, which can likewise block
// while the output is not being read.
#include "win/stream/pty.h"

#include "base/atomic.h"
#include "base/memory.h"
#include "stream/stream.h"
#include "win/stream/pipe.h"
#include "win/stream/pipe_internal.h"
#include "win/system/error.h"
#include "win/system/module.h"

enum { CONTROL_THREAD_STACK_SIZE = 64 * 1024 };

// Resolved at run time, so that the library loads on versions of Windows without ConPTY.
static struct {
  HRESULT(WINAPI* create)(COORD size, HANDLE input, HANDLE output, DWORD flags, void** console);
  HRESULT(WINAPI* resize)(void* console, COORD size);
  void(WINAPI* close)(void* console);
} conpty;

typedef struct gy_console_host_s {
  gy_io_t input_io;
  void* console;  // Owned by the control thread once that exists.
  uint32_t size;  // Atomic. Columns in the upper 16 bits, rows in the lower.
  HANDLE resize_event;
  HANDLE close_event;
  HANDLE child;
  HANDLE control_thread;
  // Delays the stream's close callback until the control thread has exited.
  gy_operation_t thread_wait;
} console_host_t;

static void load_conpty_functions(void) {
  const wchar_t* library = L"kernel32.dll";
  *(gy_function_t*)&conpty.create = gy_find_system_function(library, "CreatePseudoConsole");
  *(gy_function_t*)&conpty.resize = gy_find_system_function(library, "ResizePseudoConsole");
  *(gy_function_t*)&conpty.close = gy_find_system_function(library, "ClosePseudoConsole");
}

static int translate_hresult(HRESULT result) {
  if (SUCCEEDED(result))
    return 0;
  return HRESULT_FACILITY(result) == FACILITY_WIN32 ? gy_translate_win32_error(HRESULT_CODE(result))
                                                    : UV_EIO;
}

static COORD get_console_size(const gy_pty_t* pty) {
  return (COORD){.X = (SHORT)pty->columns, .Y = (SHORT)pty->rows};
}

static console_host_t* get_console_host(const uv_stream_t* stream) {
  return gy_stream_is_on_pipe(stream) ? gy_pipe_get_state(stream)->console_host : NULL;
}

static void free_console_host(console_host_t* host) {
  HANDLE handles[] = {host->resize_event, host->close_event, host->child, host->control_thread};
  for (size_t i = 0; i < COUNT_OF(handles); i++) {
    if (handles[i] != NULL)
      CloseHandle(handles[i]);
  }
  gy_free(host);
}

static void on_control_thread_exit(gy_operation_t* thread_wait) {
  console_host_t* host = CONTAINER_OF(thread_wait, console_host_t, thread_wait);
  WaitForSingleObject(host->control_thread, INFINITE);  // In case the wait failed to start.
  free_console_host(host);
}

static DWORD WINAPI run_control_thread(void* argument) {
  console_host_t* host = argument;
  HANDLE wait_handles[] = {host->resize_event, host->close_event, host->child};
  while (WaitForMultipleObjects(COUNT_OF(wait_handles), wait_handles, FALSE, INFINITE) ==
         WAIT_OBJECT_0) {
    uint32_t size = ATOMIC_LOAD(&host->size);
    conpty.resize(host->console, (COORD){.X = (SHORT)HIWORD(size), .Y = (SHORT)LOWORD(size)});
  }
  conpty.close(host->console);
  return 0;
}

static int open_stream(uv_stream_t* stream, HANDLE* output) {
  HANDLE server = NULL;
  int error =
      gy_pipe_create_pair(&server, UV_READABLE_PIPE | UV_NONBLOCK_PIPE, output, UV_WRITABLE_PIPE);
  if (error == 0 && (error = gy_pipe_attach(stream, server)) < 0)
    CloseHandle(server);
  return error;
}

static int create_console_host(uv_stream_t* stream, HANDLE* input) {
  console_host_t* host = gy_pipe_get_state(stream)->console_host = gy_calloc(1, sizeof *host);
  if (host == NULL)
    return UV_ENOMEM;
  gy_io_init(&host->input_io);
  host->input_io.skips_packets = true;
  host->close_event = CreateEventW(NULL, TRUE, FALSE, NULL);
  if (host->close_event != NULL)
    host->resize_event = CreateEventW(NULL, FALSE, FALSE, NULL);
  if (host->resize_event == NULL)
    return gy_get_last_error();
  return gy_pipe_create_pair(&host->input_io.handle, UV_WRITABLE_PIPE | UV_NONBLOCK_PIPE, input,
                             UV_READABLE_PIPE);
}

int gy_pty_open(const gy_pty_t* pty, void** console) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, load_conpty_functions);
  if (conpty.create == NULL)
    return UV_ENOSYS;
  uv_stream_t* stream = AS_STREAM(pty->stream);
  HANDLE input = INVALID_HANDLE_VALUE;
  HANDLE output = INVALID_HANDLE_VALUE;
  int error = open_stream(stream, &output);
  if (error == 0)
    error = create_console_host(stream, &input);
  if (error == 0)
    error = translate_hresult(conpty.create(get_console_size(pty), input, output, 0, console));
  if (error == 0)
    get_console_host(stream)->console = *console;
  // The host process has duplicates. These handles would prevent end of file on the output pipe.
  gy_io_close(&(gy_io_t){.handle = input, .fd = -1});
  gy_io_close(&(gy_io_t){.handle = output, .fd = -1});
  return error;
}

int gy_pty_watch_child(const gy_pty_t* pty, HANDLE child) {
  console_host_t* host = get_console_host(AS_STREAM(pty->stream));
  HANDLE self = GetCurrentProcess();
  if (!DuplicateHandle(self, child, self, &host->child, SYNCHRONIZE, FALSE, 0))
    return gy_get_last_error();
  host->control_thread = CreateThread(NULL, CONTROL_THREAD_STACK_SIZE, run_control_thread, host,
                                      STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
  return gy_check_success(host->control_thread != NULL);
}

int gy_os_pty_resize(const gy_pty_t* pty) {
  console_host_t* host = get_console_host(AS_STREAM(pty->stream));
  if (host == NULL)
    return UV_ENOTTY;
  ATOMIC_STORE(&host->size, (uint32_t)pty->columns << 16 | (uint32_t)pty->rows);
  return gy_check_success(SetEvent(host->resize_event));
}

gy_io_t* gy_pty_get_write_io(uv_stream_t* stream) {
  console_host_t* host = get_console_host(stream);
  return host != NULL ? &host->input_io : &stream->io_watcher;
}

// Both pipes are closed before the console is, so ClosePseudoConsole has no reader to wait for.
void gy_pty_close_console(uv_stream_t* stream) {
  console_host_t* host = get_console_host(stream);
  if (host == NULL)
    return;
  gy_pipe_get_state(stream)->console_host = NULL;
  gy_io_close(&host->input_io);
  if (host->control_thread == NULL) {
    if (host->console != NULL)
      conpty.close(host->console);
    free_console_host(host);
    return;
  }
  SetEvent(host->close_event);
  gy_operation_init(&host->thread_wait, stream->loop, AS_HANDLE(stream), on_control_thread_exit);
  gy_operation_wait_for_object(&host->thread_wait, host->control_thread);
}
