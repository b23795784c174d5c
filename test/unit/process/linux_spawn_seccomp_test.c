// Tests uv_spawn under a seccomp filter that fails one system call which libuv does not need.

#include "support/platform.h"
#include "support/seccomp.h"

static unsigned denied_syscall;
static unsigned denied_error;
static int64_t exit_status_sum;

static void record_exit_status(uv_process_t* process, int64_t status, int signal) {
  exit_status_sum += status;
}

// Spawns more children than the library opens pidfds for. Returns 0 if every exit status is
// delivered.
static int spawn_under_filter(void) {
  static uv_loop_t child_loop;
  static struct {
    uv_process_t process;
  } children[12];  // A bare array would make clang-tidy report the handle's padding.
  char* args[] = {"sh", "-c", "exit 3", NULL};
  uv_process_options_t options = {.file = "/bin/sh", .args = args, .exit_cb = record_exit_status};
  if (!deny_system_call(denied_syscall, denied_error) || uv_loop_init(&child_loop) < 0)
    return 1;
  for (size_t i = 0; i < COUNT_OF(children); i++) {
    if (uv_spawn(&child_loop, &children[i].process, &options) < 0)
      return 2;
  }
  uv_run(&child_loop, UV_RUN_DEFAULT);
  return exit_status_sum == 3 * COUNT_OF(children) ? 0 : 3;
}

static void spawn_falls_back_after_any_errno(void** state) {
  skip_if(is_emulated(), "qemu-user rejects seccomp filters");
  const unsigned syscalls[] = {
      SYS_waitid,
#ifdef SYS_pidfd_open
      SYS_pidfd_open,
#endif
#ifdef SYS_vfork
      SYS_vfork,
#endif
  };
  const unsigned errors[] = {ENOSYS, EPERM, EACCES, EINTR, EAGAIN};
  for (size_t i = 0; i < COUNT_OF(syscalls) * COUNT_OF(errors); i++) {
    denied_syscall = syscalls[i / COUNT_OF(errors)];
    denied_error = errors[i % COUNT_OF(errors)];
    assert_passes_in_child(spawn_under_filter);
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {TEST(spawn_falls_back_after_any_errno)};
  return RUN_TESTS(tests, argc, argv);
}
