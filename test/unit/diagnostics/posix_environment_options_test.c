// Tests of GYRE_EXPLAIN_ON and GYRE_STATS. A process reads them once, so each scenario runs in a
// child of a process that has no loop. A scenario waits for the output that it expects.
#include <sys/wait.h>
#include <unistd.h>

#include "base/signal_name.h"
#include "support/symbols.h"

static uv_timer_t timer;

static const char* read_output(int fd) {
  static char output[16384];
  ssize_t size = pread(fd, output, sizeof output - 1, 0);
  output[size > 0 ? size : 0] = '\0';
  return output;
}

static void wait_for_child(pid_t pid) {
  int status = -1;
  assert_int_equal(waitpid(pid, &status, 0), pid);
  assert_int_equal(status, 0);
}

// Returns what `scenario` and the library's shutdown print to stderr.
static const char* run_scenario(const char* variable, const char* value, void (*scenario)(void)) {
  FILE* file = tmpfile();
  assert_non_null(file);
  pid_t pid = fork();
  if (pid == 0) {
    alarm(60);
    dup2(fileno(file), STDERR_FILENO);
    setenv(variable, value, 1);
    scenario();
    uv_library_shutdown();
    _exit(0);
  }
  wait_for_child(pid);
  const char* output = read_output(fileno(file));
  assert_ok(fclose(file));
  return output;
}

static void wait_for_output(const char* substring) {
  while (strstr(read_output(STDERR_FILENO), substring) == NULL)
    uv_sleep(1);
}

static void ignore_timer(uv_timer_t* handle) {
}

static void run_timer(uv_loop_t* target_loop, uv_timer_cb callback, const char* label) {
  uv_timer_init(target_loop, &timer);
  gyre_handle_set_label(HANDLE(&timer), label);
  uv_timer_start(&timer, callback, 0, 0);
  uv_run(target_loop, UV_RUN_DEFAULT);
  uv_close(HANDLE(&timer), NULL);
  uv_run(target_loop, UV_RUN_DEFAULT);
}

static void run_short_timer(void) {
  run_timer(uv_default_loop(), ignore_timer, "short");
}

static void signal_names_are_parsed_as_typed(void** state) {
  assert_int_equal(gy_parse_signal("USR2"), SIGUSR2);
  assert_int_equal(gy_parse_signal(" sigUsr2\r\n"), SIGUSR2);
  assert_int_equal(gy_parse_signal(" 2 "), SIGINT);
  assert_status(gy_parse_signal("kill"), UV_ENOTSUP);
  assert_status(gy_parse_signal("9"), UV_ENOTSUP);
  assert_status(gy_parse_signal("USR22"), UV_EINVAL);
  assert_status(gy_parse_signal("0"), UV_EINVAL);
  assert_status(gy_parse_signal("1000"), UV_EINVAL);
  assert_status(gy_parse_signal(NULL), UV_EINVAL);
}

static void invalid_values_are_reported(void** state) {
  const char* output = run_scenario("GYRE_EXPLAIN_ON", "USR3", run_short_timer);
  assert_contains(output, "ignoring GYRE_EXPLAIN_ON: not the name");
  output = run_scenario("GYRE_STATS", "yes", run_short_timer);
  assert_string_equal(output, "gyre: ignoring GYRE_STATS: not 0 or 1\n");
}

// GYRE_EXPLAIN_ON.

static void raise_signal_and_block(uv_timer_t* handle) {
  (void)raise(SIGUSR2);
  wait_for_output("blocked in the timers phase");
  wait_for_output("no thread is in uv_run");
}

static void block_one_loop_and_never_run_another(void) {
  static uv_loop_t idle_loop;
  uv_loop_init(&idle_loop);
  (void)signal(SIGUSR2, SIG_DFL);
  run_timer(uv_default_loop(), raise_signal_and_block, NULL);
  uv_loop_close(&idle_loop);
  uv_loop_close(uv_default_loop());
}

static void blocked_loop_is_reported_and_responds_later(void** state) {
  const char* output =
      run_scenario("GYRE_EXPLAIN_ON", "usr2", block_one_loop_and_never_run_another);
  assert_contains(output, "gyre: loops of process ");
  assert_contains(strstr(output, "blocked"), "is not alive");
}

static volatile sig_atomic_t handler_call_count;
static struct sigaction replaced_action;

static void count_signal(int signum) {
  handler_call_count = handler_call_count + 1;
}

static void count_and_forward_signal(int signum, siginfo_t* info, void* context) {
  count_signal(signum);
  replaced_action.sa_sigaction(signum, info, context);
}

static void count_signal_callback(uv_signal_t* handle, int signum) {
  count_signal(signum);
}

// Raises the signal while the timer with `label` is all that the loop waits for.
static void request_explanation(const char* label) {
  gyre_handle_set_label(HANDLE(&timer), label);
  (void)raise(SIGUSR2);
  while (strstr(read_output(STDERR_FILENO), label) == NULL)
    uv_run(uv_default_loop(), UV_RUN_ONCE);
}

static void use_signal_in_program(void) {
  static uv_signal_t handle;
  (void)signal(SIGUSR2, count_signal);
  uv_timer_init(uv_default_loop(), &timer);
  uv_timer_start(&timer, ignore_timer, 3600000, 0);
  struct sigaction action = {.sa_sigaction = count_and_forward_signal, .sa_flags = SA_SIGINFO};
  sigaction(SIGUSR2, &action, &replaced_action);
  uv_run(uv_default_loop(), UV_RUN_NOWAIT);
  request_explanation("with handlers");

  uv_signal_init(uv_default_loop(), &handle);
  uv_signal_start_oneshot(&handle, count_signal_callback, SIGUSR2);
  request_explanation("with a handle");
  uv_run(uv_default_loop(), UV_RUN_NOWAIT);
  request_explanation("after the handle");
  (void)fprintf(stderr, "%d calls\n", (int)handler_call_count);
}

static void program_still_receives_the_signal(void** state) {
  const char* output = run_scenario("GYRE_EXPLAIN_ON", "SIGUSR2", use_signal_in_program);
  assert_contains(output, "\n5 calls\n");
}

// GYRE_STATS.

static void sleep_in_timer(uv_timer_t* handle) {
  uv_sleep(2);
}

static void run_many_loops(void) {
  uv_default_loop();
  for (int i = 0; i < 10; i++) {
    uv_loop_t* closed_loop = uv_loop_new();
    run_timer(closed_loop, sleep_in_timer, "line\nbreak");
    uv_loop_delete(closed_loop);
  }
}

static void stats_cover_closed_and_open_loops(void** state) {
  const char* output = run_scenario("GYRE_STATS", " 1 ", run_many_loops);
  assert_contains(output, "\"posix_environment_options_test\"\n  loop ");
  assert_contains(output, "other loops (7): ");
  assert_contains(output, "sleep_in_timer \"line\\x0abreak\"\n");
  assert_contains(output, "lag: p50 ");
  assert_null(strstr(output, "thread pool"));
}

static void fork_after_running(void) {
  run_timer(uv_default_loop(), ignore_timer, "parent");
  for (int uses_loop = 0; uses_loop <= 1; uses_loop++) {
    pid_t pid = fork();
    if (pid == 0) {
      if (uses_loop && uv_loop_fork(uv_default_loop()) == 0)
        run_timer(uv_default_loop(), sleep_in_timer, "child");
      uv_library_shutdown();
      _exit(0);
    }
    waitpid(pid, NULL, 0);
  }
}

static void forked_child_reports_only_its_own_stats(void** state) {
  const char* output = run_scenario("GYRE_STATS", "1", fork_after_running);
  const char* parent_report = strstr(output + 1, "gyre: statistics");
  assert_non_null(parent_report);
  assert_null(strstr(parent_report + 1, "gyre: statistics"));
  assert_contains(output, "\"child\"");
  assert_null(strstr(parent_report, "\"child\""));
  assert_ptr_equal(strstr(output, "\"parent\""), strstr(parent_report, "\"parent\""));
}

static void sleep_in_job(uv_work_t* request) {
  uv_sleep(40);
}

static void queue_jobs_on_one_worker(void) {
  static uv_work_t jobs[6];
  setenv("UV_THREADPOOL_SIZE", "1", 1);
  for (size_t i = 0; i < COUNT_OF(jobs); i++)
    uv_queue_work(uv_default_loop(), &jobs[i], sleep_in_job, NULL);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static void run_jobs_sequentially(void) {
  static uv_work_t job;
  for (int i = 0; i < 2; i++) {
    uv_queue_work(uv_default_loop(), &job, sleep_in_job, NULL);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  }
}

static void only_a_saturated_pool_is_called_the_bottleneck(void** state) {
  const char* output = run_scenario("GYRE_STATS", "1", queue_jobs_on_one_worker);
  assert_contains(output, "The thread pool was the bottleneck");
  assert_contains(output, "UV_THREADPOOL_SIZE above 1.");
  output = run_scenario("GYRE_STATS", "1", run_jobs_sequentially);
  assert_contains(output, "    work                 2          1 ");
  assert_null(strstr(output, "bottleneck"));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(signal_names_are_parsed_as_typed),
      cmocka_unit_test(invalid_values_are_reported),
      cmocka_unit_test(blocked_loop_is_reported_and_responds_later),
      cmocka_unit_test(program_still_receives_the_signal),
      cmocka_unit_test(stats_cover_closed_and_open_loops),
      cmocka_unit_test(forked_child_reports_only_its_own_stats),
      cmocka_unit_test(only_a_saturated_pool_is_called_the_bottleneck),
  };
  return RUN_TESTS(tests, argc, argv);
}
