/* Listens on an ephemeral loopback port, connects to it, and accepts the connection. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_connection(uv_stream_t* server, int status) {
  static uv_tcp_t connection;
  check_result(status);
  uv_tcp_init(server->loop, &connection);
  check_result(uv_accept(server, (uv_stream_t*)&connection));

  struct sockaddr_in peer;
  int size = sizeof peer;
  check_result(uv_tcp_getpeername(&connection, (struct sockaddr*)&peer, &size));
  printf("accepted a connection from port %d\n", ntohs(peer.sin_port));
  uv_close((uv_handle_t*)&connection, NULL);
  uv_close((uv_handle_t*)server, NULL);
}

static void on_connected(uv_connect_t* request, int status) {
  check_result(status);
  uv_close((uv_handle_t*)request->handle, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  struct sockaddr_in address;
  int size = sizeof address;
  check_result(uv_ip4_addr("127.0.0.1", 0, &address));

  uv_tcp_t server;
  uv_tcp_init(loop, &server);
  check_result(uv_tcp_bind(&server, (struct sockaddr*)&address, 0));
  check_result(uv_listen((uv_stream_t*)&server, SOMAXCONN, on_connection));
  check_result(uv_tcp_getsockname(&server, (struct sockaddr*)&address, &size));

  uv_tcp_t client;
  uv_connect_t request;
  uv_tcp_init(loop, &client);
  check_result(uv_tcp_nodelay(&client, 1));
  check_result(uv_tcp_connect(&request, &client, (struct sockaddr*)&address, on_connected));

  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) != 0;
}
