// Receives UDP datagrams. Loop thread only.
//
// Every buffer that `alloc_cb` supplies is returned through `recv_cb`, even if the handle is
// stopped or closed in between.
#include "core/callback.h"
#include "net/udp_internal.h"

enum {
  DATAGRAM_BUFFER_SIZE = 64 * 1024,
  MAX_DATAGRAMS_PER_ITERATION = 32,
  MAX_COALESCED_BYTES = 65535
};

// `udp->recv_cb` stores either a uv_udp_recv_cb or a gyre_udp_recv_cb. The intermediate cast
// suppresses -Wcast-function-type.
#define CAST_CALLBACK(type, callback) ((type)(void (*)(void))(callback))

typedef struct {
  uv_udp_recv_cb callback;
  bool needs_packet_info;  // `callback` is a gyre_udp_recv_cb.
} receiver_t;

static bool is_receiving(const uv_udp_t* udp) {
  return (udp->flags & HANDLE_READING) != 0;
}

static receiver_t get_receiver(const uv_udp_t* udp) {
  return (receiver_t){udp->recv_cb, gy_udp_needs_packet_info(udp)};
}

static int start_receiving(uv_udp_t* udp, uv_alloc_cb alloc_cb, receiver_t receiver,
                           bool should_enable_gro) {
  if (alloc_cb == NULL || receiver.callback == NULL || gy_udp_is_closing(udp))
    return UV_EINVAL;
  int error = is_receiving(udp) ? UV_EALREADY : gy_udp_ensure_socket(udp, AF_INET, 0);
  // GRO cannot be disabled: datagrams that are already coalesced would appear as one long datagram.
  if (error == 0 && udp->extra.udp.is_gro_enabled && !should_enable_gro)
    error = UV_EINVAL;
  if (error == 0 && receiver.needs_packet_info)
    error = gy_udp_has_ip_family(udp) ? gy_os_udp_enable_packet_info(udp) : UV_EAFNOSUPPORT;
  if (error < 0)
    return error;
  if (should_enable_gro)
    gy_os_udp_enable_gro(udp);
  udp->flags |= HANDLE_READING;
  udp->alloc_cb = alloc_cb;
  udp->recv_cb = receiver.callback;
  udp->extra.udp.needs_packet_info = receiver.needs_packet_info;
  udp->extra.udp.is_gro_enabled = should_enable_gro;
  gy_udp_update_interest(udp);
  return 0;
}

int uv_udp_recv_start(uv_udp_t* udp, uv_alloc_cb alloc_cb, uv_udp_recv_cb callback) {
  return start_receiving(udp, alloc_cb, (receiver_t){callback, false}, false);
}

int gyre_udp_recv_start(uv_udp_t* udp, uv_alloc_cb allocate, gyre_udp_recv_cb callback,
                        unsigned int flags) {
  if (udp == NULL || (flags & ~(unsigned)GYRE_UDP_GRO))
    return UV_EINVAL;
  receiver_t receiver = {CAST_CALLBACK(uv_udp_recv_cb, callback), true};
  return start_receiving(udp, allocate, receiver, flags == GYRE_UDP_GRO);
}

int uv_udp_recv_stop(uv_udp_t* udp) {
  udp->flags &= ~(unsigned)HANDLE_READING;
  gy_udp_update_interest(udp);
  return 0;
}

int uv_udp_using_recvmmsg(const uv_udp_t* udp) {
  return udp->is_recvmmsg_enabled;
}

// Runs the receive callback. `info` is NULL if there is no sender.
static inline void call_receiver(uv_udp_t* udp, receiver_t receiver, ssize_t size,
                                 const uv_buf_t* buf, const gyre_udp_info_t* info, unsigned flags) {
  if (receiver.needs_packet_info)
    INVOKE_CALLBACK(udp->loop, CAST_CALLBACK(gyre_udp_recv_cb, receiver.callback), udp, size, buf,
                    info, flags);
  else
    INVOKE_CALLBACK(udp->loop, receiver.callback, udp, size, buf, info ? info->remote : NULL,
                    flags);
}

void gy_udp_fail_receiving(uv_udp_t* udp, int error) {
  bool was_receiving = is_receiving(udp);
  uv_udp_recv_stop(udp);
  if (was_receiving)
    call_receiver(udp, get_receiver(udp), error, &(uv_buf_t){0}, NULL, 0);
}

static void deliver_datagram(uv_udp_t* udp, const gy_incoming_datagram_t* datagram,
                             const uv_buf_t* buf, unsigned flags) {
  gy_ip_address_t local;
  gyre_udp_info_t info = {.remote = (const struct sockaddr*)&datagram->sender};
  if (gy_udp_needs_packet_info(udp))
    info = gy_udp_build_receive_info(udp, datagram, &local);
  call_receiver(udp, get_receiver(udp), (ssize_t)datagram->size, buf, &info,
                flags | (datagram->is_truncated ? UV_UDP_PARTIAL : 0));
}

// A read function reads into `buf` and passes it to the receive callback. It returns the number of
// datagrams or queued errors that it read, or 0 if the caller should stop reading.
typedef int (*read_function_t)(uv_udp_t* udp, const uv_buf_t* buf);

static int return_unused_buffer(uv_udp_t* udp, const uv_buf_t* buf, int status) {
  call_receiver(udp, get_receiver(udp), status == UV_EAGAIN ? 0 : status, buf, NULL, 0);
  return 0;
}

static int read_datagram(uv_udp_t* udp, const uv_buf_t* buf) {
  gy_incoming_datagram_t datagram;
  int received_count = gy_os_udp_receive(udp, buf->base, buf->len, &datagram, 1);
  if (received_count < 0)
    return return_unused_buffer(udp, buf, received_count);
  deliver_datagram(udp, &datagram, buf, 0);
  return 1;
}

// Splits `buf` into chunks of DATAGRAM_BUFFER_SIZE bytes and receives one datagram into each. A
// smaller buffer is a single chunk, as it would be without UV_UDP_RECVMMSG.
static int read_batch(uv_udp_t* udp, const uv_buf_t* buf) {
  gy_incoming_datagram_t datagrams[MAX_DATAGRAMS_PER_RECEIVE];
  size_t chunk_size = (size_t)min_u64(buf->len, DATAGRAM_BUFFER_SIZE);
  unsigned chunk_count = (unsigned)min_u64(buf->len / chunk_size, COUNT_OF(datagrams));
  int received_count = gy_os_udp_receive(udp, buf->base, chunk_size, datagrams, chunk_count);
  if (received_count < 0)
    return return_unused_buffer(udp, buf, received_count);

  // A callback may restart the handle with a different callback, so save the one that frees `buf`.
  receiver_t buffer_owner = get_receiver(udp);
  for (int i = 0; i < received_count && is_receiving(udp); i++) {
    if (gy_udp_needs_packet_info(udp) != buffer_owner.needs_packet_info)
      break;  // The uv_udp_recv_stop before that restart discarded the rest.
    uv_buf_t chunk = uv_buf_init(buf->base + (size_t)i * chunk_size, (unsigned)chunk_size);
    deliver_datagram(udp, &datagrams[i], &chunk, UV_UDP_MMSG_CHUNK);
  }
  call_receiver(udp, buffer_owner, 0, buf, NULL, UV_UDP_MMSG_FREE);
  return (unsigned)received_count < chunk_count ? 0 : received_count;
}

static int read_queued_error(uv_udp_t* udp, const uv_buf_t* buf) {
  int error = 0;
  struct sockaddr_storage offender;
  if (!gy_os_udp_read_error_queue(udp, &error, &offender))
    return return_unused_buffer(udp, buf, UV_EAGAIN);
  bool has_offender = error < 0 && offender.ss_family != AF_UNSPEC;
  gyre_udp_info_t info = {.remote = (struct sockaddr*)&offender};
  call_receiver(udp, get_receiver(udp), error, buf, has_offender ? &info : NULL,
                UV_UDP_LINUX_RECVERR);
  return 1;
}

static int allocate_and_read(uv_udp_t* udp, read_function_t read_function) {
  uv_buf_t buf = gy_call_allocator(AS_HANDLE(udp), udp->alloc_cb, DATAGRAM_BUFFER_SIZE);
  if (buf.base == NULL || buf.len < (udp->extra.udp.is_gro_enabled ? MAX_COALESCED_BYTES : 1))
    return return_unused_buffer(udp, &buf, UV_ENOBUFS);
  return is_receiving(udp) ? read_function(udp, &buf) : return_unused_buffer(udp, &buf, UV_EAGAIN);
}

// Polling is level-triggered, so datagrams that remain unread are reported in the next iteration.
static void read_up_to_limit(uv_udp_t* udp, read_function_t read_function) {
  for (int total_count = 0; is_receiving(udp);) {
    int received_count = allocate_and_read(udp, read_function);
    total_count += received_count;
    if (received_count == 0 || total_count >= MAX_DATAGRAMS_PER_ITERATION ||
        gy_loop_should_yield(udp->loop->core))
      return;
  }
}

void gy_udp_on_readable(uv_udp_t* udp, bool has_queued_errors) {
  read_up_to_limit(udp, udp->is_recvmmsg_enabled ? read_batch : read_datagram);
  if (has_queued_errors)
    read_up_to_limit(udp, read_queued_error);
}
