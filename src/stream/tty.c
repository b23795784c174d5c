// TTY handles: streams with a terminal mode and a window size. Loop thread only, except
// uv_tty_reset_mode.
#include "os/tty.h"

#include "base/atomic.h"
#include "base/list.h"
#include "base/memory.h"
#include "os/thread.h"
#include "stream/stream.h"

// A handle has one entry from its first mode change until uv_close. The entry is allocated
// separately because programs call uv_tty_reset_mode at exit, after freeing unclosed handles.
typedef struct gy_saved_terminal_s {
  gy_link_t link;
  uv_os_fd_t fd;
  uint64_t device;
  bool is_mode_changed;             // The handle's mode is not UV_TTY_MODE_NORMAL.
  gy_terminal_settings_t settings;  // The same in all entries of one device.
} saved_terminal_t;

// A spin lock, because uv_tty_reset_mode may run in a signal handler, which cannot lock a mutex.
static int is_locked;  // Atomic. Guards `saved_terminals` and its entries.
static gy_link_t saved_terminals = {&saved_terminals, &saved_terminals};  // Oldest first.

static bool try_lock_entries(void) {
  return !ATOMIC_EXCHANGE(&is_locked, 1);
}

static void lock_entries(void) {
  while (!try_lock_entries())
    gy_os_thread_yield();
}

static void unlock_entries(void) {
  ATOMIC_STORE(&is_locked, 0);
}

static saved_terminal_t* get_entry(gy_link_t* link) {
  return CONTAINER_OF(link, saved_terminal_t, link);
}

static saved_terminal_t* find_oldest_entry(uint64_t device) {
  LIST_FOR_EACH (link, &saved_terminals) {
    if (get_entry(link)->device == device)
      return get_entry(link);
  }
  return NULL;
}

static int add_entry(uv_tty_t* tty) {
  saved_terminal_t initial_entry = {.settings = tty->normal_settings};
  int error = uv_fileno(AS_HANDLE(tty), &initial_entry.fd);
  if (error == 0)
    error = gy_os_tty_get_device(initial_entry.fd, &initial_entry.device);
  if (error < 0)
    return error;
  saved_terminal_t* entry = gy_malloc(sizeof *entry);
  if (entry == NULL)
    return UV_ENOMEM;
  *entry = initial_entry;
  lock_entries();
  // Another handle may have put the terminal in raw mode already.
  const saved_terminal_t* oldest = find_oldest_entry(entry->device);
  if (oldest != NULL)
    entry->settings = oldest->settings;
  list_append(&saved_terminals, &entry->link);
  unlock_entries();
  tty->extra.tty.saved_terminal = entry;
  return 0;
}

static int save_normal_settings(uv_tty_t* tty) {
  int error = gy_os_tty_get_settings(tty, &tty->normal_settings);
  return error == 0 && tty->extra.tty.saved_terminal == NULL ? add_entry(tty) : error;
}

// Applies the saved settings. Returns UV_EBADF if the program has reused the descriptor number for
// another terminal.
static int restore_terminal(const saved_terminal_t* entry) {
  uint64_t device = 0;
  int error = gy_os_tty_get_device(entry->fd, &device);
  if (error < 0)
    return error;
  return device == entry->device ? gy_os_tty_restore_settings(entry->fd, &entry->settings)
                                 : UV_EBADF;
}

int uv_tty_reset_mode(void) {
  if (!try_lock_entries())
    return UV_EBUSY;
  int first_error = 0;
  // Newest first, so the oldest settings prevail if one terminal has two device numbers.
  for (gy_link_t* link = saved_terminals.previous; link != &saved_terminals;
       link = link->previous) {
    int error = restore_terminal(get_entry(link));
    if (first_error == 0)
      first_error = error;
  }
  unlock_entries();
  return first_error;
}

static void restore_and_remove_entry(saved_terminal_t* entry) {
  lock_entries();
  const saved_terminal_t* oldest = find_oldest_entry(entry->device);
  if (entry == oldest || (entry->is_mode_changed && !oldest->is_mode_changed))
    restore_terminal(entry);
  list_remove(&entry->link);
  unlock_entries();
  gy_free(entry);
}

static void close_tty(uv_handle_t* handle) {
  if (handle->extra.tty.saved_terminal != NULL)
    restore_and_remove_entry(handle->extra.tty.saved_terminal);
  gy_stream_close(handle);
}

static const gy_handle_ops_t tty_ops = {
    .close = close_tty,
    .finish_close = gy_stream_finish_close,
    .run_deferred = gy_stream_run_deferred,
    .get_io = gy_stream_get_io,
};

int uv_tty_init(uv_loop_t* loop, uv_tty_t* tty, uv_file fd, int unused) {
  (void)unused;
  uv_handle_type type = uv_guess_handle(fd);
  if (type == UV_FILE || type == UV_UNKNOWN_HANDLE)
    return UV_EINVAL;
  gy_stream_init(loop, AS_STREAM(tty), UV_TTY, &tty_ops);
  tty->mode = UV_TTY_MODE_NORMAL;
  int error = 0;
  WITHOUT_CANCELLATION(error = gy_os_tty_open(tty, fd));
  if (error < 0)
    gy_handle_undo_init(AS_HANDLE(tty));
  return error;
}

int uv_tty_set_mode(uv_tty_t* tty, uv_tty_mode_t mode) {
  if ((unsigned)mode > UV_TTY_MODE_RAW_VT)
    return UV_EINVAL;
  if (gy_handle_is_closing(AS_HANDLE(tty)))
    return UV_EBADF;
  // Any other mode is applied even if it is unchanged, because uv_tty_reset_mode or a child process
  // may have changed the terminal's settings.
  if (mode == UV_TTY_MODE_NORMAL && tty->mode == UV_TTY_MODE_NORMAL)
    return 0;
  int error = tty->mode == UV_TTY_MODE_NORMAL ? save_normal_settings(tty) : 0;
  if (error == 0)
    error = gy_os_tty_set_mode(tty, mode);
  if (error < 0)
    return error;
  tty->mode = mode;
  lock_entries();
  tty->extra.tty.saved_terminal->is_mode_changed = mode != UV_TTY_MODE_NORMAL;
  unlock_entries();
  return 0;
}

int uv_tty_get_winsize(uv_tty_t* tty, int* width, int* height) {
  if (width == NULL || height == NULL)
    return UV_EINVAL;
  return gy_handle_is_closing(AS_HANDLE(tty)) ? UV_EBADF : gy_os_tty_get_size(tty, width, height);
}
