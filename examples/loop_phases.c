// Prints the phases of one loop iteration in the order in which they run. The program schedules one
// callback for each phase, in a different order, and then runs one iteration with UV_RUN_ONCE.
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void print_phase(const char* phase, const char* description) {
  static int phase_number;
  printf("%d. %-8s %s\n", ++phase_number, phase, description);
}

static void on_written(uv_write_t* request, int status) {
  (void)request;
  print_phase("pending", status == 0 ? "deferred callbacks, such as that of a finished write"
                                     : uv_strerror(status));
}

static void on_idle(uv_idle_t* idle) {
  print_phase("idle", "runs in every iteration; while one is active, the loop does not block");
  uv_idle_stop(idle);
}

static void on_prepare(uv_prepare_t* prepare) {
  print_phase("prepare", "runs immediately before the loop polls for I/O");
  uv_prepare_stop(prepare);
}

static void on_async(uv_async_t* async) {
  (void)async;
  print_phase("poll", "waits for socket I/O, completed jobs and wake-ups from other threads");
}

static void on_check(uv_check_t* check) {
  print_phase("check", "runs immediately after the loop polls for I/O");
  uv_check_stop(check);
}

static void on_closed(uv_handle_t* handle) {
  (void)handle;
  print_phase("close", "close callbacks; a handle's memory may be freed only from here on");
}

static void on_timer(uv_timer_t* timer) {
  (void)timer;
  print_phase("timers", "expired timers; UV_RUN_DEFAULT also runs them before its first iteration");
}

static void check_status(int status) {
  if (status < 0) {
    (void)fprintf(stderr, "loop_phases: %s\n", uv_strerror(status));
    exit(EXIT_FAILURE);
  }
}

static void close_handle(uv_handle_t* handle, void* unused) {
  (void)unused;
  uv_close(handle, NULL);
}

int main(void) {
  uv_loop_t loop;
  check_status(uv_loop_init(&loop));

  uv_timer_t timer;
  check_status(uv_timer_init(&loop, &timer));
  check_status(uv_timer_start(&timer, on_timer, 0, 0));

  uv_check_t check;
  check_status(uv_check_init(&loop, &check));
  check_status(uv_check_start(&check, on_check));

  uv_prepare_t prepare;
  check_status(uv_prepare_init(&loop, &prepare));
  check_status(uv_prepare_start(&prepare, on_prepare));

  uv_async_t async;
  check_status(uv_async_init(&loop, &async, on_async));
  check_status(uv_async_send(&async));

  uv_idle_t idle;
  check_status(uv_idle_init(&loop, &idle));
  check_status(uv_idle_start(&idle, on_idle));

  // The kernel accepts this byte immediately, but uv_write never calls its callback synchronously.
  uv_os_sock_t sockets[2];
  uv_tcp_t writer;
  uv_write_t write_request;
  uv_buf_t byte = uv_buf_init("!", 1);
  check_status(uv_socketpair(SOCK_STREAM, 0, sockets, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE));
  check_status(uv_tcp_init(&loop, &writer));
  check_status(uv_tcp_open(&writer, sockets[0]));
  check_status(uv_write(&write_request, (uv_stream_t*)&writer, &byte, 1, on_written));

  uv_tcp_t peer;
  check_status(uv_tcp_init(&loop, &peer));
  check_status(uv_tcp_open(&peer, sockets[1]));
  uv_close((uv_handle_t*)&peer, on_closed);

  uv_run(&loop, UV_RUN_ONCE);

  // uv_loop_close requires that all handles are closed, and uv_close completes in the next
  // iteration.
  uv_walk(&loop, close_handle, NULL);
  uv_run(&loop, UV_RUN_DEFAULT);
  check_status(uv_loop_close(&loop));
  return EXIT_SUCCESS;
}
