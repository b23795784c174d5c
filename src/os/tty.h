// Platform interface for the terminal-specific operations of a stream. Loop thread only, except
// where noted.
//
// The platform also defines uv_guess_handle, uv_tty_set_vterm_state and uv_tty_get_vterm_state.
#ifndef GY_OS_TTY_H
#define GY_OS_TTY_H

#include "uv.h"

// Opens the stream as documented for uv_tty_init, and sets those of HANDLE_READABLE,
// HANDLE_WRITABLE and HANDLE_TTY_NOT_REOPENED that apply. On error the stream is not open, and `fd`
// is not closed.
int gy_os_tty_open(uv_tty_t* tty, uv_file fd);

// Stores in `*device` a number that identifies the terminal that `fd` refers to. Any thread;
// async-signal-safe; preserves errno.
int gy_os_tty_get_device(uv_os_fd_t fd, uint64_t* device);

// Stores the terminal's current settings in `*settings`.
int gy_os_tty_get_settings(const uv_tty_t* tty, gy_terminal_settings_t* settings);

// Applies `settings` immediately. Any thread; async-signal-safe; preserves errno.
int gy_os_tty_restore_settings(uv_os_fd_t fd, const gy_terminal_settings_t* settings);

// Switches the terminal from `tty->mode` to `mode`; the caller then updates `tty->mode`. At least
// one of the two is not UV_TTY_MODE_NORMAL, and `tty->normal_settings` is valid. Does not wait for
// pending output.
int gy_os_tty_set_mode(uv_tty_t* tty, uv_tty_mode_t mode);

int gy_os_tty_get_size(const uv_tty_t* tty, int* width, int* height);

#endif
