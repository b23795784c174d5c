// Tests loops and handles under a seccomp filter that fails a system call which libuv does not use
// for the same operation.
#include <sched.h>

#include "support/fs_fixture.h"
#include "support/seccomp.h"
#include "support/stream_fixture.h"

static uv_loop_t child_loop;
static ssize_t received_size;

static void assert_passes_when_denied(int (*body)(void)) {
  skip_without_seccomp();
  const unsigned errors[] = {EPERM, ENOSYS};
  for (size_t i = 0; i < COUNT_OF(errors); i++) {
    filter_errno = errors[i];
    assert_passes_in_child(body);
  }
}

static void on_receive(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                       const struct sockaddr* sender, unsigned flags) {
  received_size = size;
  uv_udp_recv_stop(udp);
}

static int exchange_datagram(void) {
  uv_udp_t udp;
  struct sockaddr_in address;
  if (uv_loop_init(&child_loop) || uv_udp_init(&child_loop, &udp) ||
      uv_ip4_addr("127.0.0.1", 0, &address) || uv_udp_bind(&udp, ADDRESS(&address), 0) ||
      uv_udp_getsockname(&udp, ADDRESS(&address), &(int){sizeof address}))
    return 1;
  if (!install_filter(SYS_sendto) || !install_filter(SYS_recvfrom) || !install_filter(SYS_recvmmsg))
    return 2;
  if (uv_udp_try_send(&udp, LITERAL_BUFFER("abc"), ADDRESS(&address)) != 3 ||
      uv_udp_recv_start(&udp, allocate_read_buffer, on_receive))
    return 3;
  uv_run(&child_loop, UV_RUN_DEFAULT);
  return received_size == 3 ? 0 : 4;
}

static void udp_falls_back_to_sendmsg_and_recvmsg(void** state) {
  assert_passes_when_denied(exchange_datagram);
}

static int create_nonblocking_pipe(void) {
  uv_file fds[2];
  if (!install_filter(SYS_ioctl) || uv_pipe(fds, UV_NONBLOCK_PIPE, 0) < 0)
    return 1;
  return (fcntl(fds[0], F_GETFL) & O_NONBLOCK) && !(fcntl(fds[1], F_GETFL) & O_NONBLOCK) ? 0 : 2;
}

static void nonblocking_mode_falls_back_to_fcntl(void** state) {
  assert_passes_when_denied(create_nonblocking_pipe);
}

static int check_cpu_mask_size(void) {
  return install_filter(SYS_sched_getaffinity) && uv_cpumask_size() == CPU_SETSIZE ? 0 : 1;
}

static void cpumask_size_falls_back_to_cpu_setsize(void** state) {
  skip_without_seccomp();
  filter_errno = EINVAL;
  assert_passes_in_child(check_cpu_mask_size);
}

static int open_and_close_loop(void) {
  int fds[2];
  if (pipe(fds) == -1 || dup2(fds[0], STDIN_FILENO) == -1 || !install_filter(SYS_timerfd_create))
    return 1;
  if (uv_loop_init(&child_loop) || uv_loop_close(&child_loop))
    return 2;
  return fcntl(STDIN_FILENO, F_GETFD) == 0 ? 0 : 3;
}

static void stdin_stays_open_if_timerfd_create_returns_zero(void** state) {
  skip_without_seccomp();
  filter_errno = 0;
  assert_passes_in_child(open_and_close_loop);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      STREAM_TEST(udp_falls_back_to_sendmsg_and_recvmsg),
      TEST(nonblocking_mode_falls_back_to_fcntl),
      TEST(cpumask_size_falls_back_to_cpu_setsize),
      TEST(stdin_stays_open_if_timerfd_create_returns_zero),
  };
  return RUN_TESTS(tests, argc, argv);
}
