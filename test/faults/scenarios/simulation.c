// Fault injection scenarios for a simulated loop: jobs with worker data, and TCP connections.
#include "faults/scenario.h"
#include "gyre.h"

static size_t received_size;
static bool has_eof;
static gyre_pool_t pool;

// The runner repeats an aborted scenario on the same loop.
static int enable_simulation(void) {
  int error = gyre_loop_enable_simulation(loop, 1);
  return error == UV_EALREADY ? 0 : error;
}

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  static char buffer[1 << 16];
  *buf = uv_buf_init(buffer, sizeof buffer);
}

static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buf) {
  has_eof = size == UV_EOF;
  if (has_eof || !CHECK_RESULT(size))
    return;
  EXPECT(memcmp(buf->base, pattern + received_size, (size_t)size) == 0);
  received_size += (size_t)size;
}

static void on_connection(uv_stream_t* listener, int status) {
  if (!CHECK_RESULT(status))
    return;
  uv_tcp_t* server = NEW(uv_tcp_t);
  TRY(uv_tcp_init(loop, server));
  TRY_ONCE(uv_accept(listener, STREAM(server)));
  TRY(uv_read_start(STREAM(server), allocate_buffer, on_read));
}

static void on_written(uv_write_t* request, int status) {
  uv_stream_t* client = request->handle;
  if (FINISH_REQUEST(request, status))
    close_and_free(client);
}

static void on_connected(uv_connect_t* connect_request, int status) {
  uv_stream_t* client = connect_request->handle;
  uv_buf_t buf = uv_buf_init(pattern, PATTERN_SIZE);
  if (FINISH_REQUEST(connect_request, status))
    SUBMIT_REQUEST(uv_write_t, uv_write(request, client, &buf, 1, on_written));
}

static uv_tcp_t* bind_to_loopback(struct sockaddr_in* address) {
  uv_tcp_t* tcp = NEW(uv_tcp_t);
  TRY(uv_ip4_addr("127.0.0.1", 0, address));
  TRY(uv_tcp_init(loop, tcp));
  TRY_ONCE(uv_tcp_bind(tcp, ADDRESS(address), 0));
  TRY_ONCE(uv_tcp_getsockname(tcp, ADDRESS(address), &(int){sizeof *address}));
  return tcp;
}

static void test_simulated_tcp(void) {
  struct sockaddr_in address;
  TRY(enable_simulation());
  received_size = 0;
  has_eof = false;
  uv_tcp_t* listener = bind_to_loopback(&address);
  TRY_ONCE(uv_listen(STREAM(listener), 1, on_connection));
  uv_tcp_t* client = NEW(uv_tcp_t);
  TRY(uv_tcp_init(loop, client));
  SUBMIT_REQUEST(uv_connect_t, uv_tcp_connect(request, client, ADDRESS(&address), on_connected));
  RUN_UNTIL(has_eof);
  EXPECT(received_size == PATTERN_SIZE);
}

static void on_refused(uv_connect_t* request, int status) {
  EXPECT(status < 0);
  FINISH_REQUEST(request, status == UV_ECONNREFUSED ? 0 : status);
}

// The port is bound but has no listener, so the connect goes to the kernel.
static void test_simulated_refusal(void) {
  struct sockaddr_in address;
  TRY(enable_simulation());
  bind_to_loopback(&address);
  uv_tcp_t* client = NEW(uv_tcp_t);
  TRY(uv_tcp_init(loop, client));
  SUBMIT_REQUEST(uv_connect_t, uv_tcp_connect(request, client, ADDRESS(&address), on_refused));
  RUN_UNTIL(get_pending_request_count() == 0);
}

static void* get_worker_data(gyre_pool_t* owner) {
  return owner;
}

static void check_worker_data(uv_work_t* request) {
  REQUIRE(gyre_pool_get_worker_data() == &pool);
}

static void on_job_completed(uv_work_t* request, int status) {
  FINISH_REQUEST(request, status);
}

static void test_simulated_jobs(void) {
  gyre_pool_options_t options = {.size = 2, .worker_start_cb = get_worker_data};
  TRY(enable_simulation());
  TRY(gyre_pool_init_ex(&pool, &options));
  for (int i = 0; i < 3; i++) {
    SUBMIT_REQUEST(uv_work_t, gyre_pool_queue(&pool, loop, request, GYRE_PRIORITY_NORMAL,
                                              check_worker_data, on_job_completed));
  }
  ALWAYS_RUN_UNTIL(get_pending_request_count() == 0);
  REQUIRE(gyre_pool_close(&pool) == 0);
}

const scenario_t simulation_scenarios[] = {
    {"simulated_tcp", test_simulated_tcp, NULL},
    {"simulated_refusal", test_simulated_refusal, NULL},
    {"simulated_jobs", test_simulated_jobs, NULL},
    {0},
};
