// Sends datagrams on Linux. Loop thread only.
//
// A batch is one sendmmsg call. Within it, consecutive datagrams of equal size and destination
// become one message with UDP_SEGMENT (generic segmentation offload, GSO), which traverses the
// network stack once and is split into segments at the end. `udp->max_segment_size` is the largest
// segment size that the kernel is not known to reject.
#include <netinet/udp.h>
#include <string.h>

#include "base/base.h"
#include "unix/net/udp.h"
#include "unix/system/descriptor.h"

#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103  // Since Linux 4.18. Older C libraries do not define it.
#endif

// MAX_GSO_BYTES is the largest UDP payload over IPv4. The segment count needs no limit: every
// kernel with UDP_SEGMENT accepts 64 segments, which is MAX_DATAGRAMS_PER_SEND.
enum { MAX_GSO_BYTES = 65507, MAX_IOVEC_COUNT = 256 };

typedef struct {
  unsigned message_count;
  unsigned iovec_count;
  struct mmsghdr messages[MAX_DATAGRAMS_PER_SEND];
  unsigned segment_counts[MAX_DATAGRAMS_PER_SEND];
  gy_cmsg_buffer_t controls[MAX_DATAGRAMS_PER_SEND];
  struct iovec iovecs[MAX_IOVEC_COUNT];  // The buffers of the GSO messages.
} message_batch_t;

// Returns the largest segment size for GSO, or 0 if GSO must not be used. The getsockopt probe is
// required: an older kernel, or a socket of another protocol, ignores a UDP_SEGMENT cmsg and sends
// all segments as one datagram. A segment size that the program has set on the socket is not
// overridden.
static size_t get_max_segment_size(uv_udp_t* udp) {
  if (udp->max_segment_size == MAX_SEGMENT_SIZE_UNKNOWN) {
    int size = 0;
    bool is_supported =
        gy_socket_get_option(udp->io_watcher.fd, IPPROTO_UDP, UDP_SEGMENT, &size) == 0;
    udp->max_segment_size = is_supported && size == 0 ? MAX_GSO_BYTES : 0;
  }
  return (size_t)udp->max_segment_size;
}

// Packet info is compared by pointer, so it matches only within one request, or if both are NULL.
static bool have_same_header(const gy_outgoing_datagram_t* a, const gy_outgoing_datagram_t* b) {
  return a->packet_info == b->packet_info && a->address_size == b->address_size &&
         (a->address == b->address || memcmp(a->address, b->address, a->address_size) == 0);
}

// Returns the number of leading `datagrams` that can be sent as one message. All have the same
// size, except that the last may be shorter, but not empty.
static unsigned count_gso_segments(const gy_outgoing_datagram_t datagrams[], unsigned count,
                                   size_t free_iovec_count) {
  const gy_outgoing_datagram_t* first = datagrams;
  size_t total_bytes = first->size;
  size_t iovec_count = first->buf_count;
  unsigned segment_count = 1;
  for (; segment_count < count && datagrams[segment_count - 1].size == first->size;
       segment_count++) {
    const gy_outgoing_datagram_t* next = &datagrams[segment_count];
    total_bytes += next->size;
    iovec_count += next->buf_count;
    if (next->size == 0 || next->size > first->size || total_bytes > MAX_GSO_BYTES ||
        iovec_count > free_iovec_count || !have_same_header(first, next))
      break;
  }
  return segment_count;
}

// Appends `buf` to the message whose iovecs start at `first_iovec_index`. Adjacent buffers are
// merged into one iovec, which the kernel copies faster.
static void add_iovec(message_batch_t* batch, unsigned first_iovec_index, const uv_buf_t* buf) {
  struct iovec* next = &batch->iovecs[batch->iovec_count];
  if (batch->iovec_count > first_iovec_index &&
      (uintptr_t)next[-1].iov_base + next[-1].iov_len == (uintptr_t)buf->base) {
    next[-1].iov_len += buf->len;
  } else {
    *next = (struct iovec){buf->base, buf->len};
    batch->iovec_count++;
  }
}

static void add_message(message_batch_t* batch, const gy_outgoing_datagram_t segments[],
                        unsigned segment_count) {
  unsigned index = batch->message_count++;
  struct msghdr* message = &batch->messages[index].msg_hdr;
  batch->segment_counts[index] = segment_count;
  *message = gy_udp_make_msghdr(segments);
  if (segments->packet_info != NULL)
    gy_udp_add_packet_info(message, &batch->controls[index], segments->packet_info);
  if (segment_count == 1)
    return;

  unsigned first_iovec_index = batch->iovec_count;
  for (const gy_outgoing_datagram_t* datagram = segments; datagram < segments + segment_count;
       datagram++) {
    for (const uv_buf_t* buf = datagram->bufs; buf < datagram->bufs + datagram->buf_count; buf++)
      add_iovec(batch, first_iovec_index, buf);
  }
  message->msg_iov = &batch->iovecs[first_iovec_index];
  message->msg_iovlen = AS_MSG_IOVLEN(batch->iovec_count - first_iovec_index);
  uint16_t size = (uint16_t)segments->size;
  gy_udp_add_cmsg(message, &batch->controls[index], IPPROTO_UDP, UDP_SEGMENT, &size, sizeof size);
}

static void build_batch(message_batch_t* batch, const gy_outgoing_datagram_t datagrams[],
                        unsigned count, size_t max_segment_size) {
  batch->message_count = 0;
  batch->iovec_count = 0;
  for (unsigned i = 0, segment_count = 0; i < count; i += segment_count) {
    segment_count =
        datagrams[i].size <= max_segment_size
            ? count_gso_segments(&datagrams[i], count - i, MAX_IOVEC_COUNT - batch->iovec_count)
            : 1;
    add_message(batch, &datagrams[i], segment_count);
  }
}

// Returns the number of datagrams sent, or the error of the first message.
static int send_batch(int fd, message_batch_t* batch) {
  int sent_count = 0;
  RETRY_ON_EINTR(sent_count, sendmmsg(fd, batch->messages, batch->message_count, SEND_FLAGS));
  if (sent_count == -1)
    return gy_udp_get_send_error();
  unsigned datagram_count = 0;
  for (unsigned i = 0; i < (unsigned)sent_count && i < batch->message_count; i++)
    datagram_count += batch->segment_counts[i];
  return (int)datagram_count;
}

// UV_EIO: the device or a tunnel does not support GSO. UV_EINVAL and UV_EMSGSIZE: a segment exceeds
// the path MTU.
static bool is_possible_gso_error(int error) {
  return error == UV_EIO || error == UV_EINVAL || error == UV_EMSGSIZE;
}

int gy_os_udp_send(uv_udp_t* udp, const gy_outgoing_datagram_t datagrams[], unsigned count) {
  INVARIANT(count > 0 && count <= MAX_DATAGRAMS_PER_SEND);
  if (count == 1)
    return gy_udp_send_one(udp->io_watcher.fd, datagrams);
  message_batch_t batch;
  build_batch(&batch, datagrams, count, get_max_segment_size(udp));
  int batch_result = send_batch(udp->io_watcher.fd, &batch);
  if (!is_possible_gso_error(batch_result) || batch.segment_counts[0] == 1)
    return batch_result;

  // GSO caused the error only if the first datagram can be sent by itself.
  int result = gy_udp_send_one(udp->io_watcher.fd, datagrams);
  if (result > 0)
    udp->max_segment_size = batch_result == UV_EIO ? 0 : (int)datagrams->size - 1;
  return result;
}
