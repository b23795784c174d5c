// A libuv program that uses no Gyre API, for GYRE_TRACE and GYRE_WATCHDOG to observe.
//
// It runs a slow timer and a job, then prints its process ID and whether it runs set-user-ID or
// set-group-ID. With the argument `fork`, a child process then runs another timer. With `endless`,
// the loop runs until the process is killed. settings_test.py matches the names of the callbacks.
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

enum { SLOW_TIMER_MS = 30, MAX_TIMER_CALL_COUNT = 600 * 1000 };

static void exit_unless(int condition) {
  if (!condition)
    exit(EXIT_FAILURE);
}

static void slow_timer(uv_timer_t* timer) {
  (void)timer;
  uv_sleep(SLOW_TIMER_MS);
}

static void pool_job(uv_work_t* job) {
  job->data = job;
}

static void later_timer(uv_timer_t* timer) {
  static int call_count;
  // Bound the run time, in case the test exits without killing this process.
  if (++call_count == MAX_TIMER_CALL_COUNT)
    uv_timer_stop(timer);
}

static void run_timer(uv_timer_t* timer, uv_timer_cb callback, uint64_t repeat_ms) {
  exit_unless(uv_timer_start(timer, callback, 0, repeat_ms) == 0);
  exit_unless(uv_run(timer->loop, UV_RUN_DEFAULT) == 0);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  uv_loop_t* loop = uv_default_loop();
  uv_timer_t timer;
  uv_work_t job;
  exit_unless(loop != NULL && uv_timer_init(loop, &timer) == 0);
  exit_unless(uv_queue_work(loop, &job, pool_job, NULL) == 0);
  run_timer(&timer, slow_timer, 0);
  printf("%ld %d\n", (long)getpid(), getuid() != geteuid() || getgid() != getegid());
  exit_unless(fflush(stdout) == 0);

  if (strcmp(mode, "endless") == 0)
    run_timer(&timer, later_timer, 1);
  if (strcmp(mode, "fork") == 0) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
      exit_unless(uv_loop_fork(loop) == 0);
      run_timer(&timer, later_timer, 0);
    } else {
      exit_unless(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
  }

  // uv_loop_close waits for the watchdog's last report.
  uv_close((uv_handle_t*)&timer, NULL);
  return uv_run(loop, UV_RUN_DEFAULT) != 0 || uv_loop_close(loop) != 0;
}
