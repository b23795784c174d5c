// Tests pthread_cancel of a thread that is inside uv_run or another library function.
#include <pthread.h>
#include <unistd.h>

#include "support/fs_fixture.h"
#include "support/platform.h"
#include "support/stream_fixture.h"

enum { HOUR_MS = 3600 * 1000 };

static uv_timer_t timer;
static uv_idle_t idle;
static uv_async_t async;

static void (*thread_function)(void);
static bool has_returned;
// The result of `thread_function`. cmocka can assert only on the main thread.
static int call_error;

// Calls `thread_function` with a cancellation request already pending, so the first cancellation
// point terminates the thread.
static void* run_cancelled_thread(void* unused) {
  pthread_cancel(pthread_self());
  thread_function();
  has_returned = true;
  pthread_testcancel();
  return NULL;
}

static void call_on_cancelled_thread(void (*function)(void)) {
  pthread_t thread;
  void* result = NULL;
  thread_function = function;
  has_returned = false;
  call_error = 0;
  assert_ok(pthread_create(&thread, NULL, run_cancelled_thread, NULL));
  assert_ok(pthread_join(thread, &result));
  assert_ptr_equal(result, PTHREAD_CANCELED);  // NOLINT(performance-no-int-to-ptr)
}

// Asserts that `function` returns, and that cancellation is still enabled and pending afterwards.
static void assert_completes_when_cancelled(void (*function)(void)) {
  call_on_cancelled_thread(function);
  assert_true(has_returned);
  assert_ok(call_error);
}

static void run_loop(void) {
  uv_run(loop, UV_RUN_DEFAULT);
}

static void cancel_loop_thread(void) {
  call_on_cancelled_thread(run_loop);
  assert_false(has_returned);
}

static void record_timer(uv_timer_t* handle) {
  log_event("timer");
}

static void record_async(uv_async_t* handle) {
  log_event("async");
}

static void loop_is_usable_after_a_cancelled_wait(void** state) {
  assert_ok(uv_timer_init(loop, &timer));
  assert_ok(uv_timer_start(&timer, record_timer, HOUR_MS, 0));
  assert_ok(uv_async_init(loop, &async, record_async));
  cancel_loop_thread();
  assert_ok(uv_async_send(&async));
  uv_run(loop, UV_RUN_ONCE);
  assert_ok(uv_timer_start(&timer, record_timer, 2, 0));
  uv_run(loop, UV_RUN_ONCE);
  assert_event_log("async timer");
}

static void idle_time_stops_after_a_cancelled_wait(void** state) {
  assert_ok(uv_loop_configure(loop, UV_METRICS_IDLE_TIME));
  assert_ok(uv_async_init(loop, &async, NULL));
  cancel_loop_thread();
  uv_run(loop, UV_RUN_NOWAIT);
  uint64_t idle_time_ns = uv_metrics_idle_time(loop);
  uv_sleep(1);
  assert_int_equal(uv_metrics_idle_time(loop), idle_time_ns);
}

static void ignore_idle(uv_idle_t* handle) {
}

static void loop_that_makes_no_system_call_is_cancelled(void** state) {
  assert_ok(uv_idle_init(loop, &idle));
  assert_ok(uv_idle_start(&idle, ignore_idle));
  cancel_loop_thread();
}

static void send_async(void) {
  call_error = uv_async_send(&async);
}

// A cancelled wait leaves the loop marked as parked, so uv_async_send makes the wake-up system
// call.
static void async_send_completes(void** state) {
  assert_ok(uv_async_init(loop, &async, record_async));
  cancel_loop_thread();
  assert_completes_when_cancelled(send_async);
  run_until_event_log("async");
}

static uv_signal_t signal_handle;

static void record_signal(uv_signal_t* handle, int signum) {
  log_event("signal");
}

static void start_signal(void) {
  call_error = uv_signal_start(&signal_handle, record_signal, SIGUSR1);
}

static void raise_signal(void) {
  call_error = raise(SIGUSR1);
}

static void signal_handler_completes(void** state) {
  assert_ok(uv_signal_init(loop, &signal_handle));
  assert_completes_when_cancelled(start_signal);
  cancel_loop_thread();
  assert_completes_when_cancelled(raise_signal);
  run_until_event_log("signal");
}

static gyre_pool_t pool;

static void run_empty_job(uv_work_t* request) {
}

static void record_job(uv_work_t* request, int status) {
  log_event("job");
}

static void queue_job(void) {
  static uv_work_t request;
  call_error = uv_queue_work(loop, &request, run_empty_job, record_job);
}

static void default_pool_starts_and_stops(void** state) {
  assert_completes_when_cancelled(queue_job);
  run_until_event_log("job");
  assert_completes_when_cancelled(uv_library_shutdown);
  assert_completes_when_cancelled(queue_job);
  run_until_event_log("job job");
}

static void open_and_close_pool(void) {
  call_error = gyre_pool_init(&pool, 4);
  if (call_error == 0)
    call_error = gyre_pool_resize(&pool, 2);
  if (call_error == 0)
    call_error = gyre_pool_close(&pool);
}

static void private_pool_starts_and_stops(void** state) {
  assert_completes_when_cancelled(open_and_close_pool);
}

static void record_exit(uv_process_t* process, int64_t status, int signum) {
  log_event("exit:%d", (int)status);
}

// Exceeds the number of children that get an exit descriptor, so that the rest are polled.
enum { CHILD_COUNT = 10 };

static void spawn_children(void) {
  static union uv_any_handle processes[CHILD_COUNT];
  char* arguments[] = {"/bin/sh", "-c", "exit 3", NULL};
  uv_process_options_t options = {.file = arguments[0], .args = arguments, .exit_cb = record_exit};
  for (int i = 0; i < CHILD_COUNT && call_error == 0; i++)
    call_error = uv_spawn(loop, &processes[i].process, &options);
}

static void spawn_reports_every_child_exit(void** state) {
  assert_completes_when_cancelled(spawn_children);
  run_until_event_log("exit:3 exit:3 exit:3 exit:3 exit:3 exit:3 exit:3 exit:3 exit:3 exit:3");
}

static uv_tcp_t tcp;

static void write_to_tcp(void) {
  call_error = write_string(&tcp, "abc");
}

static void close_tcp(void) {
  uv_close(HANDLE(&tcp), log_close);
}

static void write_and_close_complete(void** state) {
  int peer = open_tcp(&tcp);
  assert_completes_when_cancelled(write_to_tcp);
  run_until_event_log("write0:ok");
  assert_completes_when_cancelled(close_tcp);
  run_until_event_log("write0:ok close");
  assert_receives_string(peer, "abc");
  assert_receives_eof(peer);
}

static void record_send(uv_udp_send_t* request, int status) {
  log_event("send:%s", get_status_name(status));
}

static uv_udp_t udp;
static address_t udp_address;

static void send_datagram(void) {
  static uv_udp_send_t request;
  call_error =
      uv_udp_send(&request, &udp, LITERAL_BUFFER("abc"), ADDRESS(&udp_address), record_send);
}

static void udp_send_completes(void** state) {
  udp_address = get_loopback_address(AF_INET);
  assert_ok(uv_udp_init(loop, &udp));
  assert_ok(uv_udp_bind(&udp, ADDRESS(&udp_address), 0));
  assert_ok(uv_udp_getsockname(&udp, ADDRESS(&udp_address), &(int){sizeof udp_address}));
  assert_completes_when_cancelled(send_datagram);
  run_until_event_log("send:ok");
}

static int fd;

static void set_raw_mode_and_close(void) {
  static uv_tty_t tty;
  call_error = uv_tty_init(loop, &tty, fd, 0);
  if (call_error == 0)
    call_error = uv_tty_set_mode(&tty, UV_TTY_MODE_RAW);
  if (call_error == 0)
    call_error = uv_tty_reset_mode();
  if (call_error == 0)
    uv_close(HANDLE(&tty), NULL);
}

static void terminal_functions_complete(void** state) {
  int master = track_fd(posix_openpt(O_RDWR | O_NOCTTY));
  assert_ok(grantpt(master));
  assert_ok(unlockpt(master));
  fd = track_fd(open(ptsname(master), O_RDWR | O_NOCTTY));
  assert_completes_when_cancelled(set_raw_mode_and_close);
  assert_ok(uv_tty_reset_mode());
}

static void record_read(uv_fs_t* request) {
  log_event("read:%d", (int)request->result);
  uv_fs_req_cleanup(request);
}

static void ignore_fs_event(uv_fs_event_t* handle, const char* name, int events, int status) {
}

static void read_and_watch_file(void) {
  static uv_fs_t request;
  static uv_fs_event_t watcher;
  static char bytes[8];
  call_error = uv_fs_read(loop, &request, fd, LITERAL_BUFFER(bytes), 0, record_read);
  if (call_error == 0)
    call_error = uv_fs_event_init(loop, &watcher);
  if (call_error == 0)
    call_error = uv_fs_event_start(&watcher, ignore_fs_event, ".", UV_FS_EVENT_RECURSIVE);
}

static void asynchronous_file_functions_complete(void** state) {
  write_file("directory/file", "abc");
  fd = open_file("directory/file", UV_FS_O_RDONLY);
  assert_completes_when_cancelled(read_and_watch_file);
  run_until_event_log("read:3");
  close_file(fd);
}

static void start_and_stop_trace(void) {
  call_error = gyre_trace_start("trace.json", 0);
  if (call_error == 0)
    call_error = gyre_trace_stop();
}

static void trace_starts_and_stops(void** state) {
  assert_completes_when_cancelled(start_and_stop_trace);
  assert_ok(gyre_trace_start("trace.json", 0));
  assert_ok(gyre_trace_stop());
}

static void open_and_close_loop(void) {
  uv_loop_t other_loop;
  call_error = uv_loop_init(&other_loop);
  if (call_error == 0)
    call_error = gyre_watchdog_start(&other_loop, HOUR_MS, NULL, NULL);
  if (call_error == 0)
    call_error = uv_loop_close(&other_loop);
}

static void loop_close_completes(void** state) {
  assert_completes_when_cancelled(open_and_close_loop);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(loop_is_usable_after_a_cancelled_wait),
      TEST(idle_time_stops_after_a_cancelled_wait),
      TEST(loop_that_makes_no_system_call_is_cancelled),
      TEST(async_send_completes),
      TEST(signal_handler_completes),
      TEST(default_pool_starts_and_stops),
      TEST(private_pool_starts_and_stops),
      TEST(spawn_reports_every_child_exit),
      STREAM_TEST(write_and_close_complete),
      STREAM_TEST(udp_send_completes),
      STREAM_TEST(terminal_functions_complete),
      TEST(asynchronous_file_functions_complete),
      TEST(trace_starts_and_stops),
      TEST(loop_close_completes),
  };
  return RUN_TESTS(tests, argc, argv);
}
