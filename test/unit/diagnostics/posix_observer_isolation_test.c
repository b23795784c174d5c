// Tests that Gyre's internal threads neither receive the program's signals nor use its descriptors.
// WRAPS: pthread_create
#include <unistd.h>

#include "support/fs_fixture.h"
#include "support/harness.h"

static sigset_t new_thread_mask;

int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*entry)(void*), void* argument);
int __real_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*entry)(void*), void* argument);

// A new thread inherits its creator's mask.
int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*entry)(void*), void* argument) {
  assert_ok(pthread_sigmask(SIG_BLOCK, NULL, &new_thread_mask));
  return __real_pthread_create(thread, attributes, entry, argument);
}

static void assert_only_new_thread_blocks_signals(void) {
  sigset_t caller_mask;
  assert_ok(pthread_sigmask(SIG_BLOCK, NULL, &caller_mask));
  const int signals[] = {SIGTERM, SIGINT, SIGCHLD, SIGPROF, SIGXFSZ};
  for (size_t i = 0; i < COUNT_OF(signals); i++) {
    assert_true(sigismember(&new_thread_mask, signals[i]));
    assert_false(sigismember(&caller_mask, signals[i]));
  }
  assert_false(sigismember(&new_thread_mask, SIGSEGV));
  sigemptyset(&new_thread_mask);
}

static void observer_threads_block_asynchronous_signals(void** state) {
  assert_ok(gyre_watchdog_start(loop, UINT64_MAX, NULL, NULL));
  assert_only_new_thread_blocks_signals();
  gyre_watchdog_stop(loop);
  assert_ok(gyre_trace_start("trace", 0));
  assert_only_new_thread_blocks_signals();
  assert_ok(gyre_trace_stop());
}

static uv_barrier_t start_barrier;
static uv_sem_t release_semaphore;

static void release_workers(uv_fs_t* request) {
  uv_fs_req_cleanup(request);
  uv_sem_post(&release_semaphore);
  uv_sem_post(&release_semaphore);
}

static void start_and_block_worker(uv_work_t* request) {
  uv_barrier_wait(&start_barrier);
  uv_sem_wait(&release_semaphore);
}

static void overflow_worker_blocks_asynchronous_signals(void** state) {
  uv_work_t jobs[2];
  uv_fs_t request;
  assert_ok(uv_os_setenv("UV_THREADPOOL_SIZE", "2"));
  assert_ok(uv_sem_init(&release_semaphore, 0));
  assert_ok(uv_barrier_init(&start_barrier, 3));
  for (size_t i = 0; i < COUNT_OF(jobs); i++)
    assert_ok(uv_queue_work(loop, &jobs[i], start_and_block_worker, NULL));
  uv_barrier_wait(&start_barrier);
  assert_false(sigismember(&new_thread_mask, SIGTERM));
  assert_ok(uv_fs_stat(loop, &request, ".", release_workers));
  assert_only_new_thread_blocks_signals();
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  uv_barrier_destroy(&start_barrier);
  uv_sem_destroy(&release_semaphore);
}

// Starts a trace, and returns its descriptor.
static int start_trace(void) {
  assert_ok(gyre_trace_start("trace", 0));
  struct stat expected;
  assert_ok(stat("trace", &expected));
  for (int fd = 0; fd < 1024; fd++) {
    struct stat actual;
    if (fstat(fd, &actual) == 0 && actual.st_dev == expected.st_dev &&
        actual.st_ino == expected.st_ino)
      return fd;
  }
  fail_msg("no descriptor refers to the trace file");
  return -1;
}

static void generate_trace_events(void) {
  run_loop_for(1);
}

static void trace_does_not_use_a_reused_descriptor(void** state) {
  const char* paths[] = {"other", "trace"};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    int trace_fd = start_trace();
    int fd = open(paths[i], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(dup2(fd, trace_fd), trace_fd);
    generate_trace_events();
    assert_status(gyre_trace_stop(), UV_EBADF);
    assert_string_equal(read_file(paths[i]), "");
    assert_ok(close(trace_fd));
    assert_ok(close(fd));
  }
}

static void trace_reports_a_closed_descriptor(void** state) {
  assert_ok(close(start_trace()));
  generate_trace_events();
  assert_status(gyre_trace_stop(), UV_EBADF);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(observer_threads_block_asynchronous_signals),
      TEST(overflow_worker_blocks_asynchronous_signals),
      TEST(trace_does_not_use_a_reused_descriptor),
      TEST(trace_reports_a_closed_descriptor),
  };
  return RUN_TESTS(tests, argc, argv);
}
