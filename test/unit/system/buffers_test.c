// Tests validation of buffer counts and sizes in the functions that take buffers or a pipe name.
#include <limits.h>

#include "support/stream_fixture.h"
#include "system/buffers.h"

static uv_tcp_t tcp;
static uv_udp_t udp;
static uv_pipe_t pipe_handle;

static void open_handles(void) {
  open_tcp(&tcp);
  assert_ok(uv_udp_init_ex(loop, &udp, AF_INET));
}

static void assert_list_is_rejected(uv_buf_t* bufs, unsigned count) {
  static uv_udp_send_t send_request;
  address_t storage = get_loopback_address(AF_INET);
  struct sockaddr* address = ADDRESS(&storage);
  assert_status(uv_write(writes, STREAM(&tcp), bufs, count, log_write), UV_EINVAL);
  assert_status(uv_try_write(STREAM(&tcp), bufs, count), UV_EINVAL);
  assert_status(uv_udp_send(&send_request, &udp, bufs, count, address, NULL), UV_EINVAL);
  assert_status(uv_udp_try_send(&udp, bufs, count, address), UV_EINVAL);
  assert_status(uv_udp_try_send2(&udp, 1, &bufs, &count, &address, 0), UV_EINVAL);
  assert_false(uv_loop_alive(loop));
}

static void invalid_counts_are_rejected_without_reading_the_list(void** state) {
  open_handles();
  uv_buf_t buf = uv_buf_init("a", 1);
  const unsigned counts[] = {0, MAX_BUFFER_COUNT + 1, INT_MAX, UINT_MAX};
  for (size_t i = 0; i < COUNT_OF(counts); i++)
    assert_list_is_rejected(&buf, counts[i]);
}

static void maximum_count_is_accepted(void** state) {
  static uv_buf_t bufs[MAX_BUFFER_COUNT];
  int peer = open_tcp(&tcp);
  bufs[MAX_BUFFER_COUNT - 1] = uv_buf_init("last", 4);
  assert_ok(uv_write(writes, STREAM(&tcp), bufs, MAX_BUFFER_COUNT, log_write));
  run_until_event_log("write0:ok");
  assert_receives_string(peer, "last");
}

static void sizes_outside_ssize_t_are_rejected(void** state) {
  if (sizeof(gy_buffer_length_t) < sizeof(size_t))
    skip();
  open_handles();
  uv_buf_t bufs[] = {{.base = "a", .len = (gy_buffer_length_t)-1}, {.base = "bc", .len = 2}};
  assert_list_is_rejected(bufs, 1);
  assert_list_is_rejected(bufs, 2);  // The sum wraps around to 1.
}

static void oversized_name_length_is_rejected_without_reading_the_name(void** state) {
  static uv_connect_t request;
  const char name[] = {'a'};
  assert_ok(uv_pipe_init(loop, &pipe_handle, 0));
  assert_status(uv_pipe_bind2(&pipe_handle, name, SIZE_MAX, 0), UV_EINVAL);
  assert_status(uv_pipe_connect2(&request, &pipe_handle, name, SIZE_MAX, 0, NULL), UV_EINVAL);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      STREAM_TEST(invalid_counts_are_rejected_without_reading_the_list),
      STREAM_TEST(maximum_count_is_accepted),
      STREAM_TEST(sizes_outside_ssize_t_are_rejected),
      STREAM_TEST(oversized_name_length_is_rejected_without_reading_the_name),
  };
  return RUN_TESTS(tests, argc, argv);
}
