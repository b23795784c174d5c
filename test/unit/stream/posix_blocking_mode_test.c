// Tests streams whose O_NONBLOCK flag was cleared through a shared open file description, as a
// child process can do.
//
// The peer runs on the loop thread, so a system call that blocks deadlocks the test.
#include "support/stream_fixture.h"

static uv_pipe_t local_pipe;
static uv_tcp_t server;
static uv_tty_t tty;

static void clear_nonblocking_flag(const void* handle) {
  int fd = get_handle_fd(handle);
  assert_ok(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK));
}

// Opens `local_pipe` on `fds[index]` of a new pipe, and returns the other end.
static int open_blocking_pipe(int index) {
  int fds[2];
  assert_ok(uv_pipe(fds, 0, 0));
  assert_ok(uv_pipe_init(loop, &local_pipe, 0));
  assert_ok(uv_pipe_open(&local_pipe, fds[index]));
  clear_nonblocking_flag(&local_pipe);
  return track_fd(fds[1 - index]);
}

static void assert_large_write_is_queued(uv_stream_t* stream) {
  assert_ok(write_large_buffer(stream));
  assert_in_range(stream->write_queue_size, 1, LARGE_WRITE_SIZE - 1);
  assert_false(fcntl(get_handle_fd(stream), F_GETFL) & O_NONBLOCK);
}

static void socket_write_does_not_block(void** state) {
  int peer = open_pipe(&local_pipe, 0);
  clear_nonblocking_flag(&local_pipe);
  assert_large_write_is_queued(STREAM(&local_pipe));
  drain_fd(peer, LARGE_WRITE_SIZE);
  run_until_event_log("write0:ok");
}

static void pipe_write_does_not_block(void** state) {
  int peer = open_blocking_pipe(1);
  assert_large_write_is_queued(STREAM(&local_pipe));
  drain_fd(peer, LARGE_WRITE_SIZE);
  run_until_event_log("write0:ok");
}

static void terminal_write_does_not_block(void** state) {
  int master = track_fd(posix_openpt(O_RDWR | O_NOCTTY));
  assert_ok(unlockpt(master));
  assert_ok(uv_tty_init(loop, &tty, track_fd(open(ptsname(master), O_RDWR | O_NOCTTY)), 0));
  clear_nonblocking_flag(&tty);
  assert_large_write_is_queued(STREAM(&tty));
}

static void chunked_write_preserves_the_byte_order(void** state) {
  static char source[1 << 20];
  static char received[sizeof source];
  static uv_buf_t bufs[1000];
  for (size_t i = 0; i < sizeof source; i++)
    source[i] = (char)(i % 251);
  size_t size = 0;
  for (size_t i = 0; i < COUNT_OF(bufs); i++) {
    bufs[i] = uv_buf_init(source + size, i % 100 == 0 ? 70001 : (unsigned)i % 7);
    size += bufs[i].len;
  }
  int peer = open_blocking_pipe(1);
  assert_ok(uv_write(writes, STREAM(&local_pipe), bufs, COUNT_OF(bufs), log_write));
  for (size_t offset = 0; offset < size;) {
    RUN_UNTIL(raw_poll(peer, POLLIN, 0));
    ssize_t count = raw_read(peer, received + offset, sizeof received - offset);
    assert_true(count > 0);
    offset += (size_t)count;
  }
  run_until_event_log("write0:ok");
  assert_memory_equal(received, source, size);
}

static void record_read_size(uv_stream_t* stream, ssize_t count, const uv_buf_t* buf) {
  if (count != 0)
    log_event("read:%zd", count);
}

// A read that fills its buffer is followed by another, which finds the pipe empty.
static void pipe_read_does_not_block(void** state) {
  send_string(open_blocking_pipe(0), "full");
  read_buffer_size = 4;
  assert_ok(uv_read_start(STREAM(&local_pipe), allocate_read_buffer, record_read_size));
  run_until_event_log("read:4");
}

static void accept_connection(uv_stream_t* listener, int status) {
  static uv_tcp_t clients[2];
  static size_t client_count;
  uv_tcp_t* client = &clients[client_count++];
  assert_ok(uv_tcp_init(loop, client));
  assert_ok(uv_accept(listener, STREAM(client)));
  log_connection(listener, status);
}

// The batch of the second iteration calls accept twice, but only one connection remains.
static void accept_does_not_block(void** state) {
  address_t address = start_server(&server, AF_INET, accept_connection);
  clear_nonblocking_flag(&server);
  create_connected_socket(&address);
  create_connected_socket(&address);
  run_until_event_log("connection:ok connection:ok");
}

// With the backlog full, a blocking connect would wait for an accept that never happens.
static void connect_does_not_block(void** state) {
  static uv_pipe_t clients[8];
  static uv_connect_t connect_requests[COUNT_OF(clients)];
  assert_ok(uv_pipe_init(loop, &local_pipe, 0));
  assert_ok(uv_pipe_bind(&local_pipe, "listener"));
  assert_ok(listen(get_handle_fd(&local_pipe), 1));
  for (size_t i = 0; i < COUNT_OF(clients); i++) {
    assert_ok(uv_pipe_init(loop, &clients[i], 0));
    assert_ok(uv_pipe_open(&clients[i], socket(AF_UNIX, SOCK_STREAM, 0)));
    clear_nonblocking_flag(&clients[i]);
    uv_pipe_connect(&connect_requests[i], &clients[i], "listener", NULL);
    assert_false(fcntl(get_handle_fd(&clients[i]), F_GETFL) & O_NONBLOCK);
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      STREAM_TEST(socket_write_does_not_block),
      STREAM_TEST(pipe_write_does_not_block),
      STREAM_TEST(terminal_write_does_not_block),
      STREAM_TEST(chunked_write_preserves_the_byte_order),
      STREAM_TEST(pipe_read_does_not_block),
      STREAM_TEST(accept_does_not_block),
      STREAM_TEST(connect_does_not_block),
  };
  return RUN_TESTS(tests, argc, argv);
}
