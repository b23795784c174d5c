// For systems where every child runs gy_exec_child. Linux has vfork(2), which is as fast as
// posix_spawn(3) and supports more options. On an unknown system, posix_spawn may not report the
// error of a failed exec. Any thread.
#include "unix/process/exec.h"

pid_t gy_try_posix_spawn(const gy_spawn_context_t*) {
  return 0;
}
