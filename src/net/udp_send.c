// Sends UDP datagrams. Loop thread only.
//
// A request stays in `udp->sends` until the kernel has accepted its datagram, and then in
// `udp->finished_sends` until its callback runs. The first request of a burst is sent immediately,
// because programs may exit right after the call. Later ones are queued until the pending phase, so
// that the platform can send them as a batch. While either list is non-empty, the handle is
// deferred, waiting for the platform, or closing.
//
// A request with a non-zero `segment_size` is a sequence of datagrams. Each is passed to the
// platform as a separate datagram, and the platform may combine them again (GSO).
// `request->payload` is the data that has not been sent yet.
#include <limits.h>
#include <string.h>

#include "core/callback.h"
#include "core/request.h"
#include "net/udp_internal.h"
#include "os/thread.h"
#include "system/buffers.h"

enum { MAX_BATCHES_PER_ITERATION = 64 };

// The layout of `request->destination` if `has_packet_info` is set. An IP address leaves enough of
// the sockaddr_storage unused to store the packet info.
typedef struct {
  gy_ip_address_t address;
  gy_packet_info_t packet_info;
} extended_destination_t;

typedef struct {
  unsigned datagram_count;
  gy_outgoing_datagram_t datagrams[MAX_DATAGRAMS_PER_SEND];
  uv_buf_t segments[MAX_DATAGRAMS_PER_SEND];
} batch_t;

static gy_packet_info_t* get_packet_info(uv_udp_send_t* request) {
  INVARIANT(sizeof(extended_destination_t) <= sizeof request->destination);
  return &((extended_destination_t*)&request->destination)->packet_info;
}

// Splits the single buffer of `datagram` into datagrams of at most `segment_size` bytes, and
// appends them until `batch` is full.
static void add_segments(batch_t* batch, gy_outgoing_datagram_t datagram, size_t segment_size) {
  uv_buf_t remaining = *datagram.bufs;
  do {
    uv_buf_t* segment = &batch->segments[batch->datagram_count];
    datagram.bufs = segment;
    datagram.size = (size_t)min_u64(remaining.len, segment_size);
    *segment = (uv_buf_t){.base = remaining.base, .len = (gy_buffer_length_t)datagram.size};
    batch->datagrams[batch->datagram_count++] = datagram;
    remaining.base += segment->len;
    remaining.len -= segment->len;
  } while (remaining.len > 0 && batch->datagram_count < MAX_DATAGRAMS_PER_SEND);
}

static uv_udp_send_t* request_from_link(gy_link_t* link) {
  return CONTAINER_OF(link, uv_udp_send_t, node.send_link);
}

// The send queue.

static void finish_send(uv_udp_send_t* request, int status) {
  gy_buffers_release(&request->payload);
  request->status = status;
  list_remove(&request->node.send_link);
  list_append(&request->handle->finished_sends, &request->node.send_link);
}

// Advances `request` past one datagram, and finishes it after its last segment or an error.
static void finish_datagram(uv_udp_send_t* request, int status) {
  size_t segment_size = request->segment_size;
  if (segment_size > 0 && status == 0 && request->payload.next->len > segment_size)
    gy_buffers_consume(&request->payload, segment_size);
  else
    finish_send(request, status);
}

static bool has_sendable_request(const uv_udp_t* udp) {
  return udp->send_state == SEND_READY && !list_is_empty(&udp->sends);
}

static void add_request(batch_t* batch, uv_udp_send_t* request) {
  gy_outgoing_datagram_t* datagram = &batch->datagrams[batch->datagram_count];
  *datagram = (gy_outgoing_datagram_t){
      .bufs = request->payload.next,
      .buf_count = request->payload.count,
      .address_size = request->destination_size,
      .address = request->destination_size > 0 ? (struct sockaddr*)&request->destination : NULL,
      .size = request->size,
      .request = request,
      .packet_info = request->has_packet_info ? get_packet_info(request) : NULL,
  };
  if (request->segment_size > 0)
    add_segments(batch, *datagram, request->segment_size);
  else
    batch->datagram_count++;
}

static void send_batch(uv_udp_t* udp) {
  batch_t batch;
  batch.datagram_count = 0;
  for (gy_link_t* link = udp->sends.next;
       link != &udp->sends && batch.datagram_count < MAX_DATAGRAMS_PER_SEND; link = link->next)
    add_request(&batch, request_from_link(link));

  int result = gy_os_udp_send(udp, batch.datagrams, batch.datagram_count);
  if (result == UV_EAGAIN)
    udp->send_state = SEND_WOULD_BLOCK;
  else if (result == SEND_PENDING)
    udp->send_state = SEND_IN_FLIGHT;
  else if (result < 0)
    finish_send(request_from_link(udp->sends.next), result);
  for (int i = 0; i < result; i++)
    finish_datagram(request_from_link(udp->sends.next), 0);
}

void gy_udp_flush_sends(uv_udp_t* udp) {
  while (has_sendable_request(udp))
    WITHOUT_CANCELLATION(send_batch(udp));
  gy_udp_update_interest(udp);
}

// Runs the callback of the oldest finished send. Returns false if there is none.
static bool run_send_callback(uv_udp_t* udp) {
  gy_link_t* link = list_pop(&udp->finished_sends);
  if (link == NULL)
    return false;
  uv_udp_send_t* request = request_from_link(link);
  udp->send_queue_size -= request->size;
  udp->send_queue_count--;
  gy_request_complete(udp->loop, request);
  if (request->cb != NULL)
    INVOKE_CALLBACK(udp->loop, request->cb, request, request->status);
  return true;
}

// Runs the callbacks of the sends that have finished so far. A send that finishes during these
// callbacks is left for the next call.
static void run_send_callbacks(uv_udp_t* udp) {
  const gy_link_t* last = udp->finished_sends.previous;
  for (bool is_last = false; !is_last && !list_is_empty(&udp->finished_sends);) {
    is_last = udp->finished_sends.next == last;
    run_send_callback(udp);
  }
  gy_udp_update_interest(udp);
}

// Finishes every queued request with `status`, except one that is in flight.
static void finish_queued_sends(uv_udp_t* udp, int status) {
  if (udp->send_state == SEND_WOULD_BLOCK)
    udp->send_state = SEND_READY;
  gy_link_t* link = udp->send_state == SEND_IN_FLIGHT ? udp->sends.next->next : udp->sends.next;
  while (link != &udp->sends) {
    link = link->next;
    finish_send(request_from_link(link->previous), status);
  }
}

void gy_udp_fail_sends(uv_udp_t* udp, int status) {
  finish_queued_sends(udp, status);
  run_send_callbacks(udp);
}

bool gy_udp_finish_close(uv_handle_t* handle) {
  finish_queued_sends((uv_udp_t*)handle, UV_ECANCELED);
  return run_send_callback((uv_udp_t*)handle);
}

static uint32_t get_iteration(const uv_udp_t* udp) {
  return (uint32_t)udp->loop->core->metrics.iteration_count;
}

static void process_send_queue(uv_udp_t* udp) {
  for (int i = 0; i < MAX_BATCHES_PER_ITERATION && has_sendable_request(udp); i++) {
    if (i > 0 && gy_loop_should_yield(udp->loop->core))
      break;
    send_batch(udp);
  }
  run_send_callbacks(udp);
  // Remaining requests, and those that the callbacks added, wait until the loop has polled.
  // Otherwise a chain of sends would overflow the socket buffer of a receiver on the same loop.
  udp->is_throttled = has_sendable_request(udp) || !list_is_empty(&udp->finished_sends);
  udp->throttled_iteration = get_iteration(udp);
  if (udp->is_throttled)
    gy_handle_defer(AS_HANDLE(udp));
}

void gy_udp_run_deferred(uv_handle_t* handle) {
  uv_udp_t* udp = (uv_udp_t*)handle;
  if (udp->is_throttled && udp->throttled_iteration == get_iteration(udp))
    gy_handle_defer(handle);
  else
    process_send_queue(udp);
}

void gy_udp_on_writable(uv_udp_t* udp) {
  udp->send_state = SEND_READY;
  process_send_queue(udp);
}

void gy_udp_on_sent(uv_udp_send_t* request, int status) {
  uv_udp_t* udp = request->handle;
  INVARIANT(udp->send_state == SEND_IN_FLIGHT);
  udp->send_state = SEND_READY;
  finish_datagram(request, status);
  if (!gy_udp_is_closing(udp))
    process_send_queue(udp);
}

// The uv_udp_* send functions.

static int init_datagram(const uv_buf_t bufs[], unsigned buf_count, const struct sockaddr* address,
                         gy_outgoing_datagram_t* datagram) {
  socklen_t address_size = address != NULL ? gy_os_udp_get_address_size(address) : 0;
  ssize_t size = gy_buffers_validate(bufs, buf_count, MAX_BUFFER_COUNT);
  if (size < 0 || (address != NULL && address_size == 0))
    return UV_EINVAL;
  *datagram = (gy_outgoing_datagram_t){.bufs = bufs,
                                       .buf_count = buf_count,
                                       .address_size = address_size,
                                       .address = address,
                                       .size = (size_t)size};
  return 0;
}

static int prepare_to_send(uv_udp_t* udp, const struct sockaddr* address) {
  if (gy_udp_is_closing(udp))
    return UV_EBADF;
  if (address == NULL)
    return udp->is_connected ? 0 : UV_EDESTADDRREQ;
  return udp->is_connected ? UV_EISCONN : gy_udp_ensure_socket(udp, address->sa_family, 0);
}

static int enqueue_send(uv_udp_send_t* request, uv_udp_t* udp,
                        const gy_outgoing_datagram_t* datagram, size_t segment_size,
                        uv_udp_send_cb callback) {
  int error = gy_buffers_init(&request->payload, datagram->bufs, datagram->buf_count);
  if (error < 0)
    return error;
  request->type = UV_UDP_SEND;
  request->handle = udp;
  request->cb = callback;
  request->size = datagram->size;
  request->segment_size = (uint16_t)segment_size;
  request->destination_size = datagram->address_size;
  if (datagram->address != NULL)
    memcpy(&request->destination, datagram->address, datagram->address_size);
  request->has_packet_info = datagram->packet_info != NULL;
  if (request->has_packet_info)
    *get_packet_info(request) = *datagram->packet_info;
  gy_request_begin(udp->loop);

  list_append(&udp->sends, &request->node.send_link);
  udp->send_queue_size += request->size;
  if (udp->send_queue_count++ == 0)
    gy_udp_flush_sends(udp);
  if (udp->send_state == SEND_READY)
    gy_handle_defer(AS_HANDLE(udp));
  return 0;
}

int uv_udp_send(uv_udp_send_t* request, uv_udp_t* udp, const uv_buf_t bufs[],
                unsigned int buf_count, const struct sockaddr* address, uv_udp_send_cb callback) {
  gy_outgoing_datagram_t datagram;
  int error = request == NULL ? UV_EINVAL : init_datagram(bufs, buf_count, address, &datagram);
  if (error == 0)
    error = prepare_to_send(udp, address);
  return error != 0 ? error : enqueue_send(request, udp, &datagram, 0, callback);
}

int uv_udp_try_send(uv_udp_t* udp, const uv_buf_t bufs[], unsigned int buf_count,
                    const struct sockaddr* address) {
  gy_outgoing_datagram_t datagram;
  int error = init_datagram(bufs, buf_count, address, &datagram);
  if (error == 0)
    error = prepare_to_send(udp, address);
  if (error != 0)
    return error;
  int result = udp->send_queue_count > 0 ? UV_EAGAIN : gy_os_udp_send(udp, &datagram, 1);
  return result < 0 ? result : (int)datagram.size;
}

// Sends up to MAX_DATAGRAMS_PER_SEND datagrams and returns as gy_os_udp_send does. An invalid
// datagram ends the batch; the next call, where it is first, returns UV_EINVAL.
static int try_send_batch(uv_udp_t* udp, unsigned datagram_count, uv_buf_t* const bufs[],
                          const unsigned buf_counts[], struct sockaddr* const addresses[]) {
  gy_outgoing_datagram_t batch[MAX_DATAGRAMS_PER_SEND];
  unsigned valid_count = 0;
  for (; valid_count < datagram_count && valid_count < COUNT_OF(batch); valid_count++) {
    const struct sockaddr* address = addresses != NULL ? addresses[valid_count] : NULL;
    if (init_datagram(bufs[valid_count], buf_counts[valid_count], address, &batch[valid_count]) < 0)
      break;
  }
  return valid_count == 0 ? UV_EINVAL : gy_os_udp_send(udp, batch, valid_count);
}

int uv_udp_try_send2(uv_udp_t* udp, unsigned int datagram_count, uv_buf_t* bufs[],
                     unsigned int buf_counts[], struct sockaddr* addresses[], unsigned int flags) {
  if (flags != 0 || datagram_count > INT32_MAX || bufs == NULL || buf_counts == NULL ||
      !gy_os_udp_is_open(udp))
    return UV_EINVAL;
  if (udp->send_queue_count > 0)
    return UV_EAGAIN;
  unsigned sent_count = 0;
  while (sent_count < datagram_count) {
    int result =
        try_send_batch(udp, datagram_count - sent_count, bufs + sent_count, buf_counts + sent_count,
                       addresses != NULL ? addresses + sent_count : NULL);
    if (result < 0)
      return sent_count > 0 ? (int)sent_count : result;
    sent_count += (unsigned)result;
  }
  return (int)sent_count;
}

size_t uv_udp_get_send_queue_size(const uv_udp_t* udp) {
  return udp->send_queue_size;
}

size_t uv_udp_get_send_queue_count(const uv_udp_t* udp) {
  return udp->send_queue_count;
}

// The gyre_udp_* send functions.

static bool is_ip_or_null(const struct sockaddr* address) {
  return address == NULL || gy_get_ip_address_size(address) > 0;
}

// Validates the arguments, ensures that `udp` has a socket, and initializes `*datagram`, which may
// then point to `*packet_info`.
static int prepare_to_send_with_info(uv_udp_t* udp, const uv_buf_t* buf,
                                     const gyre_udp_info_t* info, gy_outgoing_datagram_t* datagram,
                                     gy_packet_info_t* packet_info) {
  if (udp == NULL || info == NULL || init_datagram(buf, 1, info->remote, datagram) < 0)
    return UV_EINVAL;
  if (buf->len > INT_MAX || info->segment_size > UINT16_MAX || (unsigned)info->ecn > GYRE_ECN_CE ||
      !is_ip_or_null(info->remote) || !is_ip_or_null(info->local))
    return UV_EINVAL;
  int error = prepare_to_send(udp, info->remote);
  if (error == 0)
    error = gy_udp_build_packet_info(udp, info, packet_info);
  if (error == 0 && (packet_info->ecn != 0 || packet_info->local.any.sa_family != AF_UNSPEC))
    datagram->packet_info = packet_info;
  return error;
}

int gyre_udp_send(uv_udp_send_t* request, uv_udp_t* udp, const uv_buf_t* buf,
                  const gyre_udp_info_t* info, uv_udp_send_cb callback) {
  gy_outgoing_datagram_t datagram;
  gy_packet_info_t packet_info;
  int error = request == NULL ? UV_EINVAL
                              : prepare_to_send_with_info(udp, buf, info, &datagram, &packet_info);
  return error != 0 ? error : enqueue_send(request, udp, &datagram, info->segment_size, callback);
}

int gyre_udp_try_send(uv_udp_t* udp, const uv_buf_t* buf, const gyre_udp_info_t* info) {
  gy_outgoing_datagram_t datagram;
  gy_packet_info_t packet_info;
  int error = prepare_to_send_with_info(udp, buf, info, &datagram, &packet_info);
  if (error != 0 || udp->send_queue_count > 0)
    return error != 0 ? error : UV_EAGAIN;

  size_t segment_size = info->segment_size > 0 ? info->segment_size : buf->len;
  size_t bytes_sent = 0;
  do {
    uv_buf_t remaining = uv_buf_init(buf->base + bytes_sent, (unsigned)(buf->len - bytes_sent));
    datagram.bufs = &remaining;
    batch_t batch;
    batch.datagram_count = 0;
    add_segments(&batch, datagram, segment_size);
    int result = gy_os_udp_send(udp, batch.datagrams, batch.datagram_count);
    if (result < 0)
      return bytes_sent > 0 ? (int)bytes_sent : result;
    bytes_sent += (size_t)min_u64((size_t)result * segment_size, remaining.len);
  } while (bytes_sent < buf->len);
  return (int)bytes_sent;
}
