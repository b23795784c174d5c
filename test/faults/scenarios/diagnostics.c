// Fault injection scenarios for gyre_loop_explain, the watchdog and tracing.

#include <fcntl.h>
#include <stdio.h>

#include "diagnostics/exit_stats.h"
#include "diagnostics/explain_signal.h"
#include "faults/scenario.h"
#include "gyre.h"
#include "os/observe.h"
#include "system/library.h"

static bool has_fired;
static uv_sem_t stall_semaphore;
static bool has_stall_symbol;

static void observed_callback(uv_timer_t* timer) {
  has_fired = true;
  if (timer->data != NULL)
    uv_sem_wait(timer->data);
}

static void start_timer(uv_sem_t* semaphore) {
  uv_timer_t* timer = NEW(uv_timer_t);
  timer->data = semaphore;
  has_fired = false;
  TRY(uv_timer_init(loop, timer));
  TRY(gyre_handle_set_label((uv_handle_t*)timer, "label"));
  TRY(uv_timer_start(timer, observed_callback, 0, 0));
}

// If symbol lookup fails, the library prints the address instead. The scenario treats that as an
// error.
static void check_file_has_symbol(const char* path) {
  static char contents[1 << 16];
  int fd = open(path, O_RDONLY);
  ssize_t length = read(fd, contents, sizeof contents - 1);
  close(fd);
  contents[length > 0 ? length : 0] = '\0';
  TRY_ONCE(strstr(contents, "observed_callback") != NULL ? 0 : UV_EIO);
}

static void test_loop_explain(void) {
  start_timer(NULL);
  FILE* stream = fopen("explanation", "w");
  TRY(gyre_loop_explain(loop, stream));
  REQUIRE(fclose(stream) == 0);
  check_file_has_symbol("explanation");
}

static void on_stall(const gyre_stall_t* stall, void* unused) {
  has_stall_symbol = strstr(stall->function, "observed_callback") != NULL;
  uv_sem_post(&stall_semaphore);
}

static void test_watchdog(void) {
  TRY(uv_sem_init(&stall_semaphore, 0));
  TRY(gyre_watchdog_start(loop, 1, on_stall, NULL));
  start_timer(&stall_semaphore);
  RUN_UNTIL(has_fired);
  gyre_watchdog_stop(loop);
  TRY_ONCE(has_stall_symbol ? 0 : UV_EIO);
}

// Each frame takes dozens of reads, so this captures one, and other scenarios run without /proc.
static void test_stack_capture(void) {
  uintptr_t function = 0;
  int result = gy_os_capture_stack(gy_os_get_thread_id(), &function, 1);
  TRY_ONCE(result == UV_ENOSYS ? 0 : result);
}

static void test_tracing(void) {
  gyre_loop_figures_t stats;
  TRY(gyre_trace_start("trace", 0));
  TRY(gyre_trace_measure(loop, 1));
  TRY(gyre_trace_begin_span(loop, "span"));
  start_timer(NULL);
  gyre_trace_end_span(loop);
  RUN_UNTIL(has_fired);
  TRY(gyre_trace_figures(loop, &stats));
  CHECK_RESULT(gyre_trace_stop());
  check_file_has_symbol("trace");
}

// uv_loop_init prints these errors instead of returning them.
static void test_environment_options(void) {
  TRY(gy_explain_signal_start(loop->core, SIGUSR2));
  TRY(gy_exit_stats_start(loop->core));
  gy_register_shutdown_hook(GLOBAL_STATS, NULL);  // Every run would print a report.
  start_timer(NULL);
  RUN_UNTIL(has_fired);
}

const scenario_t diagnostics_scenarios[] = {
    {"loop_explain", test_loop_explain, NULL},
    {"watchdog", test_watchdog, " procfs "},
    {"stack_capture", test_stack_capture, NULL},
    {"tracing", test_tracing, " procfs "},
    {"environment_options", test_environment_options, NULL},
    {0},
};
