// Implements the UDP test fixture of udp_fixture.h.

#include "support/udp_fixture.h"

#include "os/socket.h"
#include "support/platform.h"

udp_receiver_t udp_receiver;

gy_ip_address_t open_udp_with_flags(uv_udp_t* udp, const char* ip, unsigned init_flags,
                                    unsigned bind_flags) {
  gy_ip_address_t address;
  bool is_ipv6 = uv_ip6_addr(ip, 0, &address.v6) == 0;
  if (!is_ipv6)
    assert_ok(uv_ip4_addr(ip, 0, &address.v4));
  assert_ok(uv_udp_init_ex(loop, udp, init_flags));
  int error = uv_udp_bind(udp, &address.any, bind_flags);
  skip_if(is_ipv6 && (error == UV_EAFNOSUPPORT || error == UV_EADDRNOTAVAIL),
          "the IPv6 loopback address is unavailable");
  assert_ok(error);
  int size = sizeof address;
  assert_ok(uv_udp_getsockname(udp, &address.any, &size));
  udp_receiver = (udp_receiver_t){.buffer_size = CHUNK_SIZE};
  return address;
}

gy_ip_address_t open_udp(uv_udp_t* udp) {
  return open_udp_with_flags(udp, "127.0.0.1", 0, 0);
}

gy_ip_address_t reserve_unreachable_udp_port(uv_udp_t* placeholder, const char* ip) {
  gy_ip_address_t address = open_udp_with_flags(placeholder, ip, 0, 0);
  assert_ok(uv_udp_connect(placeholder, &address.any));
  return address;
}

void send_udp_string(uv_udp_t* udp, const char* string, const gy_ip_address_t* address) {
  uv_buf_t buf = uv_buf_init((char*)string, (unsigned)strlen(string));
  assert_status(uv_udp_try_send(udp, &buf, 1, (const struct sockaddr*)address), (long)buf.len);
}

static char receive_buffer[40 * CHUNK_SIZE];

void allocate_datagram_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  assert_int_equal(handle->type, UV_UDP);
  assert_int_equal(suggested_size, CHUNK_SIZE);
  assert_int_equal(udp_receiver.outstanding_buffer_count++, 0);
  *buf = uv_buf_init(receive_buffer, (unsigned)udp_receiver.buffer_size);
}

void log_datagram(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf, const struct sockaddr* sender,
                  unsigned flags) {
  assert_int_equal(udp->type, UV_UDP);
  if (buf->base != NULL && !(flags & UV_UDP_MMSG_CHUNK)) {
    assert_ptr_equal(buf->base, receive_buffer);
    assert_int_equal(buf->len, udp_receiver.buffer_size);
    assert_int_equal(udp_receiver.outstanding_buffer_count--, 1);
  }
  if (size == 0 && sender == NULL) {
    if (flags == UV_UDP_MMSG_FREE)
      log_event("free");
    return;
  }

  udp_receiver.received_count++;
  if (sender != NULL)
    memcpy(&udp_receiver.last_sender, sender, gy_get_ip_address_size(sender));
  if (size < 0)
    log_event("%s", uv_err_name((int)size));
  else
    log_event("[%.*s]", (int)size, buf->base);
  if (flags != 0)
    log_event("+%u", flags);
}
