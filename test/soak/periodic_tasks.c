// Raises signals and spawns child processes concurrently with the traffic. Each signal must be
// delivered exactly once, and each child's output and exit status must match its argument.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "soak/soak.h"

enum { MAX_CHILD_COUNT = 4, INTERVAL_MS = 5 };

typedef struct {
  uv_process_t process;
  uv_pipe_t pipe;
  int exit_status;
  char argument[8];  // `exit_status` in decimal.
  char output[8];
  unsigned output_length;
  unsigned open_handle_count;
} child_t;

static uv_timer_t timer;
static uv_signal_t watchers[2];
static uint64_t raised_signal_count;
static unsigned child_count;

static void on_signal(uv_signal_t* watcher, int signum) {
  REQUIRE(++totals.signals <= raised_signal_count);
}

static void on_closed(uv_handle_t* handle) {
  child_t* child = handle->data;
  if (--child->open_handle_count > 0)
    return;
  free(child);
  child_count--;
  totals.children++;
}

static void on_child_exit(uv_process_t* process, int64_t status, int signal) {
  REQUIRE(status == ((child_t*)process)->exit_status && signal == 0);
  uv_close(HANDLE(process), on_closed);
}

static void allocate_output_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  child_t* child = handle->data;
  *buf = uv_buf_init(child->output + child->output_length,
                     sizeof child->output - 1 - child->output_length);
}

static void on_output(uv_stream_t* stream, ssize_t count, const uv_buf_t* buf) {
  child_t* child = stream->data;
  if (count >= 0) {
    child->output_length += (unsigned)count;
    return;
  }
  REQUIRE(count == UV_EOF);
  REQUIRE(strcmp(child->output, child->argument) == 0);
  uv_close(HANDLE(stream), on_closed);
}

static void spawn_child(void) {
  child_t* child = malloc(sizeof *child);
  *child = (child_t){.process.data = child,
                     .pipe.data = child,
                     .exit_status = (int)random_below(100),
                     .open_handle_count = 2};
  (void)snprintf(child->argument, sizeof child->argument, "%d", child->exit_status);
  char* args[] = {"sh", "-c", "printf $0; exit $0", child->argument, NULL};
  uv_stdio_container_t stdio[] = {{UV_IGNORE, {NULL}},
                                  {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {STREAM(&child->pipe)}}};
  uv_process_options_t options = {
      .exit_cb = on_child_exit, .file = "sh", .args = args, .stdio = stdio, .stdio_count = 2};
  child_count++;
  REQUIRE(uv_pipe_init(timer.loop, &child->pipe, 0) == 0);
  REQUIRE(uv_spawn(timer.loop, &child->process, &options) == 0);
  REQUIRE(uv_read_start(STREAM(&child->pipe), allocate_output_buffer, on_output) == 0);
}

static void run_periodic_tasks(uv_timer_t* unused) {
  if (is_paused)
    return;
  // Each signal is delivered before `raise` returns, so the kernel coalesces none.
  for (uint64_t burst = random_below(20); burst > 0; burst--, raised_signal_count++)
    REQUIRE(raise(watchers[random_below(2)].signum) == 0);
  while (child_count < MAX_CHILD_COUNT)
    spawn_child();
}

void start_periodic_tasks(void) {
  for (int i = 0; i < 2; i++) {
    REQUIRE(uv_signal_init(uv_default_loop(), &watchers[i]) == 0);
    REQUIRE(uv_signal_start(&watchers[i], on_signal, i == 0 ? SIGUSR1 : SIGUSR2) == 0);
  }
  REQUIRE(uv_timer_init(uv_default_loop(), &timer) == 0);
  REQUIRE(uv_timer_start(&timer, run_periodic_tasks, 0, INTERVAL_MS) == 0);
}

bool are_periodic_tasks_idle(void) {
  return child_count == 0 && totals.signals == raised_signal_count;
}
