// Tests UDP GSO and GRO on Linux: segments pass through the kernel as one message, and are still
// delivered when the kernel rejects that message.
// WRAPS: sendmmsg
#include <netinet/udp.h>

#include "support/platform.h"
#include "support/udp_fixture.h"

enum {
  SEGMENT_SIZE = 1200,
  SEGMENT_COUNT = 10,
  PAYLOAD_SIZE = SEGMENT_SIZE * (SEGMENT_COUNT - 1) + 7
};

static uv_udp_t sender, receiver;
static gy_ip_address_t destination;
static char payload[PAYLOAD_SIZE];
static size_t received_size;
static int injected_errno;  // If not 0, the next sendmmsg fails with this errno.

int __real_sendmmsg(int fd, struct mmsghdr* messages, unsigned count, int flags);
int __wrap_sendmmsg(int fd, struct mmsghdr* messages, unsigned count, int flags);
int __wrap_sendmmsg(int fd, struct mmsghdr* messages, unsigned count, int flags) {
  if (injected_errno == 0)
    return __real_sendmmsg(fd, messages, count, flags);
  errno = injected_errno;
  injected_errno = 0;
  return -1;
}

static void verify_received_segments(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                                     const gyre_udp_info_t* info, unsigned flags) {
  udp_receiver.outstanding_buffer_count--;
  assert_true(size >= 0);
  if (info == NULL)
    return;
  assert_int_equal(info->segment_size, min_u64((size_t)size, SEGMENT_SIZE));
  assert_int_equal(info->ecn, GYRE_ECN_CE);
  assert_memory_equal(buf->base, payload + received_size, (size_t)size);
  received_size += (size_t)size;
  udp_receiver.received_count++;
}

static void open_sender_and_receiver(const char* ip, unsigned start_flags) {
  for (size_t i = 0; i < PAYLOAD_SIZE; i++)
    payload[i] = (char)(i % 251);
  received_size = 0;
  open_udp_with_flags(&sender, ip, 0, 0);
  destination = open_udp_with_flags(&receiver, ip, 0, 0);
  assert_ok(gyre_udp_recv_start(&receiver, allocate_datagram_buffer, verify_received_segments,
                                start_flags));
  int value = 0;
  skip_if(getsockopt(get_handle_fd(&sender), IPPROTO_UDP, UDP_GRO, &value, &(socklen_t){4}) == -1,
          "this kernel has no UDP_GRO");
}

static void queue_payload(void) {
  static uv_udp_send_t request;
  gyre_udp_info_t info = {
      .remote = &destination.any, .segment_size = SEGMENT_SIZE, .ecn = GYRE_ECN_CE};
  assert_ok(gyre_udp_send(&request, &sender, &(uv_buf_t){payload, PAYLOAD_SIZE}, &info, NULL));
}

static void assert_payload_is_delivered(int expected_callback_count) {
  queue_payload();
  RUN_UNTIL(received_size == PAYLOAD_SIZE);
  assert_int_equal(udp_receiver.received_count, expected_callback_count);
}

static void gro_coalesces_ipv4_segments(void** state) {
  open_sender_and_receiver("127.0.0.1", GYRE_UDP_GRO);
  assert_payload_is_delivered(1);
}

static void gro_coalesces_ipv6_segments(void** state) {
  open_sender_and_receiver("::1", GYRE_UDP_GRO);
  assert_payload_is_delivered(1);
}

static void segments_are_not_coalesced_without_gro(void** state) {
  open_sender_and_receiver("127.0.0.1", 0);
  assert_payload_is_delivered(SEGMENT_COUNT);
}

static void eio_falls_back_to_individual_datagrams(void** state) {
  open_sender_and_receiver("127.0.0.1", GYRE_UDP_GRO);
  injected_errno = EIO;
  assert_payload_is_delivered(SEGMENT_COUNT);
}

static void segmented_send_is_retried_after_eagain(void** state) {
  open_sender_and_receiver("127.0.0.1", GYRE_UDP_GRO);
  injected_errno = EAGAIN;
  assert_payload_is_delivered(1);
}

static void log_error_report(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                             const gyre_udp_info_t* info, unsigned flags) {
  log_datagram(udp, size, buf, info != NULL ? info->remote : NULL, flags);
}

static void icmp_error_reports_its_source_address(void** state) {
  skip_if(is_emulated(), "qemu-user does not support MSG_ERRQUEUE");
  destination = reserve_unreachable_udp_port(&receiver, "127.0.0.1");
  open_udp_with_flags(&sender, "127.0.0.1", 0, UV_UDP_LINUX_RECVERR);
  assert_ok(gyre_udp_recv_start(&sender, allocate_datagram_buffer, log_error_report, 0));
  send_udp_string(&sender, "x", &destination);
  RUN_UNTIL(strstr(get_event_log(), "ECONNREFUSED +32") != NULL);
  assert_int_equal(udp_receiver.last_sender.v4.sin_addr.s_addr, destination.v4.sin_addr.s_addr);
}

static void unix_socket_rejects_packet_info(void** state) {
  assert_ok(uv_udp_init(loop, &sender));
  assert_ok(uv_udp_open(&sender, socket(AF_UNIX, SOCK_DGRAM, 0)));
  assert_status(gyre_udp_recv_start(&sender, allocate_datagram_buffer, verify_received_segments, 0),
                UV_EAFNOSUPPORT);
  gyre_udp_info_t info = {.remote = &destination.any};
  assert_ok(uv_ip4_addr("127.0.0.1", 1, &destination.v4));
  assert_status(gyre_udp_try_send(&sender, &(uv_buf_t){payload, 1}, &info), UV_EAFNOSUPPORT);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(gro_coalesces_ipv4_segments),
      TEST(gro_coalesces_ipv6_segments),
      TEST(segments_are_not_coalesced_without_gro),
      TEST(eio_falls_back_to_individual_datagrams),
      TEST(segmented_send_is_retried_after_eagain),
      TEST(icmp_error_reports_its_source_address),
      TEST(unix_socket_rejects_packet_info),
  };
  return RUN_TESTS(tests, argc, argv);
}
