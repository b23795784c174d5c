// Pseudo-consoles, for the spawn code and the pipe driver. Loop thread only.
#ifndef GY_WIN_STREAM_PTY_H
#define GY_WIN_STREAM_PTY_H

#include "os/process.h"

// Opens `pty->stream` on a new pseudo-console, and stores the console in `*console` for the child's
// attribute list. The stream may be open even after an error.
int gy_pty_open(const gy_pty_t* pty, void** console);

// Starts the thread that closes the console when `child` exits, which ends the stream's input.
int gy_pty_watch_child(const gy_pty_t* pty, HANDLE child);

// Returns the `gy_io_t` to which a pipe stream writes: the console's input pipe if it has a
// pseudo-console, and otherwise its own.
gy_io_t* gy_pty_get_write_io(uv_stream_t* stream);

// Called when a pipe stream closes. Closes its pseudo-console, if it has one.
void gy_pty_close_console(uv_stream_t* stream);

#endif
