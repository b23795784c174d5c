/* Bursts of UDP datagrams between a uv_udp_t and a peer socket that uses system calls directly,
 * both on this thread. Each burst is received completely before the next is sent, so only delivered
 * datagrams are counted, and the time includes the peer's system calls. An operation is one
 * datagram. */
#include <unistd.h>

#include "workloads/extensions.h"

enum { DATAGRAM_SIZE = 1200, KERNEL_BYTES_PER_DATAGRAM = 4 * KIB, RECEIVE_TIMEOUT_SECONDS = 60 };

typedef struct {
  uint64_t sequence_number;
  char payload[DATAGRAM_SIZE - sizeof(uint64_t)];
} Datagram;

static size_t burst_size;
static uint64_t sent_count;
static uint64_t received_count;
static struct sockaddr_in destination;

static uv_udp_t udp;
static uv_udp_send_t* requests;
static Datagram* send_datagrams;

static struct {
  int fd;
  Datagram* datagrams;
  struct iovec* iovecs;
  struct mmsghdr* headers;
} peer;

static void open_sockets(size_t count) {
  burst_size = count;
  REQUIRE_OK(uv_udp_init(uv_default_loop(), &udp));
  peer.fd = socket(AF_INET, SOCK_DGRAM, 0);
  REQUIRE_OS(peer.fd >= 0);
  peer.datagrams = allocate_array(count, sizeof *peer.datagrams);
  peer.iovecs = allocate_array(count, sizeof *peer.iovecs);
  peer.headers = allocate_array(count, sizeof *peer.headers);
  for (size_t i = 0; i < count; i++) {
    peer.iovecs[i] = (struct iovec){&peer.datagrams[i], DATAGRAM_SIZE};
    peer.headers[i].msg_hdr = (struct msghdr){.msg_iov = &peer.iovecs[i], .msg_iovlen = 1};
  }
}

static void run_and_close_sockets(void) {
  run_and_close_loop(uv_default_loop());
  REQUIRE(received_count == sent_count);
  REQUIRE_OS(close(peer.fd) == 0);
  free(peer.datagrams);
  free(peer.iovecs);
  free(peer.headers);
}

/* Sizes the receive buffer of `fd` for a whole burst, binds `fd` to an ephemeral loopback port, and
 * stores its address in `destination`. */
static void bind_destination(int fd) {
  int buffer_size = (int)(burst_size * KERNEL_BYTES_PER_DATAGRAM);
  socklen_t length = sizeof buffer_size;
  REQUIRE_OS(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &buffer_size, length) == 0);
  REQUIRE_OS(getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &buffer_size, &length) == 0);
  require_capacity(burst_size * KERNEL_BYTES_PER_DATAGRAM, (size_t)buffer_size,
                   "bytes of socket buffer");

  destination = make_loopback_address(0);
  length = sizeof destination;
  REQUIRE_OS(bind(fd, (struct sockaddr*)&destination, length) == 0);
  REQUIRE_OS(getsockname(fd, (struct sockaddr*)&destination, &length) == 0);
}

static void verify_datagram(const void* bytes, size_t length) {
  REQUIRE(length == DATAGRAM_SIZE);
  REQUIRE(memcmp(bytes, &received_count, sizeof received_count) == 0);
  received_count++;
}

static void receive_burst_on_peer(void) {
  while (received_count < sent_count) {
    int count = recvmmsg(peer.fd, peer.headers, (unsigned)(sent_count - received_count), 0, NULL);
    REQUIRE_OS(count > 0);
    for (int i = 0; i < count; i++) {
      verify_datagram(&peer.datagrams[i], peer.headers[i].msg_len);
    }
  }
}

static void send_burst(void);

static void on_sent(uv_udp_send_t* request, int status) {
  static uint64_t completed_count;
  REQUIRE_OK(status);
  if (++completed_count < sent_count) {
    return;
  }
  receive_burst_on_peer();
  if (meter_count_operations((int64_t)burst_size)) {
    send_burst();
  }
}

static void queue_datagrams(uv_udp_send_cb callback) {
  for (size_t i = 0; i < burst_size; i++) {
    send_datagrams[i].sequence_number = sent_count++;
    uv_buf_t buffer = uv_buf_init((char*)&send_datagrams[i], DATAGRAM_SIZE);
    REQUIRE_OK(
        uv_udp_send(&requests[i], &udp, &buffer, 1, (struct sockaddr*)&destination, callback));
  }
}

static void send_burst(void) {
  queue_datagrams(on_sent);
}

void measure_udp_send_bursts(size_t count) {
  struct timeval timeout = {.tv_sec = RECEIVE_TIMEOUT_SECONDS};
  open_sockets(count);
  bind_destination(peer.fd);
  REQUIRE_OS(setsockopt(peer.fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
  requests = allocate_array(count, sizeof *requests);
  send_datagrams = allocate_array(count, sizeof *send_datagrams);
  meter_start();
  send_burst();
  run_and_close_sockets();
  free(requests);
  free(send_datagrams);
}

static void send_burst_from_peer(void) {
  for (size_t i = 0; i < burst_size; i++) {
    peer.datagrams[i].sequence_number = sent_count++;
  }
  for (size_t index = 0; index < burst_size;) {
    int count = sendmmsg(peer.fd, peer.headers + index, (unsigned)(burst_size - index), 0);
    REQUIRE_OS(count > 0);
    index += (size_t)count;
  }
}

static void (*send_next_burst)(void) = send_burst_from_peer;

static void on_datagram(uv_udp_t* handle, ssize_t length, const uv_buf_t* buffer,
                        const struct sockaddr* sender, unsigned flags) {
  REQUIRE_OK(length);
  if (sender == NULL) {
    return;
  }
  verify_datagram(buffer->base, (size_t)length);
  if (received_count < sent_count) {
    return;
  }
  if (meter_count_operations((int64_t)burst_size)) {
    send_next_burst();
  } else {
    close_handles(handle->loop);
  }
}

static void open_receiving_handle(size_t count) {
  open_sockets(count);
  int receiver_fd = socket(AF_INET, SOCK_DGRAM, 0);
  REQUIRE_OS(receiver_fd >= 0);
  bind_destination(receiver_fd);
  REQUIRE_OK(uv_udp_open(&udp, receiver_fd));
}

void measure_udp_receive_bursts(size_t count) {
  open_receiving_handle(count);
  REQUIRE_OK(uv_udp_recv_start(&udp, allocate_buffer, on_datagram));
  REQUIRE_OS(connect(peer.fd, (struct sockaddr*)&destination, sizeof destination) == 0);
  meter_start();
  send_burst_from_peer();
  run_and_close_sockets();
}

/* The udp_segments workload uses the library at both ends: one handle sends to itself. On Gyre, a
 * burst is sent and received as one segmented buffer (GSO and GRO); on libuv, as single
 * datagrams. */

static void send_segments(void);

static void on_segments_sent(uv_udp_send_t* request, int status) {
  REQUIRE_OK(status);
}

static void on_send_retry(uv_idle_t* idle) {
  if (udp.send_queue_count == 0) {
    REQUIRE_OK(uv_idle_stop(idle));
    send_segments();
  }
}

static uv_idle_t send_retry_idle;

static void send_segments(void) {
  // A burst can be received before its send requests have completed.
  if (udp.send_queue_count > 0) {
    REQUIRE_OK(uv_idle_start(&send_retry_idle, on_send_retry));
    return;
  }
  if (!is_library_gyre()) {
    queue_datagrams(on_segments_sent);
    return;
  }
  for (size_t i = 0; i < burst_size; i++) {
    send_datagrams[i].sequence_number = sent_count++;
  }
  uv_buf_t buffer = uv_buf_init((char*)send_datagrams, (unsigned)(burst_size * DATAGRAM_SIZE));
  gyre_udp_info_t info = {.remote = (struct sockaddr*)&destination, .segment_size = DATAGRAM_SIZE};
  REQUIRE_OK(gyre_udp_send(requests, &udp, &buffer, &info, on_segments_sent));
}

static void on_segments(uv_udp_t* handle, ssize_t length, const uv_buf_t* buffer,
                        const gyre_udp_info_t* info, unsigned flags) {
  REQUIRE_OK(length);
  for (size_t offset = 0; offset < (size_t)length; offset += info->segment_size) {
    uv_buf_t segment = {.base = buffer->base + offset, .len = info->segment_size};
    on_datagram(handle, (ssize_t)segment.len, &segment, info->remote, flags);
  }
}

void measure_udp_segments(size_t count) {
  open_receiving_handle(count);
  requests = allocate_array(count, sizeof *requests);
  send_datagrams = allocate_array(count, sizeof *send_datagrams);
  send_next_burst = send_segments;
  REQUIRE_OK(uv_idle_init(uv_default_loop(), &send_retry_idle));
  REQUIRE_OK(is_library_gyre()
                 ? gyre_udp_recv_start(&udp, allocate_buffer, on_segments, GYRE_UDP_GRO)
                 : uv_udp_recv_start(&udp, allocate_buffer, on_datagram));
  meter_start();
  send_segments();
  run_and_close_sockets();
  free(requests);
  free(send_datagrams);
}
