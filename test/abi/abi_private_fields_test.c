// Tests the assumptions that compiled programs make about fields which the manual calls private.
// The flag values are hard-coded here because they are compiled into those programs.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "uv.h"

enum { READABLE = 0x4000, WRITABLE = 0x8000, NOT_REOPENED = 0x100000 };

#define assert_ok(result) assert_int_equal(result, 0)

static uv_loop_t loops[2];
static ssize_t callback_result;

static int open_loops(void** state) {
  callback_result = 0;
  return uv_loop_init(&loops[0]) || uv_loop_init(&loops[1]);
}

static void close_handle(uv_handle_t* handle, void* unused) {
  uv_close(handle, NULL);
}

static int close_loop(uv_loop_t* loop) {
  uv_walk(loop, close_handle, NULL);
  return uv_run(loop, UV_RUN_DEFAULT) || uv_loop_close(loop);
}

static int close_loops(void** state) {
  return close_loop(&loops[0]) || close_loop(&loops[1]);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_loops, close_loops)

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buffer) {
  static char bytes[16];
  *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void record_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer) {
  callback_result = size;
  uv_read_stop(stream);
}

static void flags_contain_the_readable_and_writable_bits(void** state) {
  static uv_pipe_t reader;
  static uv_pipe_t writer;
  const unsigned abi_flag_mask = READABLE | WRITABLE | NOT_REOPENED;
  uv_file fds[2];
  assert_ok(uv_pipe(fds, 0, 0));
  assert_ok(uv_pipe_init(loops, &reader, 0));
  assert_ok(uv_pipe_init(loops, &writer, 0));
  assert_int_equal(reader.flags & abi_flag_mask, 0);
  assert_ok(uv_pipe_open(&reader, fds[0]));
  assert_ok(uv_pipe_open(&writer, fds[1]));
  assert_int_equal(reader.flags & abi_flag_mask, READABLE);
  assert_int_equal(writer.flags & abi_flag_mask, WRITABLE);
}

static void flags_show_that_a_pty_master_is_not_reopened(void** state) {
  static uv_tty_t tty;
  int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (master == -1) {
    print_message("Skipped: there are no pseudo-terminals\n");
    skip();
  }
  assert_ok(uv_tty_init(loops, &tty, master, 0));
  assert_int_equal(tty.flags & NOT_REOPENED, NOT_REOPENED);
}

// uvloop reads from the write end of a pipe to detect that the read end has been closed.
static void readable_bit_set_before_open_survives(void** state) {
  static uv_pipe_t writer;
  uv_stream_t* stream = (uv_stream_t*)&writer;
  uv_file fds[2];
  assert_ok(uv_pipe(fds, 0, 0));
  assert_ok(uv_pipe_init(loops, &writer, 0));
  writer.flags |= READABLE;
  assert_ok(uv_pipe_open(&writer, fds[1]));
  assert_true(uv_is_readable(stream));
  assert_true(uv_is_writable(stream));
  assert_ok(uv_read_start(stream, allocate_buffer, record_read));
  assert_ok(close(fds[0]));
  assert_ok(uv_run(loops, UV_RUN_DEFAULT));
  assert_true(callback_result < 0);
}

static int duplicate_socket(void* handle) {
  uv_os_fd_t fd = -1;
  assert_ok(uv_fileno(handle, &fd));
  return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static void record_datagram(uv_udp_t* udp, ssize_t size, const uv_buf_t* buffer,
                            const struct sockaddr* sender, unsigned flags) {
  callback_result = size;
  uv_udp_recv_stop(udp);
}

// The BIND name server binds one handle, then copies its socket and its flags to a handle on each
// other loop.
static void flags_of_a_bound_udp_handle_can_be_copied(void** state) {
  static uv_udp_t bound;
  static uv_udp_t copy;
  struct sockaddr_in address;
  struct sockaddr* generic_address = (struct sockaddr*)&address;
  assert_ok(uv_ip4_addr("127.0.0.1", 0, &address));
  assert_ok(uv_udp_init(&loops[0], &bound));
  assert_ok(uv_udp_bind(&bound, generic_address, 0));
  assert_ok(uv_udp_getsockname(&bound, generic_address, &(int){sizeof address}));
  assert_ok(uv_udp_init(&loops[1], &copy));
  assert_ok(uv_udp_open(&copy, duplicate_socket(&bound)));
  copy.flags = bound.flags;

  assert_ok(uv_udp_recv_start(&copy, allocate_buffer, record_datagram));
  uv_buf_t query = uv_buf_init("query", 5);
  assert_int_equal(uv_udp_try_send(&bound, &query, 1, generic_address), 5);
  assert_ok(uv_run(&loops[1], UV_RUN_DEFAULT));
  assert_int_equal(callback_result, 5);
}

static void record_connection(uv_stream_t* listener, int status) {
  callback_result = status == 0 ? 1 : status;
  uv_unref((uv_handle_t*)listener);
}

static void assert_connected(uv_connect_t* request, int status) {
  assert_ok(status);
}

static void flags_of_a_bound_tcp_handle_can_be_copied(void** state) {
  static uv_tcp_t bound;
  static uv_tcp_t copy;
  static uv_tcp_t client;
  static uv_connect_t request;
  struct sockaddr_in address;
  struct sockaddr* generic_address = (struct sockaddr*)&address;
  assert_ok(uv_ip4_addr("127.0.0.1", 0, &address));
  assert_ok(uv_tcp_init(&loops[0], &bound));
  assert_ok(uv_tcp_bind(&bound, generic_address, 0));
  assert_ok(uv_tcp_getsockname(&bound, generic_address, &(int){sizeof address}));
  assert_ok(uv_tcp_init(&loops[1], &copy));
  assert_ok(uv_tcp_open(&copy, duplicate_socket(&bound)));
  copy.flags = bound.flags;

  assert_ok(uv_listen((uv_stream_t*)&copy, 1, record_connection));
  assert_ok(uv_tcp_init(&loops[1], &client));
  assert_ok(uv_tcp_connect(&request, &client, generic_address, assert_connected));
  assert_ok(uv_run(&loops[1], UV_RUN_DEFAULT));
  assert_int_equal(callback_result, 1);
}

static void fail_on_timer(uv_timer_t* timer) {
  fail();
}

// Node.js reads `timeout` for its diagnostic reports.
static void timeout_is_the_due_time_in_milliseconds(void** state) {
  static uv_timer_t timer;
  assert_ok(uv_timer_init(loops, &timer));
  assert_ok(uv_timer_start(&timer, fail_on_timer, 3600000, 0));
  assert_int_equal(timer.timeout, uv_now(loops) + 3600000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(flags_contain_the_readable_and_writable_bits),
      TEST(flags_show_that_a_pty_master_is_not_reopened),
      TEST(readable_bit_set_before_open_survives),
      TEST(flags_of_a_bound_udp_handle_can_be_copied),
      TEST(flags_of_a_bound_tcp_handle_can_be_copied),
      TEST(timeout_is_the_due_time_in_milliseconds),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
