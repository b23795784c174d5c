// A retrying client with a planted ordering bug, and a search over simulation seeds that finds it.
//
//   retrying_client [--fixed]        runs up to 1,000 seeds, and prints the first that fails
//   retrying_client [--fixed] SEED   replays one seed, and prints its events
//
// The client stores versions 1 to 3 of a record, each after the previous one is acknowledged. It
// sends each attempt on a new connection, and retries after a timeout. The bug: the server may
// still apply an attempt that has timed out, and overwrite a newer version. With --fixed, the
// server ignores old versions. The exit status is 1 if a run ends with an old version.
#include <gyre.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LAST_VERSION = 3, TIMEOUT_MS = 10, SEED_COUNT = 1000 };

// One end of a connection. A request and its acknowledgement are each one byte: the version.
typedef struct {
  uv_tcp_t tcp;
  uv_connect_t connect_request;
  uv_work_t store_request;
  char version;
} connection_t;

static bool is_fixed, is_replay;
static uv_loop_t loop;
static uv_tcp_t listener;
static struct sockaddr_in server_address;
static char stored_version;
static uv_timer_t retry_timer;
static connection_t* attempt;
static char client_version;

static void check_result(int result) {
  if (result < 0) {
    (void)fprintf(stderr, "retrying_client: %s\n", uv_strerror(result));
    exit(2);
  }
}

static void log_event(const char* event, int version) {
  uint64_t elapsed_ns = gyre_loop_get_time_ns(&loop) - GYRE_SIMULATION_START_NS;
  if (is_replay)
    printf("%7.3f ms  %s version %d\n", (double)elapsed_ns / 1e6, event, version);
}

static connection_t* create_connection(void) {
  connection_t* connection = calloc(1, sizeof *connection);
  check_result(connection != NULL ? uv_tcp_init(&loop, &connection->tcp) : UV_ENOMEM);
  connection->tcp.data = connection->store_request.data = connection;
  return connection;
}

static void free_connection(uv_handle_t* handle) {
  free(handle->data);
}

static void close_connection(connection_t* connection) {
  uv_close((uv_handle_t*)&connection->tcp, free_connection);
}

static void get_read_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  (void)suggested_size;
  *buf = uv_buf_init(&((connection_t*)handle->data)->version, 1);
}

static int send_version(connection_t* connection) {
  uv_buf_t buf = uv_buf_init(&connection->version, 1);
  return uv_try_write((uv_stream_t*)&connection->tcp, &buf, 1);
}

// The server. With real threads, `stored_version` would need a lock.

static void store_version(uv_work_t* request) {
  char version = ((connection_t*)request->data)->version;
  bool is_ignored = is_fixed && version < stored_version;
  log_event(is_ignored ? "server ignores" : "server stores", version);
  if (!is_ignored)
    stored_version = version;
}

static void on_stored(uv_work_t* request, int status) {
  check_result(status);
  send_version(request->data);  // An error means that the client has timed out.
  close_connection(request->data);
}

static void on_request(uv_stream_t* stream, ssize_t size, const uv_buf_t* buf) {
  (void)buf;
  connection_t* connection = stream->data;
  if (size < 0) {
    close_connection(connection);
  } else if (size > 0) {
    uv_read_stop(stream);
    check_result(uv_queue_work(&loop, &connection->store_request, store_version, on_stored));
  }
}

static void on_connection(uv_stream_t* server, int status) {
  check_result(status);
  uv_stream_t* stream = (uv_stream_t*)&create_connection()->tcp;
  check_result(uv_accept(server, stream));
  check_result(uv_read_start(stream, get_read_buffer, on_request));
}

static void start_server(void) {
  struct sockaddr* address = (struct sockaddr*)&server_address;
  int address_size = sizeof server_address;
  check_result(uv_ip4_addr("127.0.0.1", 0, &server_address));
  check_result(uv_tcp_init(&loop, &listener));
  check_result(uv_tcp_bind(&listener, address, 0));
  check_result(uv_listen((uv_stream_t*)&listener, 16, on_connection));
  check_result(uv_tcp_getsockname(&listener, address, &address_size));
}

// The client.

static void start_attempt(void);

static void on_timeout(uv_timer_t* timer) {
  (void)timer;
  log_event("client times out on", client_version);
  close_connection(attempt);
  start_attempt();
}

static void on_acknowledgement(uv_stream_t* stream, ssize_t size, const uv_buf_t* buf) {
  (void)stream, (void)buf;
  if (size <= 0)
    return;  // After an error, the timeout starts the next attempt.
  log_event("client has committed", client_version);
  close_connection(attempt);
  if (client_version++ < LAST_VERSION) {
    start_attempt();
    return;
  }
  uv_close((uv_handle_t*)&retry_timer, NULL);
  uv_close((uv_handle_t*)&listener, NULL);
}

static void on_connected(uv_connect_t* request, int status) {
  if (status == 0 && send_version(request->handle->data) == 1)
    check_result(uv_read_start(request->handle, get_read_buffer, on_acknowledgement));
}

static void start_attempt(void) {
  log_event("client sends", client_version);
  attempt = create_connection();
  attempt->version = client_version;
  check_result(uv_tcp_connect(&attempt->connect_request, &attempt->tcp,
                              (struct sockaddr*)&server_address, on_connected));
  check_result(uv_timer_start(&retry_timer, on_timeout, TIMEOUT_MS, 0));
}

// The test. Returns true if the server ends with the last version.
static bool run_seed(uint64_t seed) {
  check_result(uv_loop_init(&loop));
  check_result(gyre_loop_enable_simulation(&loop, seed));
  stored_version = 0;
  client_version = 1;
  start_server();
  check_result(uv_timer_init(&loop, &retry_timer));
  start_attempt();
  uv_run(&loop, UV_RUN_DEFAULT);
  check_result(uv_loop_close(&loop));
  if (stored_version != LAST_VERSION)
    printf("seed %" PRIu64 " fails: the server has version %d, expected %d\n", seed, stored_version,
           LAST_VERSION);
  return stored_version == LAST_VERSION;
}

int main(int argc, char** argv) {
  is_fixed = argc > 1 && strcmp(argv[1], "--fixed") == 0;
  is_replay = argc > 1 + is_fixed;
  if (is_replay) {
    const char* seed = argv[1 + is_fixed];
    if (argc == 2 + is_fixed && seed[0] != '\0' && seed[strspn(seed, "0123456789")] == '\0')
      return run_seed(strtoull(seed, NULL, 10)) ? 0 : 1;
    (void)fprintf(stderr, "usage: retrying_client [--fixed] [SEED]\n");
    return 2;
  }
  for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
    if (!run_seed(seed))
      return 1;
  }
  printf("%d seeds pass\n", SEED_COUNT);
  return 0;
}
