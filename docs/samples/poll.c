/* Waits until a socket is readable, and reads it with the system's own call. */
#include <unistd.h>
#include <uv.h>

static void on_readable(uv_poll_t* poll, int status, int events) {
  const uv_os_sock_t* socket = poll->data;
  char byte;
  if (status == 0 && recv(*socket, &byte, 1, 0) == 1)
    printf("received %c\n", byte);
  uv_close((uv_handle_t*)poll, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_os_sock_t sockets[2];
  uv_poll_t poll = {.data = &sockets[0]};
  if (uv_socketpair(SOCK_STREAM, 0, sockets, 0, 0) < 0 ||
      uv_poll_init_socket(loop, &poll, sockets[0]) < 0 ||
      uv_poll_start(&poll, UV_READABLE, on_readable) < 0 || send(sockets[1], "x", 1, 0) != 1)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  close(sockets[0]); /* A poll handle does not own its descriptor. */
  close(sockets[1]);
  return uv_loop_close(loop) < 0;
}
