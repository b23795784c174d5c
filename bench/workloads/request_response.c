/* Requests and responses over TCP, with TCP_NODELAY. This process is the client and a peer process
 * is the server; both use the library under test. An operation is one round trip. */
#include "workloads/common.h"
#include "workloads/peer_process.h"

enum {
  MESSAGE_SIZE = 64,
  MAX_CONCURRENT_CONNECTS = 64,
  ACTIVE_CLIENTS_AMONG_IDLE = 10,
  CONNECTIONS_PER_LISTENER = 12000,  // Limited by the range of ephemeral client ports.
  MAX_LISTENERS = 100,
  KERNEL_BYTES_PER_CONNECTION = 8 * KIB,
};

typedef struct {
  uv_write_t request;
  char bytes[MESSAGE_SIZE];
} Message;

static size_t connection_count;
static size_t writes_per_response;
static struct sockaddr_in addresses[MAX_LISTENERS];

static void free_message(uv_write_t* request, int status) {
  REQUIRE_OK(status);
  free(request);
}

static void send_message(uv_stream_t* stream, const char* bytes) {
  Message* message = malloc(sizeof *message);
  REQUIRE_OS(message != NULL);
  memcpy(message->bytes, bytes, MESSAGE_SIZE);
  uv_buf_t buffer = uv_buf_init(message->bytes, MESSAGE_SIZE);
  REQUIRE_OK(uv_write(&message->request, stream, &buffer, 1, free_message));
}

/* The server. A response is `writes_per_response` writes, each a copy of the request. */

static size_t initial_memory_size;

static void on_request(uv_stream_t* stream, ssize_t length, const uv_buf_t* buffer) {
  if (length == 0) {
    return;
  }
  REQUIRE(length == MESSAGE_SIZE);  // Loopback TCP does not split a write this small.
  for (size_t i = 0; i < writes_per_response; i++) {
    send_message(stream, buffer->base);
  }
}

static void on_connection(uv_stream_t* listener, int status) {
  uv_tcp_t* tcp = accept_connection(listener, status);
  REQUIRE_OK(uv_tcp_nodelay(tcp, 1));
  REQUIRE_OK(uv_read_start((uv_stream_t*)tcp, allocate_buffer, on_request));
}

static void start_server(uv_loop_t* loop) {
  static uv_tcp_t listeners[MAX_LISTENERS];
  for (size_t i = 0; i * CONNECTIONS_PER_LISTENER < connection_count; i++) {
    addresses[i] = listen_on_loopback(loop, &listeners[i], on_connection);
  }
  initial_memory_size = get_anonymous_memory_size();
}

static void report_memory(void) {
  report_number("bytes", (double)(get_anonymous_memory_size() - initial_memory_size) /
                             (double)connection_count);
}

/* The client. Every connection makes one round trip after it connects. When all are established,
 * `active_client_count` of them send requests continuously, and the others stay idle. */

typedef struct {
  uv_tcp_t tcp;
  uv_connect_t connect;
  char request[MESSAGE_SIZE];
  size_t received_size;
  int64_t latency_token;
} Client;

static Client* clients;
static size_t opened_count;
static size_t established_count;
static size_t active_client_count;

static void send_request(Client* client) {
  static unsigned char sequence_number;
  memset(client->request, ++sequence_number, MESSAGE_SIZE);
  client->received_size = 0;
  client->latency_token = latency_begin_sample();
  send_message((uv_stream_t*)&client->tcp, client->request);
}

static void close_connections(void) {
  stop_peer_process();
  for (size_t i = 0; i < connection_count; i++) {
    // A reset leaves no socket in TIME_WAIT, which would slow the next run.
    REQUIRE_OK(uv_tcp_close_reset(&clients[i].tcp, NULL));
  }
}

static void start_active_clients(void) {
  if (active_client_count == 0) {
    meter_count_operations((int64_t)connection_count);
    meter_stop();
    close_connections();
    return;
  }
  meter_start();
  for (size_t i = 0; i < active_client_count; i++) {
    send_request(&clients[i * (connection_count / active_client_count)]);
  }
}

static void open_next_connection(void);

static void on_response(Client* client) {
  if (established_count < connection_count) {
    open_next_connection();
    if (++established_count == connection_count) {
      start_active_clients();
    }
    return;
  }
  latency_end_sample(client->latency_token);
  if (meter_count_operations(1)) {
    send_request(client);
  } else if (--active_client_count == 0) {
    close_connections();
  }
}

static void on_client_read(uv_stream_t* stream, ssize_t length, const uv_buf_t* buffer) {
  Client* client = (Client*)stream;
  REQUIRE_OK(length);
  if (length == 0) {
    return;
  }
  client->received_size += (size_t)length;
  REQUIRE(client->received_size <= writes_per_response * MESSAGE_SIZE);
  REQUIRE(buffer->base[0] == client->request[0]);
  REQUIRE(memcmp(buffer->base, buffer->base + 1, (size_t)length - 1) == 0);
  if (client->received_size == writes_per_response * MESSAGE_SIZE) {
    on_response(client);
  }
}

static void on_connect(uv_connect_t* request, int status) {
  Client* client = (Client*)request->handle;
  REQUIRE_OK(status);
  REQUIRE_OK(uv_tcp_nodelay(&client->tcp, 1));
  REQUIRE_OK(uv_read_start(request->handle, allocate_buffer, on_client_read));
  send_request(client);
}

static void open_next_connection(void) {
  if (opened_count == connection_count) {
    return;
  }
  const struct sockaddr_in* address = &addresses[opened_count / CONNECTIONS_PER_LISTENER];
  Client* client = &clients[opened_count++];
  REQUIRE_OK(uv_tcp_init(uv_default_loop(), &client->tcp));
  REQUIRE_OK(uv_tcp_connect(&client->connect, &client->tcp, (struct sockaddr*)address, on_connect));
}

static void run_clients(size_t active_count, size_t idle_count, size_t write_count) {
  active_client_count = active_count;
  connection_count = active_count + idle_count;
  writes_per_response = write_count;
  require_capacity(connection_count, MAX_LISTENERS * CONNECTIONS_PER_LISTENER, "connections");
  require_descriptors(connection_count);
  require_memory(connection_count * KERNEL_BYTES_PER_CONNECTION);
  start_peer_process(&(PeerProcess){start_server, active_client_count == 0 ? report_memory : NULL,
                                    addresses, sizeof addresses});

  clients = allocate_array(connection_count, sizeof *clients);
  if (active_client_count == 0) {
    meter_start_without_warmup();
  }
  for (int i = 0; i < MAX_CONCURRENT_CONNECTS; i++) {
    open_next_connection();
  }
  run_and_close_loop(uv_default_loop());
  free(clients);
}

void measure_tcp_ping_pong(size_t client_count) {
  run_clients(client_count, 0, 1);
}

void measure_tcp_small_writes(size_t client_count) {
  run_clients(client_count, 0, 16);
}

void measure_tcp_among_idle(size_t idle_count) {
  run_clients(ACTIVE_CLIENTS_AMONG_IDLE, idle_count, 1);
}

void measure_tcp_idle_memory(size_t client_count) {
  run_clients(0, client_count, 1);
}
