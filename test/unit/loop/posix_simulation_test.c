// Tests of a simulated loop that need fork or POSIX descriptors.
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/platform.h"
#include "support/simulation_fixture.h"
#include "support/stream_fixture.h"

static int job_status;

static void do_nothing(uv_work_t* request) {
}

static void store_status(uv_work_t* request, int status) {
  job_status = status;
}

static void do_nothing_on_timer(uv_timer_t* timer) {
}

static int continue_in_child(void) {
  static uv_work_t request;
  if (uv_loop_fork(loop) < 0 || uv_run(loop, UV_RUN_DEFAULT) != 0 || job_status != UV_ECANCELED)
    return 1;
  if (uv_now(loop) != 1000 + MS_PER_HOUR)
    return 2;
  if (THREAD_SANITIZER)
    return 0;  // It does not support the pool's new threads in a forked child.
  if (uv_queue_work(loop, &request, do_nothing, store_status) < 0)
    return 3;
  return uv_run(loop, UV_RUN_DEFAULT) != 0 || job_status != 0 ? 4 : 0;
}

static void fork_cancels_jobs_and_keeps_the_clock(void** state) {
  skip_if(is_emulated(), "the child cannot start threads");
  static uv_timer_t timer;
  uv_work_t request;
  job_status = 1;
  assert_ok(uv_timer_init(loop, &timer));
  assert_ok(uv_timer_start(&timer, do_nothing_on_timer, MS_PER_HOUR, 0));
  assert_ok(uv_queue_work(loop, &request, do_nothing, store_status));
  assert_passes_in_child(continue_in_child);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(job_status);
}

// More than the batch of any poller.
enum { POLL_COUNT = 1100 };

static uv_poll_t polls[POLL_COUNT];
static uint64_t digest;

static void record_poll(uv_poll_t* poll, int status, int events) {
  assert_int_equal(events, UV_WRITABLE);
  digest = digest * 31 + (uint64_t)(poll - polls);
  assert_ok(uv_poll_stop(poll));
}

static uint64_t run_polls(uint64_t seed, const int* fds, bool is_reversed) {
  restart_simulation(seed);
  digest = 0;
  for (int i = 0; i < POLL_COUNT; i++) {
    assert_ok(uv_poll_init(loop, &polls[i], fds[is_reversed ? POLL_COUNT - 1 - i : i]));
    assert_ok(uv_poll_start(&polls[i], UV_WRITABLE, record_poll));
  }
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  return digest;
}

static void order_of_many_descriptors_depends_only_on_the_seed(void** state) {
  struct rlimit limit;
  assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
  limit.rlim_cur = 4 * (rlim_t)POLL_COUNT;
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
    skip();  // The hard limit is too low.
  int fds[POLL_COUNT];
  for (int i = 0; i < POLL_COUNT; i += 2)
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, &fds[i]));
  uint64_t expected = run_polls(1, fds, false);
  assert_int_equal(run_polls(1, fds, true), expected);
  assert_int_not_equal(run_polls(2, fds, false), expected);
  close_all_handles(loop);
  for (int i = 0; i < POLL_COUNT; i++)
    assert_ok(close(fds[i]));
}

static void expect_whole_message(uv_stream_t* stream, ssize_t size, const uv_buf_t* buf) {
  assert_int_equal(size, 7);
  assert_ok(uv_read_stop(stream));
}

static void messages_are_not_split(void** state) {
  static uv_pipe_t pipe;
  int fds[2];
  assert_ok(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
  assert_ok(gyre_loop_enable_simulation(loop, 1));
  assert_ok(uv_pipe_init(loop, &pipe, 0));
  assert_ok(uv_pipe_open(&pipe, fds[0]));
  track_fd(fds[1]);
  for (int i = 0; i < 100; i++) {
    send_string(fds[1], "message");
    assert_ok(uv_read_start(STREAM(&pipe), allocate_read_buffer, expect_whole_message));
    assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      SIMULATED_TEST(fork_cancels_jobs_and_keeps_the_clock),
      TEST(order_of_many_descriptors_depends_only_on_the_seed),
      STREAM_TEST(messages_are_not_split),
  };
  return RUN_TESTS(tests, argc, argv);
}
