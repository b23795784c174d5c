// Non-local jumps on POSIX systems. On macOS and the BSDs, plain setjmp makes a system call to save
// the signal mask. Any thread.
#include "os/jump.h"

#include <setjmp.h>

struct gy_run_exit_s {
  sigjmp_buf buffer;
};

bool gy_os_call_with_jump_target(gy_run_function_t run, gy_core_t* core, uv_run_mode mode) {
  gy_run_exit_t run_exit;
  if (sigsetjmp(run_exit.buffer, 0) != 0)
    return false;
  return run(core, mode, &run_exit);
}

void gy_os_jump(gy_run_exit_t* run_exit) {
  siglongjmp(run_exit->buffer, 1);
}
