// Tests streams and UDP under seccomp filters that deny system calls which libuv does not use for
// them.
#include <unistd.h>

#include "support/platform.h"
#include "support/seccomp.h"

static unsigned denied_syscall;
static unsigned denied_error;
static uv_loop_t child_loop;
static char received[8];
static size_t received_size;

static void assert_passes_with_each_syscall_denied(int (*body)(void), const unsigned* syscalls,
                                                   size_t syscall_count) {
  skip_if(is_emulated(), "qemu-user has no seccomp");
  const unsigned errors[] = {EPERM, ENOSYS, EACCES, EINVAL, EBADF, ENOENT, EOPNOTSUPP, ECONNRESET};
  for (size_t i = 0; i < syscall_count * COUNT_OF(errors); i++) {
    denied_syscall = syscalls[i / COUNT_OF(errors)];
    denied_error = errors[i % COUNT_OF(errors)];
    assert_passes_in_child(body);
  }
}

static bool start_filtered_loop(void) {
  return deny_system_call(denied_syscall, denied_error) && uv_loop_init(&child_loop) == 0;
}

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  *buf = uv_buf_init(received + received_size, (unsigned)(sizeof received - received_size));
}

static void count_received_bytes(ssize_t size) {
  received_size += size > 0 ? (size_t)size : 0;
  if (size < 0 || received_size == 3)
    uv_stop(&child_loop);
}

// Runs `child_loop`, and returns 0 if it receives "abc".
static int receive_payload(void) {
  uv_run(&child_loop, UV_RUN_DEFAULT);
  return strcmp(received, "abc") == 0 ? 0 : 3;
}

static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buf) {
  count_received_bytes(size);
}

static int transfer_payload(int read_fd, int write_fd) {
  static uv_pipe_t reader;
  static uv_pipe_t writer;
  if (!start_filtered_loop() || uv_pipe_init(&child_loop, &reader, 0) < 0 ||
      uv_pipe_init(&child_loop, &writer, 0) < 0 || uv_pipe_open(&reader, read_fd) < 0 ||
      uv_pipe_open(&writer, write_fd) < 0 ||
      uv_read_start(STREAM(&reader), allocate_buffer, on_read) < 0)
    return 1;
  // Clear O_NONBLOCK, as a child that inherits the descriptor may do. The library then calls poll
  // before each read.
  if (fcntl(read_fd, F_SETFL, 0) == -1)
    return 1;
  uv_buf_t bufs[] = {uv_buf_init("a", 1), uv_buf_init("b", 1), uv_buf_init("c", 1)};
  if (uv_try_write(STREAM(&writer), bufs, 1) != 1 ||
      uv_try_write(STREAM(&writer), bufs + 1, 2) != 2)
    return 2;
  return receive_payload();
}

static int transfer_through_pipe(void) {
  int fds[2];
  return pipe(fds) == 0 ? transfer_payload(fds[0], fds[1]) : 1;
}

static int transfer_through_socket_pair(void) {
  int fds[2];
  return socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0 ? transfer_payload(fds[0], fds[1]) : 1;
}

static void streams_work_without_socket_syscalls(void** state) {
  const unsigned syscalls[] = {
      SYS_sendto,
      SYS_sendmsg,
      SYS_recvfrom,
#ifdef SYS_poll
      SYS_poll,
#endif
  };
  assert_passes_with_each_syscall_denied(transfer_through_pipe, syscalls, COUNT_OF(syscalls));
  assert_passes_with_each_syscall_denied(transfer_through_socket_pair, syscalls,
                                         COUNT_OF(syscalls));
}

static void on_datagram(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                        const struct sockaddr* sender, unsigned flags) {
  count_received_bytes(size);
}

static int send_datagram_to_self(void) {
  static uv_udp_t udp;
  struct sockaddr_in address;
  if (!start_filtered_loop() || uv_udp_init(&child_loop, &udp) < 0 ||
      uv_udp_open(&udp, socket(AF_INET, SOCK_DGRAM, 0)) < 0 ||
      uv_ip4_addr("127.0.0.1", 0, &address) < 0 || uv_udp_bind(&udp, ADDRESS(&address), 0) < 0 ||
      uv_udp_getsockname(&udp, ADDRESS(&address), &(int){sizeof address}) < 0 ||
      uv_udp_recv_start(&udp, allocate_buffer, on_datagram) < 0)
    return 1;
  uv_buf_t buf = uv_buf_init("abc", 3);
  return uv_udp_try_send(&udp, &buf, 1, ADDRESS(&address)) == 3 ? receive_payload() : 2;
}

static void udp_works_with_only_sendmsg_and_recvmsg(void** state) {
  const unsigned syscalls[] = {SYS_sendto, SYS_recvfrom, SYS_getsockopt};
  assert_passes_with_each_syscall_denied(send_datagram_to_self, syscalls, COUNT_OF(syscalls));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(streams_work_without_socket_syscalls),
      TEST(udp_works_with_only_sendmsg_and_recvmsg),
  };
  return RUN_TESTS(tests, argc, argv);
}
