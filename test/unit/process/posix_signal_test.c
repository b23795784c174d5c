// Tests of uv_signal_t on POSIX systems: how signal dispositions are saved and restored, and the
// order of signal callbacks relative to I/O callbacks.
#include <unistd.h>

#include "support/platform.h"

static uv_signal_t first_handle;
static uv_signal_t second_handle;
static unsigned delivery_counts[NSIG];

static void send_signal(int signum, unsigned signal_count) {
  for (unsigned i = 0; i < signal_count; i++)
    assert_ok(raise(signum));
}

static void count_delivery(uv_signal_t* handle, int signum) {
  assert_int_equal(handle->signum, signum);
  delivery_counts[signum]++;
}

static void log_handle_name(uv_signal_t* handle, int signum) {
  log_event("%s", (const char*)handle->data);
}

static void init_signal_handles(void) {
  memset(delivery_counts, 0, sizeof delivery_counts);
  first_handle.data = "first";
  second_handle.data = "second";
  assert_ok(uv_signal_init(loop, &first_handle));
  assert_ok(uv_signal_init(loop, &second_handle));
}

static struct sigaction get_signal_action(int signum) {
  struct sigaction action;
  assert_ok(sigaction(signum, NULL, &action));
  return action;
}

static void log_readable(uv_poll_t* poll, int status, int events) {
  log_event("readable");
  uv_close(HANDLE(poll), NULL);
}

static void io_callbacks_run_before_signal_callbacks(void** state) {
  static uv_poll_t poll;
  int fds[2];
  init_signal_handles();
  assert_ok(uv_pipe(fds, 0, 0));
  assert_ok(uv_poll_init(loop, &poll, fds[0]));
  assert_ok(uv_poll_start(&poll, UV_READABLE, log_readable));
  assert_ok(uv_signal_start(&first_handle, log_handle_name, SIGUSR1));
  send_signal(SIGUSR1, 1);
  close(fds[1]);
  uv_run(loop, UV_RUN_ONCE);
  assert_event_log("readable first");
  close(fds[0]);
}

// Reads the kernel's SigCgt mask, because a sanitizer's sigaction interceptor returns only the
// action that the program last set.
static bool is_caught(int signum) {
  char line[256];
  unsigned long long caught_mask = 0;
  FILE* status_file = fopen("/proc/self/status", "re");
  assert_non_null(status_file);
  while (fgets(line, sizeof line, status_file) != NULL) {
    if (strncmp(line, "SigCgt:", 7) == 0)
      caught_mask = strtoull(line + 7, NULL, 16);
  }
  assert_ok(fclose(status_file));
  return (caught_mask >> (signum - 1)) & 1;
}

static void one_shot_restores_the_default_action_on_delivery(void** state) {
  skip_if(!LINUX_KERNEL || is_emulated(), "the test reads SigCgt from /proc/self/status");
  init_signal_handles();
  assert_ok(uv_signal_start_oneshot(&first_handle, count_delivery, SIGUSR1));
  assert_ok(uv_signal_start(&second_handle, count_delivery, SIGUSR1));
  assert_ok(uv_signal_stop(&second_handle));
  assert_true(is_caught(SIGUSR1));
  send_signal(SIGUSR1, 1);
  assert_false(is_caught(SIGUSR1));
  RUN_UNTIL(delivery_counts[SIGUSR1] == 1);
}

static void one_shot_does_not_reset_an_ignored_signal_to_default(void** state) {
  init_signal_handles();
  assert_true(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
  assert_ok(uv_signal_start_oneshot(&first_handle, count_delivery, SIGUSR1));
  send_signal(SIGUSR1, 2);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(delivery_counts[SIGUSR1], 1);
  assert_true(signal(SIGUSR1, SIG_DFL) == SIG_IGN);
}

static void handle_signal_in_program(int signum, siginfo_t* info, void* context) {
}

static void last_stop_restores_the_previous_action(void** state) {
  init_signal_handles();
  struct sigaction program_action = {.sa_sigaction = handle_signal_in_program,
                                     .sa_flags = SA_SIGINFO};
  assert_ok(sigaction(SIGUSR2, &program_action, NULL));
  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR2));
  assert_ok(uv_signal_start(&second_handle, count_delivery, SIGUSR2));
  assert_true(get_signal_action(SIGUSR2).sa_flags & SA_RESTART);
  assert_ok(uv_signal_stop(&first_handle));
  assert_true(get_signal_action(SIGUSR2).sa_sigaction != handle_signal_in_program);
  uv_close(HANDLE(&second_handle), NULL);
  assert_true(get_signal_action(SIGUSR2).sa_sigaction == handle_signal_in_program);
  assert_true(get_signal_action(SIGUSR2).sa_flags & SA_SIGINFO);
  assert_true(signal(SIGUSR2, SIG_DFL) != SIG_ERR);
}

static void stop_preserves_an_action_installed_after_start(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR2));
  assert_true(signal(SIGUSR2, SIG_IGN) != SIG_ERR);
  assert_ok(uv_signal_stop(&first_handle));
  assert_true(signal(SIGUSR2, SIG_DFL) == SIG_IGN);
}

static void failed_start_leaves_the_handle_and_action_unchanged(void** state) {
  init_signal_handles();
  for (unsigned allocation_limit = 0; allocation_limit < 2; allocation_limit++) {
    fail_allocations_after(allocation_limit);
    assert_status(uv_signal_start(&first_handle, count_delivery, SIGUSR1), UV_ENOMEM);
    assert_false(uv_is_active(HANDLE(&first_handle)));
    assert_true(get_signal_action(SIGUSR1).sa_handler == SIG_DFL);
  }
  allow_allocations();

  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR1));
  const int invalid_signals[] = {0, -1, NSIG, 4096, SIGKILL, SIGSTOP};
  for (size_t i = 0; i < COUNT_OF(invalid_signals); i++) {
    assert_status(uv_signal_start(&first_handle, log_handle_name, invalid_signals[i]), UV_EINVAL);
    assert_status(uv_signal_start_oneshot(&first_handle, log_handle_name, invalid_signals[i]),
                  UV_EINVAL);
  }
  uv_close(HANDLE(&second_handle), NULL);
  assert_status(uv_signal_start(&second_handle, count_delivery, SIGUSR1), UV_EINVAL);
  send_signal(SIGUSR1, 2);
  RUN_UNTIL(delivery_counts[SIGUSR1] == 2);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(io_callbacks_run_before_signal_callbacks),
      TEST(one_shot_restores_the_default_action_on_delivery),
      TEST(one_shot_does_not_reset_an_ignored_signal_to_default),
      TEST(last_stop_restores_the_previous_action),
      TEST(stop_preserves_an_action_installed_after_start),
      TEST(failed_start_leaves_the_handle_and_action_unchanged),
  };
  return RUN_TESTS(tests, argc, argv);
}
