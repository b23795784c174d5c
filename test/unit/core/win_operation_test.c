// Tests sockets and pipes whose operations are pending in the kernel or on another thread: large
// transfers, and uv_close at every stage. The close callback decommits the handle's pages, so any
// later access is an access violation.
// WRAPS: __imp_WSASendTo
#include <io.h>

#include "support/random.h"
#include "support/stream_fixture.h"
#include "support/udp_fixture.h"
#include "win/stream/pipe.h"

enum { TRANSFER_SIZE = 3 << 20, WRITE_COUNT = 24, MAX_ITERATIONS = 4 };

typedef enum { SOCKETS, OVERLAPPED_PIPES, BLOCKING_PIPES, IPC_PIPES, TRANSPORT_COUNT } transport_t;

typedef struct {
  union uv_any_handle handle;
  uv_write_t writes[WRITE_COUNT];
  uv_connect_t connect;
  uv_shutdown_t shutdown;
  uv_udp_send_t send;
  int pending_request_count;
  size_t received_size;
} endpoint_t;

static char pattern[TRANSFER_SIZE];
static int open_endpoint_count;
static int overlapped_send_count;

// A loopback send buffer never fills, so this mock fails every non-overlapped send with
// WSAEWOULDBLOCK.
extern __typeof__(WSASendTo)* __real___imp_WSASendTo;
static int mock_wsa_send_to(SOCKET socket, WSABUF* bufs, DWORD count, DWORD* sent_size, DWORD flags,
                            const struct sockaddr* address, int size, OVERLAPPED* overlapped,
                            LPWSAOVERLAPPED_COMPLETION_ROUTINE routine) {
  if (overlapped == NULL) {
    WSASetLastError(WSAEWOULDBLOCK);
    return SOCKET_ERROR;
  }
  overlapped_send_count++;
  return __real___imp_WSASendTo(socket, bufs, count, sent_size, flags, address, size, overlapped,
                                routine);
}
__typeof__(WSASendTo)* __wrap___imp_WSASendTo = mock_wsa_send_to;

static endpoint_t* allocate_endpoint(void) {
  endpoint_t* endpoint =
      VirtualAlloc(NULL, sizeof *endpoint, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
  assert_non_null(endpoint);
  open_endpoint_count++;
  return endpoint;
}

// The address range stays reserved, so that no later allocation reuses it.
static void decommit_endpoint(uv_handle_t* handle) {
  assert_int_equal(((endpoint_t*)handle)->pending_request_count, 0);
  assert_true(VirtualFree(handle, 0, MEM_DECOMMIT));
  open_endpoint_count--;
}

static void close_after_iterations(int iteration_count, endpoint_t* endpoint) {
  for (int i = 0; i < iteration_count; i++)
    uv_run(loop, UV_RUN_NOWAIT);
  int expected_open_count = open_endpoint_count - 1;
  uv_close(HANDLE(endpoint), decommit_endpoint);
  RUN_UNTIL(open_endpoint_count == expected_open_count);
}

static void open_endpoint_pair(transport_t transport, endpoint_t* endpoints[2]) {
  int flags =
      UV_READABLE_PIPE | UV_WRITABLE_PIPE | (transport == BLOCKING_PIPES ? 0 : UV_NONBLOCK_PIPE);
  uv_os_sock_t sockets[2];
  HANDLE pipes[2];
  if (transport == SOCKETS)
    assert_ok(uv_socketpair(SOCK_STREAM, 0, sockets, flags, flags));
  else
    assert_ok(gy_pipe_create_pair(&pipes[0], flags, &pipes[1], flags));
  for (int i = 0; i < 2; i++) {
    endpoints[i] = allocate_endpoint();
    if (transport == SOCKETS) {
      assert_ok(uv_tcp_init(loop, &endpoints[i]->handle.tcp));
      assert_ok(uv_tcp_open(&endpoints[i]->handle.tcp, sockets[i]));
    } else {
      assert_ok(uv_pipe_init(loop, &endpoints[i]->handle.pipe, transport == IPC_PIPES));
      assert_ok(uv_pipe_open(&endpoints[i]->handle.pipe, _open_osfhandle((intptr_t)pipes[i], 0)));
    }
  }
}

static void on_write_complete(uv_write_t* request, int status) {
  ((endpoint_t*)request->handle)->pending_request_count--;
}

static void on_shutdown_complete(uv_shutdown_t* request, int status) {
  ((endpoint_t*)request->handle)->pending_request_count--;
}

static void on_connect_complete(uv_connect_t* request, int status) {
  ((endpoint_t*)request->handle)->pending_request_count--;
}

static void on_send_complete(uv_udp_send_t* request, int status) {
  if (status != UV_ECANCELED || !uv_is_closing(HANDLE(request->handle)))
    assert_ok(status);
  ((endpoint_t*)request->handle)->pending_request_count--;
}

// Writes `pattern` in WRITE_COUNT requests of three buffers each, with sizes of every order of
// magnitude.
static void write_pattern(endpoint_t* endpoint) {
  prng_t generator = prng_create(1);
  for (size_t i = 0; i < sizeof pattern; i++)
    pattern[i] = (char)(i % 251);
  char* cursor = pattern;
  for (int i = 0; i < WRITE_COUNT; i++) {
    uv_buf_t bufs[3];
    for (int j = 0; j < 3; j++) {
      size_t remaining_size = (size_t)(pattern + sizeof pattern - cursor);
      size_t size = i == WRITE_COUNT - 1
                        ? remaining_size
                        : min_u64(remaining_size, prng_next_log_uniform(&generator, 18));
      bufs[j] = uv_buf_init(cursor, (unsigned)size);
      cursor += size;
    }
    assert_ok(uv_write(&endpoint->writes[i], STREAM(endpoint), bufs, 3, on_write_complete));
    endpoint->pending_request_count++;
  }
}

static void verify_received_bytes(uv_stream_t* stream, ssize_t count, const uv_buf_t* buf) {
  endpoint_t* endpoint = (endpoint_t*)stream;
  if (count <= 0)
    return;
  assert_true(endpoint->received_size + (size_t)count <= sizeof pattern);
  assert_int_equal(memcmp(buf->base, pattern + endpoint->received_size, (size_t)count), 0);
  endpoint->received_size += (size_t)count;
}

// Each uv_read_stop cancels a pending read, or races with its completion.
static void receive_then_restart_reading(endpoint_t* endpoint, size_t target_size) {
  RUN_UNTIL(endpoint->received_size >= target_size);
  assert_ok(uv_read_stop(STREAM(endpoint)));
  assert_ok(uv_read_start(STREAM(endpoint), allocate_read_buffer, verify_received_bytes));
}

static void data_is_intact_across_read_stop_and_start(void** state) {
  for (transport_t transport = 0; transport < TRANSPORT_COUNT; transport++) {
    endpoint_t* endpoints[2];
    open_endpoint_pair(transport, endpoints);
    assert_ok(uv_read_start(STREAM(endpoints[0]), allocate_read_buffer, verify_received_bytes));
    assert_ok(uv_read_start(STREAM(endpoints[1]), allocate_read_buffer, verify_received_bytes));
    write_pattern(endpoints[0]);
    for (size_t target_size = 1; target_size < sizeof pattern; target_size *= 2)
      receive_then_restart_reading(endpoints[1], target_size);
    RUN_UNTIL(endpoints[1]->received_size == sizeof pattern &&
              endpoints[0]->pending_request_count == 0);
    write_pattern(endpoints[1]);
    RUN_UNTIL(endpoints[0]->received_size == sizeof pattern);
    close_after_iterations(0, endpoints[0]);
    close_after_iterations(0, endpoints[1]);
  }
}

static void close_is_safe_at_any_stage_of_transfer(void** state) {
  for (int round = 0; round < TRANSPORT_COUNT * MAX_ITERATIONS * 2; round++) {
    endpoint_t* endpoints[2];
    open_endpoint_pair((transport_t)(round % TRANSPORT_COUNT), endpoints);
    for (int i = 0; i < 2; i++)
      assert_ok(uv_read_start(STREAM(endpoints[i]), allocate_read_buffer, verify_received_bytes));
    write_pattern(endpoints[0]);
    assert_ok(uv_shutdown(&endpoints[0]->shutdown, STREAM(endpoints[0]), on_shutdown_complete));
    endpoints[0]->pending_request_count++;
    int first_index = round / TRANSPORT_COUNT % 2;
    close_after_iterations(round / TRANSPORT_COUNT / 2, endpoints[first_index]);
    close_after_iterations(round / TRANSPORT_COUNT / 2, endpoints[1 - first_index]);
  }
}

static void start_tcp_connects(endpoint_t* server, endpoint_t* clients[2]) {
  address_t address = start_server(&server->handle.tcp, AF_INET, log_connection);
  for (int i = 0; i < 2; i++) {
    uv_tcp_t* tcp = &clients[i]->handle.tcp;
    assert_ok(uv_tcp_init(loop, tcp));
    assert_ok(uv_tcp_connect(&clients[i]->connect, tcp, ADDRESS(&address), on_connect_complete));
  }
}

// The server has one pipe instance, so the second client has to wait for it on a thread.
static void start_pipe_connects(endpoint_t* server, endpoint_t* clients[2]) {
  static int sequence_number;
  char name[64];
  (void)snprintf(name, sizeof name, "\\\\.\\pipe\\gyre-connect-%d-%d", uv_os_getpid(),
                 sequence_number++);
  assert_ok(uv_pipe_init(loop, &server->handle.pipe, 0));
  uv_pipe_pending_instances(&server->handle.pipe, 1);
  assert_ok(uv_pipe_bind(&server->handle.pipe, name));
  assert_ok(uv_listen(STREAM(server), 1, log_connection));
  for (int i = 0; i < 2; i++) {
    assert_ok(uv_pipe_init(loop, &clients[i]->handle.pipe, 0));
    uv_pipe_connect(&clients[i]->connect, &clients[i]->handle.pipe, name, on_connect_complete);
  }
}

static void close_is_safe_on_either_side_during_connect(void** state) {
  for (int round = 0; round < MAX_ITERATIONS * 4; round++) {
    endpoint_t* endpoints[] = {allocate_endpoint(), allocate_endpoint(), allocate_endpoint()};
    endpoints[1]->pending_request_count = endpoints[2]->pending_request_count = 1;
    (round % 2 ? start_pipe_connects : start_tcp_connects)(endpoints[0], endpoints + 1);
    for (int i = 0; i < 3; i++)
      close_after_iterations(round / 4, endpoints[round & 2 ? 2 - i : i]);
  }
}

static void blocked_udp_send_uses_overlapped_io(void** state) {
  static uv_udp_t receiver;
  gy_ip_address_t address = open_udp(&receiver);
  assert_ok(uv_udp_recv_start(&receiver, allocate_datagram_buffer, log_datagram));
  for (int iteration_count = 0; iteration_count < MAX_ITERATIONS; iteration_count++) {
    endpoint_t* endpoint = allocate_endpoint();
    uv_buf_t bufs[] = {uv_buf_init("o", 1), uv_buf_init("k", 1)};
    assert_ok(uv_udp_init(loop, &endpoint->handle.udp));
    assert_status(uv_udp_try_send(&endpoint->handle.udp, bufs, 2, &address.any), UV_EAGAIN);
    assert_ok(uv_udp_send(&endpoint->send, &endpoint->handle.udp, bufs, 2, &address.any,
                          on_send_complete));
    endpoint->pending_request_count++;
    assert_ok(uv_udp_recv_start(&endpoint->handle.udp, allocate_datagram_buffer, log_datagram));
    RUN_UNTIL(iteration_count == 0 || endpoint->pending_request_count == 0);
    close_after_iterations(iteration_count, endpoint);
  }
  assert_int_equal(overlapped_send_count, MAX_ITERATIONS);
  RUN_UNTIL(udp_receiver.received_count >= MAX_ITERATIONS - 1);
  assert_non_null(strstr(get_event_log(), "[ok] [ok] [ok]"));
}

static void listen_can_be_retried_after_enomem(void** state) {
  static uv_tcp_t server;
  address_t address = get_loopback_address(AF_INET);
  assert_ok(uv_tcp_init(loop, &server));
  assert_ok(uv_tcp_bind(&server, ADDRESS(&address), 0));
  for (unsigned allocation_limit = 0; allocation_limit <= 2; allocation_limit++) {
    fail_allocations_after(allocation_limit);
    assert_status(uv_listen(STREAM(&server), 8, log_connection),
                  allocation_limit < 2 ? UV_ENOMEM : 0);
  }
  assert_ok(uv_tcp_getsockname(&server, ADDRESS(&address), &(int){sizeof address}));
  create_connected_socket(&address);
  run_until_event_log("connection:ok");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      STREAM_TEST(data_is_intact_across_read_stop_and_start),
      STREAM_TEST(close_is_safe_at_any_stage_of_transfer),
      STREAM_TEST(close_is_safe_on_either_side_during_connect),
      STREAM_TEST(blocked_udp_send_uses_overlapped_io),
      STREAM_TEST(listen_can_be_retried_after_enomem),
  };
  return RUN_TESTS(tests, argc, argv);
}
