// Platform interface: thread operations that the public API does not provide directly. Any thread.
#ifndef GY_OS_THREAD_H
#define GY_OS_THREAD_H

#include <stdbool.h>

#include "uv.h"

typedef struct {
  uv_thread_cb entry;
  void* argument;
  uv_thread_t thread;  // For platforms on which a thread cannot obtain its own uv_thread_t.
} gy_thread_start_t;

// Starts a thread that calls gy_thread_run(start). A `stack_size` of 0 selects the stack size of
// the main thread.
int gy_os_thread_start(uv_thread_t* thread, size_t stack_size, gy_thread_start_t* start);

// Like uv_thread_create, for the library's own threads. The thread starts with every signal blocked
// except the synchronous fault signals.
int gy_os_thread_create_internal(uv_thread_t* thread, uv_thread_cb entry, void* argument);

// Frees `heap_start`, and calls its `entry` with its `argument`.
void gy_thread_run(gy_thread_start_t* heap_start);

// These implement the corresponding uv_thread_* functions, and receive validated arguments.
// `old_mask` may be NULL, and may alias `mask`.
int gy_os_thread_set_name(const char* name);
int gy_os_thread_get_name(uv_thread_t thread, char* name, size_t size);
int gy_os_thread_set_priority(uv_thread_t thread, int priority);
int gy_os_thread_get_priority(uv_thread_t thread, int* priority);
int gy_os_thread_set_affinity(uv_thread_t thread, const char* mask, char* old_mask, size_t size);
int gy_os_thread_get_affinity(uv_thread_t thread, char* mask, size_t size);

// Returns whether the caller is `thread`, which the library created. Unlike uv_thread_self, it
// allocates nothing when another thread calls it.
bool gy_os_thread_is_current(uv_thread_t thread);

// Yields the CPU to another runnable thread.
void gy_os_thread_yield(void);

// Sleeps for at least `duration_ns`, even if signals arrive or the program mocks the clock.
void gy_os_thread_sleep(uint64_t duration_ns);

// Disabling returns the previous cancellation state, which restoring takes as `state`. Both
// functions are async-signal-safe and preserve errno.
int gy_os_thread_disable_cancellation(void);
void gy_os_thread_restore_cancellation(int state);

// Runs `statement` with pthread_cancel deferred to a later cancellation point. Use it wherever
// cancellation would leave a lock held or a counter unbalanced, or leak a descriptor or a child
// process.
#define WITHOUT_CANCELLATION(statement)                            \
  do {                                                             \
    int cancellation_state_ = gy_os_thread_disable_cancellation(); \
    statement;                                                     \
    gy_os_thread_restore_cancellation(cancellation_state_);        \
  } while (0)

// Registers handlers as pthread_atfork does: each later fork calls `prepare`, and then `in_parent`
// or `in_child`. Any of them may be NULL. Only the forking thread exists in the child.
int gy_os_register_fork_handlers(void (*prepare)(void), void (*in_parent)(void),
                                 void (*in_child)(void));

#endif
