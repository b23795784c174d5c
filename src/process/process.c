// Process handles. Loop thread only.
//
// A handle is active if and only if its `child` is not NULL.
#include "os/process.h"

#include "core/callback.h"
#include "gyre/pty.h"
#include "os/stream.h"
#include "os/thread.h"
#include "stream/simulated_tcp.h"

enum {
  // The child has started and has not been reaped, so `pid` still identifies it.
  PROCESS_OWNS_PID = HANDLE_FIRST_TYPE_FLAG,
};

enum {
  VALID_PROCESS_FLAGS = UV_PROCESS_SETUID | UV_PROCESS_SETGID | UV_PROCESS_DETACHED |
                        UV_PROCESS_WINDOWS_VERBATIM_ARGUMENTS | UV_PROCESS_WINDOWS_HIDE |
                        UV_PROCESS_WINDOWS_HIDE_CONSOLE | UV_PROCESS_WINDOWS_HIDE_GUI |
                        UV_PROCESS_WINDOWS_FILE_PATH_EXACT_NAME,
};

// The default upper bound of RLIMIT_NOFILE on Linux, which far exceeds that of other systems.
enum { STDIO_COUNT_LIMIT = 1 << 20 };

static void stop_watching(uv_handle_t* handle) {
  uv_process_t* process = (uv_process_t*)handle;
  if (process->child != NULL)
    gy_os_process_unwatch(process);
  gy_handle_deactivate(handle);
}

static void report_exit(uv_handle_t* handle) {
  uv_process_t* process = (uv_process_t*)handle;
  gy_exit_status_t result;
  if (process->child == NULL || !gy_os_process_reap(process, &result))
    return;
  process->flags &= ~(unsigned)PROCESS_OWNS_PID;
  stop_watching(handle);
  if (process->exit_cb != NULL)
    INVOKE_CALLBACK(process->loop, process->exit_cb, process, result.status, result.signal);
}

// Runs after fork(2). The watched process is a child of the original process, so the forked process
// can never reap it.
static int detach_after_fork(uv_handle_t* handle) {
  stop_watching(handle);
  return 0;
}

static const gy_handle_ops_t process_ops = {
    .close = stop_watching,
    .run_deferred = report_exit,
    .after_fork = detach_after_fork,
};

static bool is_usable_stream(const uv_stream_t* stream) {
  return stream != NULL && !gy_handle_is_closing((const uv_handle_t*)stream);
}

static bool is_valid_stdio(const uv_stdio_container_t* stdio) {
  switch (stdio->flags & (UV_CREATE_PIPE | UV_INHERIT_FD | UV_INHERIT_STREAM)) {
    case UV_IGNORE:
      return true;
    case UV_CREATE_PIPE:
      return is_usable_stream(stdio->data.stream) && stdio->data.stream->type == UV_NAMED_PIPE;
    case UV_INHERIT_FD:
      return stdio->data.fd >= 0;
    case UV_INHERIT_STREAM: {
      uv_os_fd_t unused;
      return is_usable_stream(stdio->data.stream) &&
             gy_get_simulated_connection(stdio->data.stream) == NULL &&
             uv_fileno(AS_HANDLE(stdio->data.stream), &unused) == 0;
    }
    default:
      return false;
  }
}

static bool are_options_valid(const uv_process_options_t* options) {
  if (options == NULL || options->file == NULL || (options->flags & ~(unsigned)VALID_PROCESS_FLAGS))
    return false;
  if (options->stdio_count < 0 || options->stdio_count >= STDIO_COUNT_LIMIT ||
      (options->stdio_count > 0 && options->stdio == NULL))
    return false;
  for (int i = 0; i < options->stdio_count; i++) {
    if (!is_valid_stdio(&options->stdio[i]))
      return false;
  }
  return true;
}

// Returns the handle flags for the parent's end of a pipe. `flags` describe the child's end, so the
// directions are swapped.
static unsigned get_parent_access_flags(uv_stdio_flags flags) {
  return (flags & UV_WRITABLE_PIPE ? HANDLE_READABLE : 0U) |
         (flags & UV_READABLE_PIPE ? HANDLE_WRITABLE : 0U);
}

int gy_process_open_pipes(const uv_process_options_t* options, gy_pipe_opener_t open_pipe,
                          void* context) {
  const uv_stdio_container_t* stdio = options->stdio;
  int error = 0;
  int processed_count = 0;
  for (; processed_count < options->stdio_count; processed_count++) {
    if (!(stdio[processed_count].flags & UV_CREATE_PIPE))
      continue;
    error = gy_os_stream_is_open(stdio[processed_count].data.stream)
                ? UV_EBUSY
                : open_pipe(context, processed_count);
    if (error < 0)
      break;
  }
  for (int i = 0; i < processed_count; i++) {
    if (!(stdio[i].flags & UV_CREATE_PIPE))
      continue;
    if (error < 0)
      gy_os_stream_close(stdio[i].data.stream);
    else
      stdio[i].data.stream->flags |= get_parent_access_flags(stdio[i].flags);
  }
  return error;
}

static void init_process(uv_loop_t* loop, uv_process_t* process) {
  gy_handle_init(loop, AS_HANDLE(process), UV_PROCESS, &process_ops);
  process->exit_cb = NULL;
  process->pid = 0;
  process->child = NULL;
}

static int spawn_process(uv_process_t* process, const uv_process_options_t* options,
                         const gy_pty_t* pty) {
  if (!are_options_valid(options))
    return UV_EINVAL;

  uv_process_options_t effective_options = *options;
  char* default_args[] = {(char*)options->file, NULL};
  if (options->args == NULL || options->args[0] == NULL)
    effective_options.args = default_args;
  int error = 0;
  WITHOUT_CANCELLATION(error = gy_os_process_spawn(process, &effective_options, pty));
  if (error < 0)
    return error;
  process->exit_cb = options->exit_cb;
  process->flags |= PROCESS_OWNS_PID;
  gy_handle_activate(AS_HANDLE(process));
  return 0;
}

int uv_spawn(uv_loop_t* loop, uv_process_t* process, const uv_process_options_t* options) {
  init_process(loop, process);
  return spawn_process(process, options, NULL);
}

static bool is_valid_pty(const gy_pty_t* pty) {
  return pty->stream != NULL && pty->stream->type == UV_NAMED_PIPE && pty->columns >= 1 &&
         pty->columns <= GYRE_PTY_MAX_SIZE && pty->rows >= 1 && pty->rows <= GYRE_PTY_MAX_SIZE;
}

int gyre_spawn_pty(uv_loop_t* loop, uv_process_t* process, const uv_process_options_t* options,
                   uv_pipe_t* terminal, int columns, int rows) {
  init_process(loop, process);
  gy_pty_t pty = {terminal, columns, rows};
  uv_stream_t* stream = AS_STREAM(terminal);
  if (!is_valid_pty(&pty) || !is_usable_stream(stream) || terminal->ipc)
    return UV_EINVAL;
  if (gy_os_stream_is_open(stream))
    return UV_EBUSY;
  int error = spawn_process(process, options, &pty);
  if (error < 0)
    gy_os_stream_close(stream);
  else
    stream->flags |= HANDLE_READABLE | HANDLE_WRITABLE;
  return error;
}

int gyre_pty_resize(uv_pipe_t* terminal, int columns, int rows) {
  gy_pty_t pty = {terminal, columns, rows};
  if (!is_valid_pty(&pty))
    return UV_EINVAL;
  return gy_os_stream_is_open(AS_STREAM(terminal)) ? gy_os_pty_resize(&pty) : UV_EBADF;
}

int uv_process_kill(uv_process_t* process, int signum) {
  return process->flags & PROCESS_OWNS_PID ? gy_os_process_kill(process, signum) : UV_ESRCH;
}

uv_pid_t uv_process_get_pid(const uv_process_t* process) {
  return process->pid;
}
