// Platform interface: a non-local jump that neither saves nor restores the signal mask. Any thread.
#ifndef GY_OS_JUMP_H
#define GY_OS_JUMP_H

#include <stdbool.h>

#include "base/compiler.h"
#include "os/loop.h"

// Where a call of uv_run resumes if its loop is closed.
typedef struct gy_run_exit_s gy_run_exit_t;

typedef bool (*gy_run_function_t)(gy_core_t* core, uv_run_mode mode, gy_run_exit_t* run_exit);

// Calls `run` with a new jump target, and returns its result, or false if the target is passed to
// gy_os_jump. Never dereferences `core`, which may have been freed by then.
bool gy_os_call_with_jump_target(gy_run_function_t run, gy_core_t* core, uv_run_mode mode);

NORETURN void gy_os_jump(gy_run_exit_t* run_exit);

#endif
