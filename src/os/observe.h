// Platform interface: the symbols, stacks, signals, file identity and privilege checks that
// diagnostics need. Any thread.
#ifndef GY_OS_OBSERVE_H
#define GY_OS_OBSERVE_H

#include <stdbool.h>
#include <stdint.h>

#include "uv.h"

enum { SYMBOL_NAME_SIZE = 256, MODULE_PATH_SIZE = 4096 };

// A string that does not fit is truncated. An unknown string is empty.
typedef struct {
  char name[SYMBOL_NAME_SIZE];
  char module[MODULE_PATH_SIZE];  // The executable or shared library that has the function.
  uintptr_t offset;               // The function's address, relative to the module's load base.
} gy_symbol_location_t;

// Sets the members of `*location` that can be determined for the address `function`. The caller
// zero-initializes `*location`. May block on file I/O.
void gy_os_locate_function(uintptr_t function, gy_symbol_location_t* location);

// Sets `module` and `offset` without a lock of the dynamic loader, which a blocked thread may hold.
// Returns false if the platform cannot do that, or if `address` is not in code.
bool gy_os_find_module_without_lock(uintptr_t address, gy_symbol_location_t* location);

// Finds the function that demangles C++ names, so that gy_os_locate_function needs no lock of the
// dynamic loader for that. This call may take one.
void gy_os_prepare_symbol_lookup(void);

// Returns the `thread_id` of the calling thread for gy_os_capture_stack, without a system call.
uint64_t gy_os_get_thread_id(void);

// Stores the frames of another thread of this process in `functions`, innermost first: the address
// of each frame's function if that is known, or else an address inside it. Neither stops nor
// signals the thread, and takes no lock that it may hold. Returns the number of frames, at most
// `capacity`, or an error: UV_ENOSYS if the platform can never do this.
int gy_os_capture_stack(uint64_t thread_id, uintptr_t* functions, int capacity);

// Makes each delivery of `signum` call gy_signal_notify_listener instead of taking the default
// action. The program's handler is still called. One more call restores this after the program has
// replaced the action. Every call has the same `signum`, and follows gy_os_signal_init.
int gy_os_intercept_signal(int signum);

// Undoes gy_os_intercept_signal, before the library is unloaded.
void gy_os_restore_signal(int signum);

// Identifies an open file, so that reuse of its descriptor number can be detected.
typedef struct {
  uint64_t device;
  uint64_t inode;
  int64_t offset;
} gy_file_identity_t;

// Stores the identity of `*file`, which must only be written at explicit offsets. May replace
// `*file` with a duplicate descriptor, which remains open after an error.
int gy_os_file_record_identity(uv_file* file, gy_file_identity_t* identity);

// Returns UV_EBADF if `file` has been closed, even if its number has been reused. After any other
// error, the caller must still close `file`.
int gy_os_file_check_identity(uv_file file, const gy_file_identity_t* identity);

// Returns false if the process has more privileges than the user who set its environment, as a
// set-user-ID program does.
bool gy_os_environment_is_trusted(void);

#endif
