// Tests receiving UDP datagrams: one at a time, in recvmmsg batches, and ICMP error reports. In the
// expected event logs, "+N" is the callback's flags: 2 is UV_UDP_PARTIAL, 8 is UV_UDP_MMSG_CHUNK
// and 32 is UV_UDP_LINUX_RECVERR.
#include "support/platform.h"
#include "support/udp_fixture.h"

static uv_udp_t receiver, sender;
static gy_ip_address_t destination;

static void start_receiver(unsigned init_flags, size_t buffer_size, uv_udp_recv_cb callback) {
  destination = open_udp_with_flags(&receiver, "127.0.0.1", init_flags, 0);
  open_udp(&sender);
  udp_receiver.buffer_size = buffer_size;
  assert_ok(uv_udp_recv_start(&receiver, allocate_datagram_buffer, callback));
}

static void send_letters(int count) {
  for (int i = 0; i < count; i++)
    send_udp_string(&sender, (char[]){(char)('a' + i % 26), '\0'}, &destination);
}

static void receive_preserves_boundaries_and_source_address(void** state) {
  start_receiver(0, 4, log_datagram);
  send_udp_string(&sender, "four", &destination);
  send_udp_string(&sender, "", &destination);
  send_udp_string(&sender, "longer", &destination);
  RUN_UNTIL(udp_receiver.received_count == 3);
  assert_event_log("[four] [] [long] +2");
  assert_int_equal(udp_receiver.outstanding_buffer_count, 0);
  struct sockaddr_in sender_address;
  assert_ok(uv_udp_getsockname(&sender, ADDRESS(&sender_address), &(int){sizeof sender_address}));
  assert_memory_equal(&udp_receiver.last_sender, &sender_address, sizeof sender_address);
}

static void recv_stop_suspends_delivery_until_restart(void** state) {
  start_receiver(0, CHUNK_SIZE, log_datagram);
  assert_true(uv_is_active(HANDLE(&receiver)));
  assert_status(uv_udp_recv_start(&receiver, allocate_datagram_buffer, log_datagram), UV_EALREADY);
  assert_ok(uv_udp_recv_stop(&receiver));
  assert_false(uv_is_active(HANDLE(&receiver)));
  assert_status(uv_udp_recv_start(&receiver, NULL, log_datagram), UV_EINVAL);
  assert_status(uv_udp_recv_start(&receiver, allocate_datagram_buffer, NULL), UV_EINVAL);
  send_letters(1);
  run_loop_for(5);
  assert_event_log("");
  assert_ok(uv_udp_recv_start(&receiver, allocate_datagram_buffer, log_datagram));
  RUN_UNTIL(udp_receiver.received_count == 1);
  assert_event_log("[a]");
}

static void recv_start_binds_ephemeral_port(void** state) {
  assert_ok(uv_udp_init(loop, &receiver));
  assert_ok(uv_udp_recv_start(&receiver, allocate_datagram_buffer, log_datagram));
  assert_ok(uv_udp_getsockname(&receiver, &destination.any, &(int){sizeof destination}));
  assert_int_equal(destination.v4.sin_family, AF_INET);
  assert_int_not_equal(destination.v4.sin_port, 0);
}

static void empty_buffer_reports_enobufs_and_keeps_datagram(void** state) {
  start_receiver(0, 0, log_datagram);
  send_letters(1);
  RUN_UNTIL(udp_receiver.received_count == 1);
  udp_receiver.buffer_size = 1;
  RUN_UNTIL(udp_receiver.received_count == 2);
  assert_event_log("ENOBUFS [a]");
}

static void allocate_and_close(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  allocate_datagram_buffer(handle, suggested_size, buf);
  uv_close(handle, NULL);
}

static void close_in_alloc_callback_returns_buffer(void** state) {
  start_receiver(0, CHUNK_SIZE, log_datagram);
  assert_ok(uv_udp_recv_stop(&receiver));
  assert_ok(uv_udp_recv_start(&receiver, allocate_and_close, log_datagram));
  send_letters(1);
  RUN_UNTIL(uv_is_closing(HANDLE(&receiver)));
  assert_int_equal(udp_receiver.outstanding_buffer_count, 0);
  assert_event_log("");
}

static void recvmmsg_delivers_chunks_then_frees_buffer(void** state) {
  skip_if(!LINUX_BUILD, "only the Linux build uses recvmmsg");
  start_receiver(UV_UDP_RECVMMSG, 3 * CHUNK_SIZE + 100, log_datagram);
  send_letters(4);
  RUN_UNTIL(udp_receiver.received_count == 4);
  assert_event_log("[a] +8 [b] +8 [c] +8 free [d] +8 free");
  assert_int_equal(udp_receiver.outstanding_buffer_count, 0);
}

static void recvmmsg_uses_small_buffer_as_one_chunk(void** state) {
  skip_if(!LINUX_BUILD, "only the Linux build uses recvmmsg");
  start_receiver(UV_UDP_RECVMMSG, 2, log_datagram);
  send_udp_string(&sender, "hi", &destination);
  send_udp_string(&sender, "hello", &destination);
  RUN_UNTIL(udp_receiver.received_count == 2);
  assert_event_log("[hi] +8 free [he] +10 free");
}

static void log_and_close(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                          const struct sockaddr* source, unsigned flags) {
  log_datagram(udp, size, buf, source, flags);
  uv_close(HANDLE(udp), NULL);
}

static void close_between_chunks_frees_buffer(void** state) {
  skip_if(!LINUX_BUILD, "only the Linux build uses recvmmsg");
  start_receiver(UV_UDP_RECVMMSG, 3 * CHUNK_SIZE, log_and_close);
  send_letters(3);
  RUN_UNTIL(udp_receiver.received_count == 1);
  assert_event_log("[a] +8 free");
  assert_int_equal(udp_receiver.outstanding_buffer_count, 0);
}

static void datagrams_per_iteration_are_limited(void** state) {
  start_receiver(UV_UDP_RECVMMSG, 40 * CHUNK_SIZE, log_datagram);
  send_letters(70);
  uv_run(loop, UV_RUN_ONCE);
  assert_in_range(udp_receiver.received_count, 1, 32);
  RUN_UNTIL(udp_receiver.received_count == 70);
}

static void log_timer(uv_timer_t* timer) {
  log_event("timer");
}

static void log_and_start_timer(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                                const struct sockaddr* source, unsigned flags) {
  log_datagram(udp, size, buf, source, flags);
  if (size > 0 && udp_receiver.received_count == 1)
    assert_ok(uv_timer_start(udp->data, log_timer, 0, 0));
}

static void expired_timer_interrupts_receiving(void** state) {
  static uv_timer_t timer;
  assert_ok(uv_timer_init(loop, &timer));
  receiver.data = &timer;
  start_receiver(0, CHUNK_SIZE, log_and_start_timer);
  send_letters(3);
  RUN_UNTIL(udp_receiver.received_count == 3);
  assert_event_log("[a] timer [b] [c]");
}

static void assert_icmp_error_is_reported(const char* ip, unsigned init_flags) {
  skip_if(!LINUX_BUILD, "only Linux has UV_UDP_LINUX_RECVERR");
  skip_if(is_emulated(), "qemu-user does not support MSG_ERRQUEUE");
  static uv_udp_t port_owner;
  gy_ip_address_t unreachable_address = reserve_unreachable_udp_port(&port_owner, ip);
  destination = open_udp_with_flags(&receiver, ip, init_flags, UV_UDP_LINUX_RECVERR);
  udp_receiver.buffer_size = 2 * CHUNK_SIZE;
  assert_ok(uv_udp_recv_start(&receiver, allocate_datagram_buffer, log_datagram));
  send_udp_string(&receiver, "probe", &unreachable_address);
  RUN_UNTIL(udp_receiver.received_count == 2);
  assert_event_log("ECONNREFUSED ECONNREFUSED +32");
  char icmp_source_ip[INET6_ADDRSTRLEN];
  assert_ok(uv_ip_name(&udp_receiver.last_sender.any, icmp_source_ip, sizeof icmp_source_ip));
  assert_string_equal(icmp_source_ip, ip);

  send_udp_string(&receiver, "alive", &destination);
  RUN_UNTIL(udp_receiver.received_count == 3);
  assert_non_null(strstr(get_event_log(), "[alive]"));
  assert_int_equal(udp_receiver.outstanding_buffer_count, 0);
}

static void icmp_errors_are_reported(void** state) {
  assert_icmp_error_is_reported("127.0.0.1", 0);
}

static void icmp_errors_are_reported_in_batch_mode_over_ipv6(void** state) {
  assert_icmp_error_is_reported("::1", UV_UDP_RECVMMSG);
}

static void externally_closed_socket_reports_ebadf(void** state) {
  start_receiver(0, CHUNK_SIZE, log_datagram);
  assert_ok(raw_close(get_handle_fd(&receiver)));
  RUN_UNTIL(udp_receiver.received_count == 1);
  assert_event_log("EBADF");
  assert_false(uv_is_active(HANDLE(&receiver)));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(receive_preserves_boundaries_and_source_address),
      TEST(recv_stop_suspends_delivery_until_restart),
      TEST(recv_start_binds_ephemeral_port),
      TEST(empty_buffer_reports_enobufs_and_keeps_datagram),
      TEST(close_in_alloc_callback_returns_buffer),
      TEST(recvmmsg_delivers_chunks_then_frees_buffer),
      TEST(recvmmsg_uses_small_buffer_as_one_chunk),
      TEST(close_between_chunks_frees_buffer),
      TEST(datagrams_per_iteration_are_limited),
      TEST(expired_timer_interrupts_receiving),
      TEST(icmp_errors_are_reported),
      TEST(icmp_errors_are_reported_in_batch_mode_over_ipv6),
      TEST(externally_closed_socket_reports_ebadf),
  };
  return RUN_TESTS(tests, argc, argv);
}
