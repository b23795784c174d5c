// Tests Winsock rules that Wine does not enforce, and errors that never occur on loopback. Mocks of
// the calls implement the behaviour that Microsoft documents.
// WRAPS: __imp_WSAIoctl __imp_setsockopt __imp_recvfrom __imp_WSASendTo __imp_WSASend
// WRAPS: __imp_WSARecv
#include "support/platform.h"
#include "support/stream_fixture.h"
#include "support/udp_fixture.h"
#include "win/core/loop.h"

// An NTSTATUS that Win32 and Winsock translate differently.
#define NTSTATUS_ACCESS_DENIED 0xc0000022

static struct {
  // If not 0, each overlapped connect, send and receive goes pending, then completes with this
  // NTSTATUS.
  ULONG completion_status;
  // If not 0, the next datagram send or receive fails with this error, as after an ICMP message
  // about an earlier datagram.
  int icmp_error;
  bool is_connecting;
  bool should_truncate_control_data;
  DWORD min_address_capacity;
  bool has_ipv4_pktinfo;
} mock_winsock;

static LPFN_CONNECTEX real_connect_ex;
static LPFN_ACCEPTEX real_accept_ex;
static LPFN_WSARECVMSG real_wsa_recv_msg;

extern __typeof__(WSAIoctl)* __real___imp_WSAIoctl;
extern __typeof__(setsockopt)* __real___imp_setsockopt;
extern __typeof__(recvfrom)* __real___imp_recvfrom;
extern __typeof__(WSASendTo)* __real___imp_WSASendTo;
extern __typeof__(WSASend)* __real___imp_WSASend;
extern __typeof__(WSARecv)* __real___imp_WSARecv;

static int fail_with_error(int error) {
  WSASetLastError(error);
  return SOCKET_ERROR;
}

static int fail_asynchronously(OVERLAPPED* overlapped) {
  if (overlapped == NULL)
    return fail_with_error(WSAEWOULDBLOCK);
  overlapped->Internal = mock_winsock.completion_status;
  gy_port_post(loop->core->os->port, PACKET_KERNEL, overlapped);
  return fail_with_error(WSA_IO_PENDING);
}

static int report_icmp_error(void) {
  int error = mock_winsock.icmp_error;
  mock_winsock.icmp_error = 0;
  return fail_with_error(error);
}

static BOOL WINAPI mock_connect_ex(SOCKET socket, const struct sockaddr* address, int size,
                                   void* bytes, DWORD count, DWORD* sent_size,
                                   OVERLAPPED* overlapped) {
  if (mock_winsock.completion_status != 0)
    return fail_asynchronously(overlapped) == 0;
  mock_winsock.is_connecting = true;
  return real_connect_ex(socket, address, size, bytes, count, sent_size, overlapped);
}

static BOOL WINAPI mock_accept_ex(SOCKET listener, SOCKET socket, void* bytes, DWORD capacity,
                                  DWORD local_address_capacity, DWORD remote_address_capacity,
                                  DWORD* count, OVERLAPPED* overlapped) {
  mock_winsock.min_address_capacity =
      (DWORD)min_u64(local_address_capacity, remote_address_capacity);
  return real_accept_ex(listener, socket, bytes, capacity, local_address_capacity,
                        remote_address_capacity, count, overlapped);
}

static int WINAPI mock_wsa_recv_msg(SOCKET socket, WSAMSG* message, DWORD* count,
                                    OVERLAPPED* overlapped,
                                    LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
  int result = real_wsa_recv_msg(socket, message, count, overlapped, routine);
  if (result != 0 || !mock_winsock.should_truncate_control_data)
    return result;
  message->dwFlags |= MSG_CTRUNC;
  return fail_with_error(WSAEMSGSIZE);
}

static bool is_guid_equal(const void* input, GUID guid) {
  return memcmp(input, &guid, sizeof guid) == 0;
}

static int WSAAPI mock_wsa_ioctl(SOCKET socket, DWORD code, void* input, DWORD input_size,
                                 void* output, DWORD output_size, DWORD* count,
                                 OVERLAPPED* overlapped,
                                 LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
  int result = __real___imp_WSAIoctl(socket, code, input, input_size, output, output_size, count,
                                     overlapped, routine);
  if (result != 0 || code != SIO_GET_EXTENSION_FUNCTION_POINTER)
    return result;
  if (is_guid_equal(input, (GUID)WSAID_CONNECTEX)) {
    real_connect_ex = *(LPFN_CONNECTEX*)output;
    *(LPFN_CONNECTEX*)output = mock_connect_ex;
  } else if (is_guid_equal(input, (GUID)WSAID_ACCEPTEX)) {
    real_accept_ex = *(LPFN_ACCEPTEX*)output;
    *(LPFN_ACCEPTEX*)output = mock_accept_ex;
  } else if (is_guid_equal(input, (GUID)WSAID_WSARECVMSG)) {
    real_wsa_recv_msg = *(LPFN_WSARECVMSG*)output;
    *(LPFN_WSARECVMSG*)output = mock_wsa_recv_msg;
  }
  return 0;
}

static bool is_ipv6_only(SOCKET socket) {
  int value = 0;
  getsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, (char*)&value, &(int){sizeof value});
  return value != 0;
}

static int WSAAPI mock_setsockopt(SOCKET socket, int level, int name, const char* value, int size) {
  if (level == SOL_SOCKET && name == SO_UPDATE_CONNECT_CONTEXT)
    mock_winsock.is_connecting = false;
  if (mock_winsock.is_connecting || (level == IPPROTO_IP && is_ipv6_only(socket)))
    return fail_with_error(WSAEINVAL);
  mock_winsock.has_ipv4_pktinfo |= level == IPPROTO_IP && name == IP_PKTINFO;
  return __real___imp_setsockopt(socket, level, name, value, size);
}

static int WSAAPI mock_recvfrom(SOCKET socket, char* bytes, int capacity, int flags,
                                struct sockaddr* sender, int* size) {
  return mock_winsock.icmp_error != 0
             ? report_icmp_error()
             : __real___imp_recvfrom(socket, bytes, capacity, flags, sender, size);
}

static int WSAAPI mock_wsa_send_to(SOCKET socket, WSABUF* buffers, DWORD count, DWORD* sent_size,
                                   DWORD flags, const struct sockaddr* destination, int size,
                                   OVERLAPPED* overlapped,
                                   LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
  if (mock_winsock.icmp_error != 0)
    return report_icmp_error();
  if (mock_winsock.completion_status != 0)
    return fail_asynchronously(overlapped);
  return __real___imp_WSASendTo(socket, buffers, count, sent_size, flags, destination, size,
                                overlapped, routine);
}

static int WSAAPI mock_wsa_send(SOCKET socket, WSABUF* buffers, DWORD count, DWORD* sent_size,
                                DWORD flags, OVERLAPPED* overlapped,
                                LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
  if (mock_winsock.completion_status != 0)
    return fail_asynchronously(overlapped);
  return __real___imp_WSASend(socket, buffers, count, sent_size, flags, overlapped, routine);
}

static int WSAAPI mock_wsa_recv(SOCKET socket, WSABUF* buffers, DWORD count, DWORD* size,
                                DWORD* flags, OVERLAPPED* overlapped,
                                LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
  if (mock_winsock.completion_status != 0)
    return fail_asynchronously(overlapped);
  return __real___imp_WSARecv(socket, buffers, count, size, flags, overlapped, routine);
}

__typeof__(WSAIoctl)* __wrap___imp_WSAIoctl = mock_wsa_ioctl;
__typeof__(setsockopt)* __wrap___imp_setsockopt = mock_setsockopt;
__typeof__(recvfrom)* __wrap___imp_recvfrom = mock_recvfrom;
__typeof__(WSASendTo)* __wrap___imp_WSASendTo = mock_wsa_send_to;
__typeof__(WSASend)* __wrap___imp_WSASend = mock_wsa_send;
__typeof__(WSARecv)* __wrap___imp_WSARecv = mock_wsa_recv;

static int set_up_mock_winsock(void** state) {
  memset(&mock_winsock, 0, sizeof mock_winsock);
  return stream_fixture_setup(state);
}

#define SOCKET_TEST(function) \
  cmocka_unit_test_setup_teardown(function, set_up_mock_winsock, stream_fixture_teardown)

static uv_tcp_t tcp;
static uv_udp_t udp;
static uv_udp_t peer;

// TCP.

static void start_connecting(void) {
  static uv_connect_t request;
  address_t address;
  create_listening_socket(AF_INET, &address);
  assert_ok(uv_tcp_init(loop, &tcp));
  assert_ok(uv_tcp_connect(&request, &tcp, ADDRESS(&address), log_connect));
}

static void options_are_deferred_until_connected(void** state) {
  start_connecting();
  assert_ok(uv_tcp_nodelay(&tcp, 1));
  assert_ok(uv_tcp_keepalive(&tcp, 1, 60));
  run_until_event_log("connect:ok");
  assert_true(get_socket_option(&tcp, IPPROTO_TCP, TCP_NODELAY));
  assert_true(get_socket_option(&tcp, SOL_SOCKET, SO_KEEPALIVE));
}

static void last_deferred_option_value_is_applied(void** state) {
  start_connecting();
  for (int enable = 1; enable >= 0; enable--) {
    assert_ok(uv_tcp_nodelay(&tcp, enable));
    assert_ok(uv_tcp_keepalive(&tcp, enable, 60));
  }
  run_until_event_log("connect:ok");
  assert_false(get_socket_option(&tcp, IPPROTO_TCP, TCP_NODELAY));
  assert_false(get_socket_option(&tcp, SOL_SOCKET, SO_KEEPALIVE));
}

static void close_frees_deferred_options(void** state) {
  start_connecting();
  fail_allocations_after(0);
  assert_status(uv_tcp_nodelay(&tcp, 1), UV_ENOMEM);
  allow_allocations();
  assert_ok(uv_tcp_nodelay(&tcp, 1));
  uv_close(HANDLE(&tcp), log_close);
  run_until_event_log("connect:ECANCELED close");
}

static void blocked_connect_reports_winsock_error(void** state) {
  mock_winsock.completion_status = NTSTATUS_ACCESS_DENIED;
  start_connecting();
  run_until_event_log("connect:EACCES");
}

static void overlapped_write_reports_winsock_error(void** state) {
  open_tcp(&tcp);
  mock_winsock.completion_status = NTSTATUS_ACCESS_DENIED;
  assert_ok(write_string(&tcp, "a"));
  run_until_event_log("write0:EACCES");
}

static void overlapped_read_reports_winsock_error(void** state) {
  open_tcp(&tcp);
  mock_winsock.completion_status = NTSTATUS_ACCESS_DENIED;
  assert_ok(start_reading(&tcp));
  run_until_event_log("read:EACCES");
}

static void accept_buffer_fits_any_address_family(void** state) {
  start_server(&tcp, AF_INET, log_connection);
  assert_true(mock_winsock.min_address_capacity >= sizeof(struct sockaddr_storage) + 16);
}

// UDP.

static void log_send_status(uv_udp_send_t* request, int status) {
  log_event("sent:%s", get_status_name(status));
}

static void overlapped_udp_send_reports_winsock_error(void** state) {
  static uv_udp_send_t request;
  gy_ip_address_t address = open_udp(&udp);
  uv_buf_t buf = uv_buf_init("a", 1);
  mock_winsock.completion_status = NTSTATUS_ACCESS_DENIED;
  assert_ok(uv_udp_send(&request, &udp, &buf, 1, &address.any, log_send_status));
  run_until_event_log("sent:EACCES");
}

// Opens `udp` and `peer`, connects `udp` to `peer`, and returns the address of `udp`.
static gy_ip_address_t connect_to_peer(void) {
  gy_ip_address_t address = open_udp(&peer);
  gy_ip_address_t local_address = open_udp(&udp);
  assert_ok(uv_udp_connect(&udp, &address.any));
  return local_address;
}

static void receive_ignores_ttl_expired_error(void** state) {
  gy_ip_address_t address = connect_to_peer();
  send_udp_string(&peer, "a", &address);
  mock_winsock.icmp_error = WSAENETRESET;
  assert_ok(uv_udp_recv_start(&udp, allocate_datagram_buffer, log_datagram));
  run_until_event_log("[a]");
}

static void unconnected_send_ignores_earlier_icmp_error(void** state) {
  gy_ip_address_t address = open_udp(&udp);
  mock_winsock.icmp_error = WSAECONNRESET;
  send_udp_string(&udp, "a", &address);
  mock_winsock.icmp_error = WSAENETRESET;
  send_udp_string(&udp, "b", &address);
  assert_ok(uv_udp_recv_start(&udp, allocate_datagram_buffer, log_datagram));
  run_until_event_log("[a] [b]");
}

static void connected_send_reports_econnrefused(void** state) {
  connect_to_peer();
  uv_buf_t buf = uv_buf_init("a", 1);
  mock_winsock.icmp_error = WSAECONNRESET;
  assert_status(uv_udp_try_send(&udp, &buf, 1, NULL), UV_ECONNREFUSED);
}

static void log_datagram_with_info(uv_udp_t* receiver, ssize_t size, const uv_buf_t* buf,
                                   const gyre_udp_info_t* info, unsigned flags) {
  log_datagram(receiver, size, buf, info != NULL ? info->remote : NULL, flags);
}

static void truncated_control_data_does_not_mark_datagram_partial(void** state) {
  gy_ip_address_t address = open_udp(&udp);
  udp_receiver.buffer_size = 4;
  mock_winsock.should_truncate_control_data = true;
  send_udp_string(&udp, "ab", &address);
  assert_ok(gyre_udp_recv_start(&udp, allocate_datagram_buffer, log_datagram_with_info, 0));
  run_until_event_log("[ab]");
}

static void unbound_ipv6_socket_sends_to_ipv4_mapped_address(void** state) {
  gy_ip_address_t mapped;
  assert_ok(uv_ip6_addr("::ffff:127.0.0.1", ntohs(open_udp(&peer).v4.sin_port), &mapped.v6));
  int error = uv_udp_init_ex(loop, &udp, AF_INET6);
  skip_if(error == UV_EAFNOSUPPORT, "this machine has no IPv6");
  assert_ok(error);
  send_udp_string(&udp, "a", &mapped);
  assert_ok(uv_udp_recv_start(&peer, allocate_datagram_buffer, log_datagram));
  run_until_event_log("[a]");
}

static void opened_ipv6_socket_is_bound_before_enabling_packet_info(void** state) {
  int socket = raw_socket(AF_INET6, SOCK_DGRAM);
  skip_if(socket < 0, "this machine has no IPv6");
  assert_ok(uv_udp_init(loop, &udp));
  assert_ok(uv_udp_open(&udp, (uv_os_sock_t)socket));
  assert_ok(gyre_udp_recv_start(&udp, allocate_datagram_buffer, log_datagram_with_info, 0));
  assert_false(is_ipv6_only((SOCKET)socket));
  assert_true(mock_winsock.has_ipv4_pktinfo);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      SOCKET_TEST(options_are_deferred_until_connected),
      SOCKET_TEST(last_deferred_option_value_is_applied),
      SOCKET_TEST(close_frees_deferred_options),
      SOCKET_TEST(blocked_connect_reports_winsock_error),
      SOCKET_TEST(overlapped_write_reports_winsock_error),
      SOCKET_TEST(overlapped_read_reports_winsock_error),
      SOCKET_TEST(accept_buffer_fits_any_address_family),
      SOCKET_TEST(overlapped_udp_send_reports_winsock_error),
      SOCKET_TEST(receive_ignores_ttl_expired_error),
      SOCKET_TEST(unconnected_send_ignores_earlier_icmp_error),
      SOCKET_TEST(connected_send_reports_econnrefused),
      SOCKET_TEST(truncated_control_data_does_not_mark_datagram_partial),
      SOCKET_TEST(unbound_ipv6_socket_sends_to_ipv4_mapped_address),
      SOCKET_TEST(opened_ipv6_socket_is_bound_before_enabling_packet_info),
  };
  return RUN_TESTS(tests, argc, argv);
}
