/* Listens on a Unix domain socket, connects to it, and accepts the connection. */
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
  static uv_pipe_t connection;
  check_result(status);
  uv_pipe_init(server->loop, &connection, 0);
  check_result(uv_accept(server, (uv_stream_t*)&connection));
  puts("accepted a connection");
  uv_close((uv_handle_t*)&connection, NULL);
  uv_close((uv_handle_t*)server, NULL); /* This removes the socket file. */
}

static void on_connected(uv_connect_t* request, int status) {
  check_result(status);
  uv_close((uv_handle_t*)request->handle, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  uv_pipe_t server;
  uv_pipe_init(loop, &server, 0);
  check_result(uv_pipe_bind(&server, "sample.sock"));
  check_result(uv_listen((uv_stream_t*)&server, SOMAXCONN, on_connection));

  uv_pipe_t client;
  uv_connect_t request;
  uv_pipe_init(loop, &client, 0);
  uv_pipe_connect(&request, &client, "sample.sock", on_connected);

  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) != 0;
}
