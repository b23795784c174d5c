// Fault injection scenarios for UDP on the loopback interface.

#include "faults/scenario.h"

enum { DATAGRAM_SIZE = 100, BATCH_BUFFER_SIZE = 4 * 64 * 1024 };

// The state of the transfer. Datagram n holds the bytes of `pattern` at offset n * DATAGRAM_SIZE.
static struct {
  size_t sent_count;
  size_t received_count;
  bool is_corrupted;
  bool has_queued_error;
} transfer;

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  static char receive_buffer[BATCH_BUFFER_SIZE];
  *buf = uv_buf_init(receive_buffer, sizeof receive_buffer);
}

static void on_datagram(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                        const struct sockaddr* sender, unsigned flags) {
  if (!CHECK_RESULT(size) || sender == NULL)
    return;
  transfer.is_corrupted |=
      size != DATAGRAM_SIZE ||
      memcmp(buf->base, pattern + transfer.received_count * DATAGRAM_SIZE, DATAGRAM_SIZE) != 0;
  transfer.received_count++;
}

static void on_sent(uv_udp_send_t* request, int status) {
  FINISH_REQUEST(request, status);
}

static uv_buf_t get_next_datagram(void) {
  return uv_buf_init(pattern + transfer.sent_count * DATAGRAM_SIZE, DATAGRAM_SIZE);
}

static void send_next_datagram(uv_udp_t* udp, unsigned buffer_count,
                               const struct sockaddr_in* destination) {
  uv_buf_t bufs[5];
  for (unsigned i = 0, size = DATAGRAM_SIZE / buffer_count; i < buffer_count; i++)
    bufs[i] = uv_buf_init(get_next_datagram().base + i * size, size);
  SUBMIT_REQUEST(uv_udp_send_t,
                 uv_udp_send(request, udp, bufs, buffer_count, ADDRESS(destination), on_sent));
  transfer.sent_count++;
}

static void wait_for_all_datagrams(void) {
  RUN_UNTIL(get_pending_request_count() == 0 && transfer.received_count >= transfer.sent_count);
  EXPECT(transfer.received_count == transfer.sent_count && !transfer.is_corrupted);
}

static uv_udp_t* create_udp_handle(unsigned flags) {
  uv_udp_t* udp = NEW(uv_udp_t);
  TRY(uv_udp_init_ex(loop, udp, flags));
  return udp;
}

static uv_udp_t* bind_to_loopback(unsigned flags, unsigned bind_flags,
                                  struct sockaddr_in* address) {
  memset(&transfer, 0, sizeof transfer);
  uv_udp_t* udp = create_udp_handle(flags);
  uv_ip4_addr("127.0.0.1", 0, address);
  TRY(uv_udp_bind(udp, ADDRESS(address), bind_flags));
  TRY(uv_udp_getsockname(udp, ADDRESS(address), &(int){sizeof *address}));
  return udp;
}

static void test_udp_single_datagrams(void) {
  struct sockaddr_in address;
  uv_udp_t* receiver = bind_to_loopback(AF_UNSPEC, 0, &address);
  uv_udp_t* sender = create_udp_handle(AF_UNSPEC);
  TRY(uv_udp_recv_start(receiver, allocate_buffer, on_datagram));
  send_next_datagram(sender, 5, &address);
  wait_for_all_datagrams();

  TRY(uv_udp_connect(sender, ADDRESS(&address)));
  TRY(uv_udp_getpeername(sender, ADDRESS(&address), &(int){sizeof address}));
  uv_buf_t buf = get_next_datagram();
  int result = 0;
  TRY((result = uv_udp_try_send(sender, &buf, 1, NULL)) == UV_EAGAIN ? 0 : result);
  transfer.sent_count += result > 0;
  wait_for_all_datagrams();
  TRY(uv_udp_connect(sender, NULL));
}

static void test_udp_batches(void) {
  struct sockaddr_in address;
  uv_udp_t* receiver = bind_to_loopback(AF_INET | UV_UDP_RECVMMSG, 0, &address);
  uv_udp_t* sender = create_udp_handle(AF_INET);
  TRY(uv_udp_recv_start(receiver, allocate_buffer, on_datagram));
  for (int i = 0; i < 4; i++)
    send_next_datagram(sender, 1, &address);
  wait_for_all_datagrams();

  uv_buf_t first = get_next_datagram();
  uv_buf_t second = uv_buf_init(first.base + DATAGRAM_SIZE, DATAGRAM_SIZE);
  uv_buf_t* bufs[] = {&first, &second};
  struct sockaddr* addresses[] = {ADDRESS(&address), ADDRESS(&address)};
  int count = 0;
  TRY((count = uv_udp_try_send2(sender, 2, bufs, (unsigned[]){1, 1}, addresses, 0)) == UV_EAGAIN
          ? 0
          : count);
  transfer.sent_count += count > 0 ? (size_t)count : 0;
  wait_for_all_datagrams();
}

// Returns a socket that is connected to itself. It reserves the port, and other senders receive
// ICMP port unreachable.
static int create_self_connected_socket(struct sockaddr_in* address) {
  int fd = track_fd(socket(AF_INET, SOCK_DGRAM, 0));
  uv_ip4_addr("127.0.0.1", 0, address);
  REQUIRE(bind(fd, ADDRESS(address), sizeof *address) == 0);
  REQUIRE(getsockname(fd, ADDRESS(address), &(socklen_t){sizeof *address}) == 0);
  REQUIRE(connect(fd, ADDRESS(address), sizeof *address) == 0);
  return fd;
}

static void test_udp_open(void) {
  memset(&transfer, 0, sizeof transfer);
  struct sockaddr_in address;
  int fd = create_self_connected_socket(&address);
  uv_udp_t* udp = create_udp_handle(AF_UNSPEC);
  TRY(uv_udp_open_ex(udp, fd, UV_UDP_REUSEADDR | UV_UDP_REUSEPORT));
  untrack_fd(fd);
  TRY(uv_udp_recv_start(udp, allocate_buffer, on_datagram));
  send_next_datagram(udp, 1, NULL);
  wait_for_all_datagrams();
}

static void on_receive_error(uv_udp_t* udp, ssize_t status, const uv_buf_t* buf,
                             const struct sockaddr* sender, unsigned flags) {
  if (status == UV_ECONNREFUSED)
    transfer.has_queued_error |= (flags & UV_UDP_LINUX_RECVERR) != 0;
  else
    CHECK_RESULT(status);
}

static void test_udp_error_queue(void) {
  struct sockaddr_in unreachable_address;
  struct sockaddr_in address;
  create_self_connected_socket(&unreachable_address);
  uv_udp_t* udp = bind_to_loopback(AF_UNSPEC, UV_UDP_LINUX_RECVERR, &address);
  TRY(uv_udp_recv_start(udp, allocate_buffer, on_receive_error));
  send_next_datagram(udp, 1, &unreachable_address);
  RUN_UNTIL(transfer.has_queued_error);
}

static void test_udp_options(void) {
  struct sockaddr_in address;
  uv_udp_t* udp = bind_to_loopback(AF_UNSPEC, 0, &address);
  TRY(uv_udp_set_broadcast(udp, 1));
  TRY(uv_udp_set_ttl(udp, 9));
  TRY(uv_udp_set_multicast_ttl(udp, 0));
  TRY(uv_udp_set_multicast_loop(udp, 1));
  TRY(uv_udp_set_multicast_interface(udp, "127.0.0.1"));
  TRY(uv_udp_set_membership(udp, "239.255.0.1", "127.0.0.1", UV_JOIN_GROUP));
  TRY(uv_udp_set_membership(udp, "239.255.0.1", "127.0.0.1", UV_LEAVE_GROUP));
  TRY(uv_udp_set_source_membership(udp, "232.0.0.1", "127.0.0.1", "127.0.0.1", UV_JOIN_GROUP));
  uv_os_fd_t fd = -1;
  int ttl = 0;
  TRY(uv_fileno(HANDLE(udp), &fd));
  EXPECT(getsockopt(fd, IPPROTO_IP, IP_TTL, &ttl, &(socklen_t){sizeof ttl}) == 0);
  EXPECT(ttl == 9);
}

static void test_udp_ipv6_options(void) {
  struct sockaddr_in6 address;
  if (!get_ipv6_loopback(&address))
    return;
  uv_udp_t* udp = create_udp_handle(AF_UNSPEC);
  TRY(uv_udp_bind(udp, ADDRESS(&address), UV_UDP_IPV6ONLY | UV_UDP_LINUX_RECVERR));
  TRY(uv_udp_set_multicast_interface(udp, "::%lo"));
  TRY(uv_udp_set_membership(udp, "ff01::114", "::%lo", UV_JOIN_GROUP));
  TRY(uv_udp_set_source_membership(udp, "ff31::114", "::%lo", "::1", UV_JOIN_GROUP));
}

const scenario_t udp_scenarios[] = {
    {"udp_single_datagrams", test_udp_single_datagrams, NULL},
    {"udp_batches", test_udp_batches, NULL},
    {"udp_open", test_udp_open, NULL},
    {"udp_error_queue", test_udp_error_queue, NULL},
    {"udp_options", test_udp_options, NULL},
    {"udp_ipv6_options", test_udp_ipv6_options, NULL},
    {0},
};
