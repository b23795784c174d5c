// Fault injection scenarios for child processes.

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "faults/scenario.h"
#include "gyre.h"

static struct {
  uv_process_t* process;
  bool is_running;
  int64_t status;
  int signal;
  char output[64];
  size_t output_length;
  bool has_output_eof;
} child;

static void on_child_exit(uv_process_t* process, int64_t status, int signal) {
  REQUIRE(child.is_running);
  child.is_running = false;
  child.status = status;
  child.signal = signal;
  CHECK_RESULT(status);
}

// A handle whose spawn failed must be closed and cannot be reused, so each attempt allocates one.
static int spawn_with_terminal(uv_pipe_t* terminal, uv_process_options_t options) {
  memset(&child, 0, sizeof child);
  child.process = NEW(uv_process_t);
  options.exit_cb = on_child_exit;
  int error = terminal != NULL ? gyre_spawn_pty(loop, child.process, &options, terminal, 80, 24)
                               : uv_spawn(loop, child.process, &options);
  child.is_running = error == 0;
  return error;
}

static int spawn_child(uv_process_options_t options) {
  return spawn_with_terminal(NULL, options);
}

static void wait_for_exit(void) {
  ALWAYS_RUN_UNTIL(!child.is_running);
}

static void allocate_output_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  *buf = uv_buf_init(child.output + child.output_length,
                     (unsigned)(sizeof child.output - child.output_length));
}

static void on_output(uv_stream_t* stream, ssize_t count, const uv_buf_t* buf) {
  if (count == UV_EOF)
    child.has_output_eof = true;
  else if (CHECK_RESULT(count))
    child.output_length += (size_t)count;
}

static void test_spawn_with_pipes(void) {
  uv_pipe_t* pipes[] = {NEW(uv_pipe_t), NEW(uv_pipe_t)};
  uv_stdio_container_t stdio[5] = {{UV_IGNORE, {NULL}}};
  for (int i = 0; i < 2; i++) {
    TRY(uv_pipe_init(loop, pipes[i], 0));
    stdio[i + 1] = (uv_stdio_container_t){UV_CREATE_PIPE | UV_WRITABLE_PIPE, {STREAM(pipes[i])}};
  }
  stdio[4] = (uv_stdio_container_t){UV_INHERIT_FD, {.fd = STDERR_FILENO}};
  char* args[] = {"sh", "-c", "echo some output; exit 3", NULL};
  char* environment[] = {"PATH=/nowhere:/bin", NULL};
  uv_process_options_t options = {
      .file = "sh", .args = args, .env = environment, .stdio = stdio, .stdio_count = 5};
  // If the failure occurs in the child, the pipes are left open, as for a missing executable, so
  // the call cannot be retried.
  TRY_ONCE(spawn_child(options));
  TRY(uv_read_start(STREAM(pipes[0]), allocate_output_buffer, on_output));
  wait_for_exit();
  RUN_UNTIL(child.has_output_eof);
  EXPECT(child.status == 3);
  EXPECT(strcmp(child.output, "some output\n") == 0);
}

static void test_spawn_on_pty(void) {
  uv_pipe_t* terminal = NEW(uv_pipe_t);
  TRY(uv_pipe_init(loop, terminal, 0));
  char* args[] = {"sh", "-c", "test -t 1 && printf shown", NULL};
  TRY(spawn_with_terminal(terminal, (uv_process_options_t){.file = "/bin/sh", .args = args}));
  TRY(gyre_pty_resize(terminal, 100, 30));
  TRY(uv_read_start(STREAM(terminal), allocate_output_buffer, on_output));
  wait_for_exit();
  RUN_UNTIL(child.has_output_eof);
  EXPECT(child.status == 0);
  EXPECT(strcmp(child.output, "shown") == 0);
}

// The script has no #! line, and the options set the working directory, session, uid and gid.
static void test_spawn_with_options(void) {
  FILE* script = fopen("script", "w");
  REQUIRE(script != NULL);
  REQUIRE(fputs("test -f ../script && exit 4", script) >= 0);
  REQUIRE(fclose(script) == 0);
  REQUIRE(chmod("script", 0700) == 0);
  REQUIRE(mkdir("inside", 0700) == 0);
  uv_process_options_t options = {
      .file = "../script",
      .cwd = "inside",
      .flags = UV_PROCESS_DETACHED | UV_PROCESS_SETUID | UV_PROCESS_SETGID,
      .uid = getuid(),
      .gid = getgid()};
  TRY(spawn_child(options));
  wait_for_exit();
  EXPECT(child.status == 4);
}

static void test_spawn_missing_executable(void) {
  int error = spawn_child((uv_process_options_t){.file = "./missing"});
  REQUIRE(error < 0);
  CHECK_RESULT(error == UV_ENOENT ? 0 : error);
}

static void test_process_kill(void) {
  // If SIGCHLD is ignored, the library must install a handler for the lifetime of the child.
  (void)signal(SIGCHLD, SIG_IGN);
  char* args[] = {"sleep", "600", NULL};
  TRY(spawn_child((uv_process_options_t){.file = "/bin/sleep", .args = args}));
  uv_run(loop, UV_RUN_NOWAIT);
  TRY(uv_process_kill(child.process, SIGKILL));
  if (is_scenario_aborted() && child.is_running)
    kill(uv_process_get_pid(child.process), SIGKILL);
  wait_for_exit();
  EXPECT(child.signal == SIGKILL);
  (void)signal(SIGCHLD, SIG_DFL);
}

static void test_spawn_minimal(void) {
  TRY(spawn_child((uv_process_options_t){.file = "/bin/false"}));
  wait_for_exit();
  EXPECT(child.status == 1);
}

const scenario_t process_scenarios[] = {
    {"spawn_with_pipes", test_spawn_with_pipes, NULL},
    {"spawn_with_options", test_spawn_with_options, NULL},
    {"spawn_on_pty", test_spawn_on_pty, NULL},
    {"spawn_missing_executable", test_spawn_missing_executable, NULL},
    {"process_kill", test_process_kill, NULL},
    {"spawn_without_pidfd", test_spawn_minimal, " syscall "},
    {0},
};
