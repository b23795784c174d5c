// Tests uv_udp_t on POSIX descriptors: resource exhaustion, uv_udp_open and AF_UNIX sockets.
#include <sys/un.h>

#include "support/platform.h"
#include "support/udp_fixture.h"

static uv_udp_t first, second, third;

static void open_does_not_adopt_socket_on_enomem(void** state) {
  int fd = raw_socket(AF_INET, SOCK_DGRAM);
  assert_ok(uv_udp_init(loop, &second));
  // A descriptor this high forces the loop's descriptor table to grow.
  int high_fd = fcntl(fd, F_DUPFD, 500);
  fail_allocations_after(0);
  assert_status(uv_udp_open(&second, high_fd), UV_ENOMEM);
  assert_status(uv_fileno(HANDLE(&second), &(int){0}), UV_EBADF);
  assert_ok(close(high_fd));
  assert_ok(close(fd));
}

static void handle_is_usable_after_emfile(void** state) {
  gy_ip_address_t address = open_udp(&third);
  uv_buf_t buf = uv_buf_init("x", 1);
  uv_udp_send_t request;
  assert_ok(uv_udp_init(loop, &first));
  exhaust_descriptors(0);
  assert_status(uv_udp_init_ex(loop, &second, AF_INET), UV_EMFILE);
  assert_status(uv_udp_bind(&first, &address.any, 0), UV_EMFILE);
  assert_status(uv_udp_connect(&first, &address.any), UV_EMFILE);
  assert_status(uv_udp_send(&request, &first, &buf, 1, &address.any, NULL), UV_EMFILE);
  assert_status(uv_udp_try_send(&first, &buf, 1, &address.any), UV_EMFILE);
  assert_status(uv_udp_recv_start(&first, allocate_datagram_buffer, log_datagram), UV_EMFILE);
  assert_status(uv_udp_set_membership(&first, "239.255.7.1", "127.0.0.1", UV_JOIN_GROUP),
                UV_EMFILE);
  assert_false(uv_is_active(HANDLE(&first)));
  restore_descriptors();
  send_udp_string(&first, "x", &address);
}

static void failed_open_does_not_close_descriptor(void** state) {
  open_udp(&first);
  assert_ok(uv_udp_recv_start(&first, allocate_datagram_buffer, log_datagram));
  int fd = raw_socket(AF_INET, SOCK_DGRAM);
  int file_fd = open("/dev/null", O_RDONLY);
  assert_ok(uv_udp_init(loop, &second));
  assert_status(uv_udp_open(&first, fd), UV_EBUSY);
  assert_status(uv_udp_open(&second, get_handle_fd(&first)), UV_EEXIST);
  assert_status(uv_udp_open_ex(&second, fd, UV_UDP_IPV6ONLY), UV_EINVAL);
  assert_status(uv_udp_open_ex(&second, file_fd, 0), UV_ENOTSOCK);
  assert_status(uv_udp_open(&second, -1), UV_EBADF);
  assert_ok(close(fd));
  assert_ok(close(file_fd));
}

static void open_ex_sets_reuseport_instead_of_reuseaddr(void** state) {
  skip_if(!LINUX_BUILD, "only the Linux build distinguishes the two reuse flags");
  assert_ok(uv_udp_init(loop, &third));
  assert_ok(uv_udp_open_ex(&third, raw_socket(AF_INET, SOCK_DGRAM), UV_UDP_REUSEPORT));
  assert_int_equal(get_socket_option(&third, SOL_SOCKET, SO_REUSEADDR), 0);
  assert_int_equal(get_socket_option(&third, SOL_SOCKET, SO_REUSEPORT), 1);
}

static void log_source_path(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                            const struct sockaddr* source, unsigned flags) {
  log_datagram(udp, size, buf, source, flags);
  if (source != NULL)
    log_event("<%s>", ((const struct sockaddr_un*)source)->sun_path);
}

static void unix_datagram_sockets_send_and_receive(void** state) {
  static uv_udp_t unbound;
  uv_udp_t* handles[] = {&first, &second, &unbound};
  struct sockaddr_un paths[] = {{.sun_family = AF_UNIX, .sun_path = "to"},
                                {.sun_family = AF_UNIX, .sun_path = "from"}};
  for (size_t i = 0; i < COUNT_OF(handles); i++) {
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    if (i < COUNT_OF(paths))
      assert_ok(bind(fd, ADDRESS(&paths[i]), sizeof paths[i]));
    assert_ok(uv_udp_init(loop, handles[i]));
    assert_ok(uv_udp_open(handles[i], fd));
  }
  udp_receiver = (udp_receiver_t){.buffer_size = CHUNK_SIZE};
  assert_ok(uv_udp_recv_start(&first, allocate_datagram_buffer, log_source_path));
  uv_buf_t buf = uv_buf_init("x", 1);
  assert_status(uv_udp_try_send(&second, &buf, 1, ADDRESS(&paths[0])), 1);
  assert_status(uv_udp_try_send(&unbound, &buf, 1, ADDRESS(&paths[0])), 1);
  RUN_UNTIL(udp_receiver.received_count == 2);
  assert_event_log("[x] <from> [x] <>");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(open_does_not_adopt_socket_on_enomem),
      TEST(handle_is_usable_after_emfile),
      TEST(failed_open_does_not_close_descriptor),
      TEST(open_ex_sets_reuseport_instead_of_reuseaddr),
      TEST(unix_datagram_sockets_send_and_receive),
  };
  return RUN_TESTS(tests, argc, argv);
}
