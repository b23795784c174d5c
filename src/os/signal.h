// Platform interface for catching signals. Any thread.
#ifndef GY_OS_SIGNAL_H
#define GY_OS_SIGNAL_H

#include "uv.h"

// Valid signal numbers are from 1 to SIGNAL_LIMIT - 1.
enum { SIGNAL_LIMIT = GY_SIGNAL_LIMIT };

typedef enum {
  CATCH_NEVER,   // Restore the action that the library's handler replaced.
  CATCH_ONCE,    // The platform may restore that action on the first delivery.
  CATCH_ALWAYS,  // Catch every delivery. Interrupted system calls restart.
} gy_catch_mode_t;

// Initializes the lock, and registers the fork handler that calls gy_signal_on_forked. Must be
// called before the other functions.
int gy_os_signal_init(void);

// Acquire and release the process-wide signal lock. While a thread holds it, that thread runs no
// signal handler, and no thread can fork.
void gy_os_signal_lock(void);
void gy_os_signal_unlock(void);

// Sets the action of `signum` according to `mode`. The caller holds the lock. Returns UV_EINVAL if
// the signal cannot be caught.
int gy_os_signal_set_catch_mode(int signum, gy_catch_mode_t mode);

// The platform calls the following functions.

// Called for each delivery of `signum`, from a signal handler or any thread, without the lock.
void gy_signal_on_delivery(int signum);

// Called in the child process after fork(2), with the lock held.
void gy_signal_on_forked(void);

#endif
