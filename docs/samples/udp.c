/* Sends a datagram between two sockets on the loopback interface. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void allocate_buffer(uv_handle_t*, size_t, uv_buf_t* buf) {
  static char storage[1024];
  *buf = uv_buf_init(storage, sizeof storage);
}

static void on_datagram(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                        const struct sockaddr* sender, unsigned) {
  check_result((int)size);
  if (sender == NULL) /* No datagram was available. */
    return;
  printf("received \"%.*s\"\n", (int)size, buf->base);
  uv_close((uv_handle_t*)udp, NULL);
}

static void on_sent(uv_udp_send_t* request, int status) {
  check_result(status);
  uv_close((uv_handle_t*)request->handle, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  struct sockaddr_in address;
  int size = sizeof address;
  check_result(uv_ip4_addr("127.0.0.1", 0, &address));

  uv_udp_t receiver;
  uv_udp_init(loop, &receiver);
  check_result(uv_udp_bind(&receiver, (struct sockaddr*)&address, 0));
  check_result(uv_udp_getsockname(&receiver, (struct sockaddr*)&address, &size));
  check_result(uv_udp_recv_start(&receiver, allocate_buffer, on_datagram));

  uv_udp_t sender;
  uv_udp_send_t request;
  uv_buf_t buf = uv_buf_init("ping", 4);
  uv_udp_init(loop, &sender);
  check_result(uv_udp_send(&request, &sender, &buf, 1, (struct sockaddr*)&address, on_sent));

  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) != 0;
}
