// Tests of gyre_loop_explain, which prints the handles, requests and tasks that keep a loop alive.
#include "base/atomic.h"
#include "support/fs_fixture.h"
#include "support/symbols.h"

static uv_sem_t release_semaphore;
static int started_job_count;  // Atomic.

// Returns the output of gyre_loop_explain. The string is valid until the next call.
static const char* capture_report(void) {
  FILE* stream = fopen("report", "wb");
  assert_non_null(stream);
  assert_ok(gyre_loop_explain(loop, stream));
  assert_ok(fclose(stream));
  return read_file("report");
}

// Asserts that the line about `object` has `state` after its address, and names `callback`.
static void assert_report_line(const char* type, const void* object, const char* state,
                               const char* callback) {
  char prefix[200];
  assert_true(snprintf(prefix, sizeof prefix, "\n  %s %p: %s", type, object, state) > 0);
  const char* report = capture_report();
  assert_contains(report, prefix);
  const char* line = strstr(report, prefix) + 1;
  assert_contains(line, callback);
  assert_true(strstr(line, callback) < strchr(line, '\n'));
}

static int count_report_lines(void) {
  int count = 0;
  for (const char* cursor = capture_report(); (cursor = strchr(cursor, '\n')) != NULL; cursor++)
    count++;
  return count;
}

static void on_timeout(uv_timer_t* timer) {
  log_event("timeout");
}

static void on_closed(uv_handle_t* handle) {
  log_event("closed");
}

static void report_lists_only_handles_that_keep_the_loop_alive(void** state) {
  static uv_timer_t timer;
  assert_ok(uv_timer_init(loop, &timer));
  assert_contains(capture_report(), "is not alive\n");
  assert_ok(uv_timer_start(&timer, on_timeout, 5000, 0));
  assert_report_line("timer", &timer, "due in 5000 ms", EXPECTED_SYMBOL(on_timeout));
  assert_int_equal(count_report_lines(), 2);
  uv_unref(HANDLE(&timer));
  assert_int_equal(count_report_lines(), 1);
  uv_close(HANDLE(&timer), on_closed);
  assert_report_line("timer", &timer, "closing", EXPECTED_SYMBOL(on_closed));
}

static void on_connection(uv_stream_t* server, int status) {
  log_event("connection");
}

static void on_connected(uv_connect_t* request, int status) {
  log_event("connected");
}

static void on_written(uv_write_t* request, int status) {
  log_event("written");
}

static void on_shut_down(uv_shutdown_t* request, int status) {
  log_event("shut-down");
}

static void report_shows_stream_addresses_and_requests(void** state) {
  static uv_tcp_t server;
  static uv_tcp_t client;
  static uv_connect_t connect;
  static uv_write_t write;
  static uv_shutdown_t shutdown;
  struct sockaddr_in address;
  assert_ok(uv_ip4_addr("127.0.0.1", 0, &address));
  assert_ok(uv_tcp_init(loop, &server));
  assert_ok(uv_tcp_init(loop, &client));
  assert_ok(uv_tcp_bind(&server, ADDRESS(&address), 0));
  assert_ok(uv_listen(STREAM(&server), 1, on_connection));
  assert_ok(uv_tcp_getsockname(&server, ADDRESS(&address), &(int){sizeof address}));
  assert_ok(uv_tcp_connect(&connect, &client, ADDRESS(&address), on_connected));
  assert_ok(uv_write(&write, STREAM(&client), LITERAL_BUFFER("text"), on_written));
  assert_ok(uv_shutdown(&shutdown, STREAM(&client), on_shut_down));

  char expected_state[64];
  assert_true(snprintf(expected_state, 64, "listening on 127.0.0.1:%u;", ntohs(address.sin_port)) >
              0);
  assert_report_line("tcp", &server, expected_state, EXPECTED_SYMBOL(on_connection));
  assert_report_line("connect", &connect, "waiting on tcp", EXPECTED_SYMBOL(on_connected));
  assert_report_line("write", &write, "waiting on tcp", EXPECTED_SYMBOL(on_written));
  assert_report_line("shutdown", &shutdown, "waiting on tcp", EXPECTED_SYMBOL(on_shut_down));
  assert_int_equal(count_report_lines(), 5);
}

static void on_sent(uv_udp_send_t* request, int status) {
  log_event("sent");
}

static void report_shows_a_send_only_udp_handle(void** state) {
  static uv_udp_t udp;
  static uv_udp_send_t send;
  struct sockaddr_in address;
  assert_ok(uv_ip4_addr("127.0.0.1", 0, &address));
  assert_ok(uv_udp_init(loop, &udp));
  assert_ok(uv_udp_bind(&udp, ADDRESS(&address), 0));
  assert_ok(uv_udp_getsockname(&udp, ADDRESS(&address), &(int){sizeof address}));
  assert_ok(uv_udp_send(&send, &udp, LITERAL_BUFFER("text"), ADDRESS(&address), on_sent));
  assert_contains(capture_report(), ": sending on 127.0.0.1:");
  assert_report_line("udp_send", &send, "", EXPECTED_SYMBOL(on_sent));
}

static void block_until_released(uv_work_t* request) {
  ATOMIC_ADD(&started_job_count, 1);
  uv_sem_wait(&release_semaphore);
}

static void on_work_done(uv_work_t* request, int status) {
  log_event("worked");
}

static void on_stat(uv_fs_t* request) {
  uv_fs_req_cleanup(request);
}

static void on_tick(gyre_task_t* task) {
  log_event("tick");
}

static void report_lists_jobs_in_every_state_and_queued_tasks(void** state) {
  uv_work_t work[3];
  uv_fs_t stat;
  gyre_task_t tick = {0};
  gyre_pool_t pool;
  assert_ok(uv_sem_init(&release_semaphore, 0));
  assert_ok(gyre_pool_init(&pool, 1));
  for (size_t i = 0; i < COUNT_OF(work); i++)
    assert_ok(gyre_pool_queue(&pool, loop, &work[i], 0, block_until_released, on_work_done));
  RUN_UNTIL(ATOMIC_LOAD(&started_job_count) == 1);
  assert_ok(uv_cancel(REQUEST(&work[2])));
  assert_ok(uv_fs_stat(loop, &stat, "a\"\nb", on_stat));
  assert_ok(gyre_next_tick(loop, &tick, on_tick));

  assert_report_line("work", &work[0], "running", EXPECTED_SYMBOL(block_until_released));
  assert_report_line("work", &work[1], "waiting to run", EXPECTED_SYMBOL(on_work_done));
  assert_report_line("work", &work[2], "finished", EXPECTED_SYMBOL(on_work_done));
  assert_report_line("fs", &stat, "", " stat \"a\\x22\\x0ab\"; calls ");
  assert_report_line("tick", &tick, "queued", EXPECTED_SYMBOL(on_tick));
  assert_int_equal(count_report_lines(), 6);

  uv_sem_post(&release_semaphore);
  uv_sem_post(&release_semaphore);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(gyre_pool_close(&pool));
  uv_sem_destroy(&release_semaphore);
}

static void check_report_from_immediate(gyre_task_t* task) {
  assert_contains(capture_report(), "\n  1 more, whose callbacks are about to run\n");
}

static void report_counts_remaining_callbacks_of_the_current_batch(void** state) {
  gyre_task_t tasks[2] = {{0}};
  assert_ok(gyre_immediate(loop, &tasks[0], check_report_from_immediate));
  assert_ok(gyre_immediate(loop, &tasks[1], on_tick));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("tick");
}

static void on_idle(uv_idle_t* idle) {
  log_event("idle");
}

static void on_change(uv_fs_poll_t* handle, int status, const uv_stat_t* previous,
                      const uv_stat_t* current) {
  log_event("changed");
}

static void on_signal(uv_signal_t* handle, int signum) {
  log_event("signal");
}

static void report_describes_idle_fs_poll_and_signal_handles(void** state) {
  static uv_idle_t idle;
  static uv_fs_poll_t poll;
  static uv_signal_t signal;
  assert_ok(uv_idle_init(loop, &idle));
  assert_ok(uv_idle_start(&idle, on_idle));
  assert_ok(uv_fs_poll_init(loop, &poll));
  assert_ok(uv_fs_poll_start(&poll, on_change, "watched", 100));
  assert_ok(uv_signal_init(loop, &signal));
  assert_ok(uv_signal_start(&signal, on_signal, SIGINT));
  assert_report_line("idle", &idle, "started", EXPECTED_SYMBOL(on_idle));
  assert_report_line("fs_poll", &poll, "watching \"watched\"", EXPECTED_SYMBOL(on_change));
  assert_report_line("signal", &signal, "watching signal 2", EXPECTED_SYMBOL(on_signal));
}

static void explain_returns_einval_and_eio(void** state) {
  write_file("report", "");
  FILE* read_only_stream = fopen("report", "rb");
  assert_status(gyre_loop_explain(NULL, read_only_stream), UV_EINVAL);
  assert_status(gyre_loop_explain(loop, read_only_stream), UV_EIO);
  // gyre_loop_explain does not allocate, so the error is not UV_ENOMEM.
  fail_allocations_after(0);
  assert_status(gyre_loop_explain(loop, read_only_stream), UV_EIO);
  clearerr(read_only_stream);
  assert_ok(fclose(read_only_stream));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(report_lists_only_handles_that_keep_the_loop_alive),
      TEST(report_shows_stream_addresses_and_requests),
      TEST(report_shows_a_send_only_udp_handle),
      TEST(report_lists_jobs_in_every_state_and_queued_tasks),
      TEST(report_counts_remaining_callbacks_of_the_current_batch),
      TEST(report_describes_idle_fs_poll_and_signal_handles),
      TEST(explain_returns_einval_and_eio),
  };
  return RUN_TESTS(tests, argc, argv);
}
