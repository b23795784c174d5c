// Tests of the loop's lifecycle, the order of phases in an iteration, the run modes and the
// metrics.
#include "support/fs_fixture.h"
#include "support/platform.h"

static uv_timer_t timer;
static uv_idle_t idle;
static uv_prepare_t prepare;
static uv_check_t check;
static uv_async_t async;
static uv_pipe_t writer;
static uv_write_t write_request;

static void log_data(uv_handle_t* handle) {
  log_event("%s", (const char*)handle->data);
}

static void on_timer(uv_timer_t* handle) {
  log_event("timer");
}

static void on_idle(uv_idle_t* handle) {
  log_event("idle");
}

static void on_prepare(uv_prepare_t* handle) {
  log_event("prepare");
}

static void on_check(uv_check_t* handle) {
  log_event("check");
}

static void on_async(uv_async_t* handle) {
  log_event("poll");
}

static void on_written(uv_write_t* request, int status) {
  log_event("pending");
}

static void start_timer(uv_timer_cb callback, uint64_t timeout_ms) {
  assert_ok(uv_timer_init(loop, &timer));
  assert_ok(uv_timer_start(&timer, callback, timeout_ms, 0));
}

// Returns the read end of the pipe that the write request uses. The caller closes it.
static int schedule_work_in_every_phase(void) {
  static uv_timer_t closing_timer = {.data = "close"};
  uv_file fds[2];
  assert_ok(uv_timer_init(loop, &closing_timer));
  uv_close(HANDLE(&closing_timer), log_data);
  assert_ok(uv_check_init(loop, &check));
  assert_ok(uv_check_start(&check, on_check));
  assert_ok(uv_async_init(loop, &async, on_async));
  assert_ok(uv_async_send(&async));
  assert_ok(uv_prepare_init(loop, &prepare));
  assert_ok(uv_prepare_start(&prepare, on_prepare));
  assert_ok(uv_idle_init(loop, &idle));
  assert_ok(uv_idle_start(&idle, on_idle));
  assert_ok(uv_pipe(fds, 0, UV_NONBLOCK_PIPE));
  assert_ok(uv_pipe_init(loop, &writer, 0));
  assert_ok(uv_pipe_open(&writer, fds[1]));
  assert_ok(uv_write(&write_request, STREAM(&writer), LITERAL_BUFFER("x"), on_written));
  start_timer(on_timer, 0);
  return fds[0];
}

static void run_once_runs_timers_last(void** state) {
  int fd = schedule_work_in_every_phase();
  assert_true(uv_run(loop, UV_RUN_ONCE));
  assert_event_log("pending idle prepare poll check close timer");
  close_file(fd);
}

static void stop_loop(uv_check_t* handle) {
  on_check(handle);
  uv_stop(loop);
}

static void run_default_runs_timers_first(void** state) {
  int fd = schedule_work_in_every_phase();
  assert_ok(uv_check_stop(&check));
  assert_ok(uv_check_start(&check, stop_loop));
  assert_true(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("timer pending idle prepare poll check close");
  close_file(fd);
}

static void run_once_blocks_and_run_nowait_does_not(void** state) {
  start_timer(on_timer, 60000);
  assert_true(uv_run(loop, UV_RUN_NOWAIT));
  assert_event_log("");
  assert_ok(uv_timer_start(&timer, on_timer, 3, 0));
  assert_false(uv_run(loop, UV_RUN_ONCE));
  assert_event_log("timer");
}

static void stop_idle(uv_idle_t* handle) {
  uv_idle_stop(handle);
}

static void run_once_does_not_block_after_an_idle_callback(void** state) {
  start_timer(on_timer, 60000);
  assert_ok(uv_idle_init(loop, &idle));
  assert_ok(uv_idle_start(&idle, stop_idle));
  assert_true(uv_run(loop, UV_RUN_ONCE));
  assert_event_log("");
}

static void stop_in_prepare(uv_prepare_t* handle) {
  on_prepare(handle);
  uv_stop(loop);
}

static void stop_prevents_blocking_and_affects_one_run(void** state) {
  start_timer(on_timer, 60000);
  assert_ok(uv_prepare_init(loop, &prepare));
  assert_ok(uv_prepare_start(&prepare, stop_in_prepare));
  uv_stop(loop);
  assert_int_equal(uv_backend_timeout(loop), 0);
  assert_true(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("");
  assert_true(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("prepare");
}

static void unreferenced_handle_does_not_keep_the_loop_alive(void** state) {
  start_timer(on_timer, 0);
  uv_unref(HANDLE(&timer));
  uv_unref(HANDLE(&timer));
  assert_false(uv_has_ref(HANDLE(&timer)));
  assert_false(uv_loop_alive(loop));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("");
  uv_ref(HANDLE(&timer));
  uv_ref(HANDLE(&timer));
  assert_int_equal(loop->active_handles, 1);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("timer");
}

static void write_again(uv_write_t* request, int status) {
  if (uv_is_active(HANDLE(&timer)))
    assert_ok(uv_write(request, request->handle, LITERAL_BUFFER("x"), write_again));
}

static void send_again(uv_async_t* handle) {
  uv_async_send(handle);
}

static void no_phase_starves_a_timer(void** state) {
  // Windows cannot open the null device as a stream, so it uses a pipe. The pipe's buffer is large
  // enough for all the writes before the timer expires.
  uv_file fds[2] = {-1, -1};
  if (WINDOWS)
    assert_ok(uv_pipe(fds, 0, UV_NONBLOCK_PIPE));
  else
    fds[1] = open_file("/dev/null", UV_FS_O_WRONLY);
  assert_ok(uv_pipe_init(loop, &writer, 0));
  assert_ok(uv_pipe_open(&writer, fds[1]));
  assert_ok(uv_async_init(loop, &async, send_again));
  assert_ok(uv_async_send(&async));
  uv_unref(HANDLE(&async));
  start_timer(on_timer, 5);
  write_request.handle = STREAM(&writer);
  write_again(&write_request, 0);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("timer");
  if (WINDOWS)
    close_file(fds[0]);
}

static void run_nested_loop(uv_idle_t* handle) {
  uv_idle_stop(handle);
  assert_status(uv_loop_close(loop), UV_EBUSY);
  start_timer(on_timer, 1);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  log_event("returned");
}

static void run_can_be_called_from_a_callback(void** state) {
  assert_ok(uv_idle_init(loop, &idle));
  assert_ok(uv_idle_start(&idle, run_nested_loop));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("timer returned");
}

static void cached_time_advances_only_on_update(void** state) {
  uint64_t start_time_ms = uv_now(loop);
  uv_sleep(3);
  assert_int_equal(uv_now(loop), start_time_ms);
  uv_update_time(loop);
  assert_in_range(uv_now(loop), start_time_ms + 3, uv_hrtime() / NS_PER_MS);
}

static void run_empty_job(uv_work_t* request) {
}

static void private_members_store_the_loop_state(void** state) {
  uv_work_t requests[2];
  for (size_t i = 0; i < COUNT_OF(requests); i++)
    assert_ok(uv_queue_work(loop, &requests[i], run_empty_job, NULL));
  assert_int_equal(loop->active_reqs.count, COUNT_OF(requests));
  uv_stop(loop);
  assert_int_equal(loop->stop_flag, 1);
  loop->stop_flag = 0;
  uv_sleep(1);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(loop->active_reqs.count, 0);
  assert_int_equal(loop->time, uv_now(loop));
}

static void core_pointer_shares_no_cache_line_with_mutable_members(void** state) {
  assert_true(offsetof(uv_loop_t, core) - offsetof(uv_loop_t, stop_flag) > CACHE_LINE_PADDING);
  assert_true(offsetof(uv_loop_t, time) - offsetof(uv_loop_t, core) > CACHE_LINE_PADDING);
}

static void private_members_have_the_abi_offsets(void** state) {
  skip_if(WINDOWS || sizeof(void*) != 8, "the offsets are those of 64-bit POSIX systems");
  assert_int_equal(offsetof(uv_loop_t, active_reqs.count), 32);
  assert_int_equal(offsetof(uv_loop_t, stop_flag), 48);
  assert_int_equal(offsetof(uv_loop_t, time), 544);
  assert_int_equal(offsetof(uv_poll_t, io_watcher.fd), 152);
  assert_int_equal(offsetof(uv_stream_t, io_watcher.fd), 184);
  assert_int_equal(offsetof(uv_tty_t, io_watcher.fd), 184);
  assert_int_equal(offsetof(uv_udp_t, io_watcher.fd), 176);
}

static void close_returns_ebusy_until_handles_are_closed(void** state) {
  uv_loop_t other_loop = {.data = &other_loop};
  assert_ok(uv_loop_init(&other_loop));
  assert_ptr_equal(uv_loop_get_data(&other_loop), &other_loop);
  assert_ok(uv_timer_init(&other_loop, &timer));
  assert_status(uv_loop_close(&other_loop), UV_EBUSY);
  uv_close(HANDLE(&timer), NULL);
  assert_true(uv_loop_alive(&other_loop));
  assert_status(uv_loop_close(&other_loop), UV_EBUSY);
  assert_false(uv_run(&other_loop, UV_RUN_DEFAULT));
  uv_loop_set_data(&other_loop, &timer);
  assert_ok(uv_loop_close(&other_loop));
  assert_ok(uv_loop_close(&other_loop));
  assert_ptr_equal(other_loop.data, &timer);
}

static void default_loop_is_reinitialized_after_close(void** state) {
  uv_loop_t* default_loop = uv_default_loop();
  assert_non_null(default_loop);
  assert_ptr_equal(uv_default_loop(), default_loop);
  assert_ok(uv_loop_close(default_loop));
  fail_allocations_after(0);
  assert_null(uv_default_loop());
  allow_allocations();
  assert_false(uv_run(uv_default_loop(), UV_RUN_DEFAULT));
  uv_loop_delete(uv_default_loop());
}

static void init_leaks_nothing_on_allocation_failure(void** state) {
  uv_loop_t* other_loop = NULL;
  unsigned allocation_limit = 0;
  for (; other_loop == NULL; allocation_limit++) {
    fail_allocations_after(allocation_limit);
    other_loop = uv_loop_new();
  }
  assert_true(allocation_limit > 1);
  uv_loop_delete(other_loop);
  fail_allocations_after(0);
  assert_status(uv_loop_init(&(uv_loop_t){0}), UV_ENOMEM);
  assert_int_equal(uv_loop_size(), sizeof *other_loop);
}

static void init_returns_emfile_without_free_descriptors(void** state) {
  skip_if(WINDOWS, "a loop uses no descriptor on Windows");
  for (int free_fd_count = 0; free_fd_count <= 2; free_fd_count++) {
    uv_loop_t other_loop = {0};
    exhaust_descriptors(free_fd_count);
    assert_status(uv_loop_init(&other_loop),
                  free_fd_count < (is_poller("kqueue") ? 1 : 2) ? UV_EMFILE : 0);
    assert_ok(uv_loop_close(&other_loop));
    restore_descriptors();
  }
}

static void configure_validates_options(void** state) {
  assert_ok(uv_loop_configure(loop, UV_LOOP_USE_IO_URING_SQPOLL));
  assert_status(uv_loop_configure(loop, (uv_loop_option)99), UV_ENOSYS);
#ifdef _WIN32
  assert_status(uv_loop_configure(loop, UV_LOOP_BLOCK_SIGNAL, SIGINT), UV_ENOSYS);
  assert_status(uv_loop_fork(loop), UV_ENOSYS);
  assert_int_equal(uv_backend_fd(loop), -1);
#else
  assert_status(uv_loop_configure(loop, UV_LOOP_BLOCK_SIGNAL, SIGINT), UV_EINVAL);
  assert_ok(uv_loop_configure(loop, UV_LOOP_BLOCK_SIGNAL, SIGPROF));
  start_timer(on_timer, 2);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  sigset_t mask;
  assert_ok(pthread_sigmask(SIG_BLOCK, NULL, &mask));
  assert_false(sigismember(&mask, SIGPROF));
#endif
}

static void metrics_count_iterations_and_events(void** state) {
  uv_metrics_t metrics;
  assert_status(uv_metrics_info(loop, NULL), UV_EINVAL);
  assert_ok(uv_async_init(loop, &async, NULL));
  assert_ok(uv_async_send(&async));
  uv_run(loop, UV_RUN_ONCE);
  uv_run(loop, UV_RUN_NOWAIT);
  assert_ok(uv_metrics_info(loop, &metrics));
  assert_int_equal(metrics.loop_count, 2);
  assert_int_equal(metrics.events, 1);
  assert_int_equal(metrics.events_waiting, 1);
}

// Wakes the loop only after uv_metrics_idle_time has increased during the loop's current wait.
static void wake_loop_after_idle_time(void* unused) {
  while (uv_metrics_idle_time(loop) < 2 * NS_PER_MS)
    uv_sleep(1);
  uv_async_send(&async);
}

static void idle_time_includes_the_current_wait(void** state) {
  start_timer(on_timer, 2);
  uv_run(loop, UV_RUN_DEFAULT);
  assert_int_equal(uv_metrics_idle_time(loop), 0);

  uv_thread_t thread;
  uint64_t start_time_ns = uv_hrtime();
  assert_ok(uv_loop_configure(loop, UV_METRICS_IDLE_TIME));
  assert_ok(uv_async_init(loop, &async, NULL));
  assert_ok(uv_thread_create(&thread, wake_loop_after_idle_time, NULL));
  uv_run(loop, UV_RUN_ONCE);
  assert_ok(uv_thread_join(&thread));
  uint64_t idle_time_ns = uv_metrics_idle_time(loop);
  assert_in_range(idle_time_ns, 2 * NS_PER_MS, uv_hrtime() - start_time_ns);
  uv_sleep(1);
  assert_int_equal(uv_metrics_idle_time(loop), idle_time_ns);

  uv_metrics_t metrics;
  assert_ok(uv_metrics_info(loop, &metrics));
  assert_int_equal(metrics.events - metrics.events_waiting, 1);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(run_once_runs_timers_last),
      TEST(run_default_runs_timers_first),
      TEST(run_once_blocks_and_run_nowait_does_not),
      TEST(run_once_does_not_block_after_an_idle_callback),
      TEST(stop_prevents_blocking_and_affects_one_run),
      TEST(unreferenced_handle_does_not_keep_the_loop_alive),
      TEST(no_phase_starves_a_timer),
      TEST(run_can_be_called_from_a_callback),
      TEST(cached_time_advances_only_on_update),
      TEST(private_members_store_the_loop_state),
      TEST(core_pointer_shares_no_cache_line_with_mutable_members),
      TEST(private_members_have_the_abi_offsets),
      TEST(close_returns_ebusy_until_handles_are_closed),
      TEST(default_loop_is_reinitialized_after_close),
      TEST(init_leaks_nothing_on_allocation_failure),
      TEST(init_returns_emfile_without_free_descriptors),
      TEST(configure_validates_options),
      TEST(metrics_count_iterations_and_events),
      TEST(idle_time_includes_the_current_wait),
  };
  return RUN_TESTS(tests, argc, argv);
}
