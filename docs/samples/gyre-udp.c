/* Sends one buffer as three datagrams to its own socket, and prints each with its ECN codepoint. */
#include <gyre.h>

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  static char storage[1500];
  *buf = uv_buf_init(storage, sizeof storage);
}

static void on_receive(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                       const gyre_udp_info_t* info, unsigned int flags) {
  static int datagram_count;
  if (size > 0)
    printf("%.*s, ECN %d\n", (int)size, buf->base, info->ecn);
  if (size < 0 || (size > 0 && ++datagram_count == 3))
    uv_close((uv_handle_t*)udp, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_udp_t udp;
  struct sockaddr_in storage;
  struct sockaddr* address = (struct sockaddr*)&storage;
  int address_size = sizeof storage;
  if (uv_udp_init(loop, &udp) < 0 || uv_ip4_addr("127.0.0.1", 0, &storage) < 0 ||
      uv_udp_bind(&udp, address, 0) < 0 || uv_udp_getsockname(&udp, address, &address_size) < 0 ||
      gyre_udp_recv_start(&udp, allocate_buffer, on_receive, 0) < 0)
    return 1;

  uv_buf_t buf = uv_buf_init("aaabbbcc", 8);
  gyre_udp_info_t info = {.remote = address, .segment_size = 3, .ecn = GYRE_ECN_ECT0};
  if (gyre_udp_try_send(&udp, &buf, &info) != 8)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
