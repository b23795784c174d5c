/* Child processes on pseudo-terminals. */
#ifndef GYRE_PTY_H
#define GYRE_PTY_H

#include "../uv/pipe.h"
#include "../uv/process.h"

/** The maximum number of columns, and of rows, of a pseudo-terminal. */
#define GYRE_PTY_MAX_SIZE 32767

/**
 * Starts a child process as `uv_spawn` does, as the leader of a new session whose controlling
 * terminal is a new pseudo-terminal. Each of the child's descriptors 0, 1 and 2 that `options`
 * omits or sets to `UV_IGNORE` refers to that terminal.
 *
 * `terminal` becomes the master side: write keyboard input to it, and read the child's output from
 * it. Output can arrive after the exit callback, so read until `UV_EOF`. Closing `terminal` hangs
 * up the terminal, which on POSIX systems sends `SIGHUP` to the child.
 *
 * @param loop The loop that reports the child's exit.
 * @param process The handle to initialize. Close it with `uv_close` even if the call fails.
 * @param options The same options as for `uv_spawn`. They are not used after the call.
 * @param terminal An initialized pipe handle that is not open and not for IPC. A failed call does
 *     not open it.
 * @param columns The terminal's width in characters, from 1 to `GYRE_PTY_MAX_SIZE`.
 * @param rows The terminal's height in characters, from 1 to `GYRE_PTY_MAX_SIZE`.
 * @return 0 on success, or a negative error code, including any error of `uv_spawn`.
 * @retval UV_EINVAL `terminal` is NULL, closing, an IPC pipe or not a pipe; `columns` or `rows` is
 *     out of range; or `options` is invalid.
 * @retval UV_EBUSY `terminal` is already open.
 * @retval UV_ENOSPC, UV_EAGAIN The system has no free pseudo-terminal.
 * @retval UV_ENOSYS Windows is older than Windows 10 version 1809.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_spawn_pty(uv_loop_t* loop, uv_process_t* process,
                             const uv_process_options_t* options, uv_pipe_t* terminal, int columns,
                             int rows);

/**
 * Changes the size of a pseudo-terminal. On POSIX systems its foreground process group receives
 * `SIGWINCH`. On Windows the change takes effect shortly after the call returns.
 *
 * @param terminal A handle that `gyre_spawn_pty` opened.
 * @param columns The new width in characters, from 1 to `GYRE_PTY_MAX_SIZE`.
 * @param rows The new height in characters, from 1 to `GYRE_PTY_MAX_SIZE`.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL `terminal` is NULL or not a pipe, or `columns` or `rows` is out of range.
 * @retval UV_EBADF `terminal` is not open.
 * @retval UV_ENOTTY `terminal` was not opened by `gyre_spawn_pty`.
 * @thread The loop's thread.
 */
UV_EXTERN int gyre_pty_resize(uv_pipe_t* terminal, int columns, int rows);

#endif
