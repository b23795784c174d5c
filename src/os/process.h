// Platform interface for child processes. Loop thread only.
//
// When a child may have exited, the platform calls gy_handle_defer for its handle from the poll
// phase. Output that was ready in the same loop iteration is therefore read before the exit
// callback runs.
#ifndef GY_OS_PROCESS_H
#define GY_OS_PROCESS_H

#include <stdbool.h>

#include "uv.h"

typedef struct {
  int64_t status;
  int signal;
} gy_exit_status_t;

// A pseudo-terminal: the stream for its master side, and a validated window size.
typedef struct {
  uv_pipe_t* stream;
  int columns;
  int rows;
} gy_pty_t;

// Opens the stdio pipes, starts the program, and sets `process->pid` and `process->child`.
// `options` is validated, and `options->args` is not empty. On error no child process remains, and
// the pipes stay open only if the error came from starting the program.
//
// `pty` may be NULL. `pty->stream` is opened before the pipes, and may remain open after any error.
int gy_os_process_spawn(uv_process_t* process, const uv_process_options_t* options,
                        const gy_pty_t* pty);

// Records whether the process has a language runtime that needs its fork handlers to run in each
// child. May wait for the loader's lock. Any thread.
void gy_os_process_detect_runtime(void);

// Sets the window size of `pty->stream`, which must be open. Returns UV_ENOTTY if
// gy_os_process_spawn did not open it as a pseudo-terminal.
int gy_os_pty_resize(const gy_pty_t* pty);

// If the child has exited, reaps it, fills in `*result` and returns true. Otherwise returns false
// and continues to watch it.
bool gy_os_process_reap(uv_process_t* process, gy_exit_status_t* result);

// Stops watching the child, frees `process->child` and sets it to NULL.
void gy_os_process_unwatch(uv_process_t* process);

// Like uv_kill, for a child that has not been reaped. `process->child` may be NULL.
int gy_os_process_kill(uv_process_t* process, int signum);

// Connects the stream of `options->stdio[index]`, which is not open, to a new pipe, and stores the
// child's end in `context`. On error the stream is unchanged.
typedef int (*gy_pipe_opener_t)(void* context, int index);

// Called by the platform. Opens the stream of every UV_CREATE_PIPE entry with `open_pipe`, which
// receives `context`. On error it closes the streams that it has opened.
int gy_process_open_pipes(const uv_process_options_t* options, gy_pipe_opener_t open_pipe,
                          void* context);

#endif
