// Actions on streams and on a listener.
//
// Both pipe and TCP handles are opened on AF_UNIX sockets, because there each system call takes
// full effect on the peer before it returns.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "scenario.h"

enum { SEND_BUFFER_SIZE = 4096, MAX_BUFFER_COUNT = 6, MAX_BUFFER_SIZE = 9000, READ_SIZE = 1 << 20 };

static slot_t streams[] = {{.name = "pipe0"}, {.name = "pipe1"}, {.name = "pipe2"},
                           {.name = "tcp3"},  {.name = "pipe4"}, {.name = "tcp5"}};

typedef struct {
  // Pending requests that libuv does not order before a shutdown: a connect, and writes that were
  // started in the stream's own callbacks.
  int unordered_request_count;
  bool has_waited_for_writable;
} stream_state_t;

static stream_state_t* get_stream_state(const uv_stream_t* stream) {
  static stream_state_t states[COUNT_OF(streams)];
  return &states[(slot_t*)stream->data - streams];
}

static bool is_open(const uv_stream_t* stream) {
  return uv_fileno((const uv_handle_t*)stream, &(uv_os_fd_t){0}) == 0;
}

static void init_stream(slot_t* slot) {
  if (slot->name[0] == 't')
    uv_tcp_init(loop, allocate_handle(slot));
  else
    uv_pipe_init(loop, allocate_handle(slot), 0);
  *get_stream_state((uv_stream_t*)slot->handle) = (stream_state_t){0};
}

static void open_stream(uv_handle_t* handle, int socket) {
  REQUIRE((handle->type == UV_TCP ? uv_tcp_open((uv_tcp_t*)handle, socket)
                                  : uv_pipe_open((uv_pipe_t*)handle, socket)) == 0);
  REQUIRE(uv_send_buffer_size(handle, &(int){SEND_BUFFER_SIZE}) == 0);
}

// Returns a random stream, creating it if necessary. A new stream is usually connected to a new
// stream in the adjacent slot, if that slot is empty.
static uv_stream_t* select_stream(void) {
  unsigned index = random_below(COUNT_OF(streams));
  slot_t* slot = &streams[index];
  slot_t* peer_slot = &streams[index ^ 1];
  if (slot->handle != NULL)
    return (uv_stream_t*)slot->handle;
  init_stream(slot);
  if (peer_slot->handle == NULL && random_below(5) > 0) {
    print_trace("socketpair %s and %s", slot->name, peer_slot->name);
    init_stream(peer_slot);
    uv_os_sock_t pair[2];
    REQUIRE(uv_socketpair(SOCK_STREAM, 0, pair, 0, 0) == 0);
    open_stream(slot->handle, pair[0]);
    open_stream(peer_slot->handle, pair[1]);
  }
  return (uv_stream_t*)slot->handle;
}

static void trace_stream(const char* event, uv_stream_t* stream, long result) {
  print_trace("%s %s = %s, active %d, readable %d, writable %d, queued %zu",
              get_handle_name(stream), event, format_result(result),
              uv_is_active((uv_handle_t*)stream), uv_is_readable(stream), uv_is_writable(stream),
              uv_stream_get_write_queue_size(stream));
}

static const uv_stream_t* callback_stream;

static void run_stream_callback_actions(const uv_stream_t* stream) {
  callback_stream = stream;
  run_callback_actions(IN_STREAM_CALLBACK);
}

static bool is_in_own_callback(const uv_stream_t* stream) {
  return current_context == IN_STREAM_CALLBACK && stream == callback_stream;
}

// libuv keeps a stopped stream registered with epoll, so the events of an iteration may or may not
// include it. That is observable only if another stream's callback restarts it in the same
// iteration.
static bool can_restart(const uv_stream_t* stream) {
  return current_context != IN_STREAM_CALLBACK || stream == callback_stream;
}

static void finish_request(const char* event, uv_stream_t* stream, int status, void* request) {
  trace_stream(event, stream, status);
  free(request);
  run_stream_callback_actions(stream);
}

// Reading.

// Intentional difference: after a read that fills its buffer, Gyre runs a due timer before it reads
// again. Only scenarios without timers therefore use buffers small enough to fill.
static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  static const unsigned sizes[] = {0, 1, 7, 1000, READ_SIZE, READ_SIZE};
  static char read_buffer[READ_SIZE];
  *buf = uv_buf_init(read_buffer,
                     has_timer_actions ? READ_SIZE : sizes[random_below(COUNT_OF(sizes))]);
  print_trace("%s alloc: suggested %zu, allocated %zu", get_handle_name(handle), suggested_size,
              buf->len);
}

static void on_read(uv_stream_t* stream, ssize_t count, const uv_buf_t* buf) {
  trace_stream("read", stream, count);
  uint32_t digest = 0;
  for (ssize_t i = 0; i < count; i++)
    digest = 31 * digest + (unsigned char)buf->base[i];
  print_trace("buffer of %zu, digest %08x", buf->len, digest);
  run_stream_callback_actions(stream);
}

static void start_reading(void) {
  uv_stream_t* stream = select_stream();
  if (can_restart(stream))
    trace_stream("read_start", stream, uv_read_start(stream, allocate_buffer, on_read));
}

static void stop_reading(void) {
  uv_stream_t* stream = select_stream();
  trace_stream("read_stop", stream, uv_read_stop(stream));
}

// Writing.

static unsigned select_buffers(uv_buf_t bufs[MAX_BUFFER_COUNT]) {
  static const unsigned sizes[] = {0, 1, 1, 5, 5, 100, 100, 3000, MAX_BUFFER_SIZE};
  static char source[2 * MAX_BUFFER_SIZE];
  for (size_t i = source[0] == 0 ? 0 : sizeof source; i < sizeof source; i++)
    source[i] = (char)(1 + i % 251);
  unsigned count = random_below(2) ? 1 : 1 + random_below(MAX_BUFFER_COUNT);
  size_t size = 0;
  for (unsigned i = 0; i < count; i++) {
    bufs[i].base = source + random_below(MAX_BUFFER_SIZE);
    bufs[i].len = sizes[random_below(COUNT_OF(sizes))];
    // Intentional difference: libuv waits for writability even to write a trailing empty buffer, so
    // the last of several buffers is never empty.
    bufs[i].len += i > 0 && i == count - 1;
    size += bufs[i].len;
  }
  print_trace("%zu bytes in %u buffers", size, count);
  return count;
}

typedef struct {
  uv_write_t request;
  char name[24];
  bool is_from_own_callback;
} write_request_t;

static void on_written(uv_write_t* request, int status) {
  uv_stream_t* stream = request->handle;
  get_stream_state(stream)->unordered_request_count -=
      ((write_request_t*)request)->is_from_own_callback;
  finish_request(((write_request_t*)request)->name, stream, status, request);
  // It is implementation-specific whether later writes fail in the poll phase or the pending phase,
  // so the stream is closed.
  if (status < 0 && !uv_is_closing((uv_handle_t*)stream))
    close_handle((uv_handle_t*)stream);
}

static void start_write(void) {
  uv_stream_t* stream = select_stream();
  if (get_stream_state(stream)->has_waited_for_writable && !can_restart(stream))
    return;
  uv_buf_t bufs[MAX_BUFFER_COUNT];
  unsigned count = select_buffers(bufs);
  write_request_t* write = allocate_zeroed(sizeof *write);
  int result = uv_write(&write->request, stream, bufs, count, on_written);
  unsigned tag = random_below(10000);
  (void)snprintf(write->name, sizeof write->name, "write#%u", tag);
  trace_stream(write->name, stream, result);
  (void)snprintf(write->name, sizeof write->name, "wrote#%u", tag);
  write->is_from_own_callback = result == 0 && is_in_own_callback(stream);
  get_stream_state(stream)->unordered_request_count += write->is_from_own_callback;
  get_stream_state(stream)->has_waited_for_writable |= stream->write_queue_size > 0;
  if (result < 0)
    free(write);
}

static void try_write(void) {
  uv_stream_t* stream = select_stream();
  // Intentional difference: in the callback of a cancelled connect, libuv returns UV_EAGAIN and
  // Gyre returns UV_EBADF.
  if (is_in_own_callback(stream) && uv_is_closing((uv_handle_t*)stream))
    return;
  uv_buf_t bufs[MAX_BUFFER_COUNT];
  unsigned count = select_buffers(bufs);
  trace_stream("try_write", stream, uv_try_write(stream, bufs, count));
}

static void on_shut_down(uv_shutdown_t* request, int status) {
  finish_request("shutdown done", request->handle, status, request);
}

// Two intentional differences: in Gyre, a shutdown waits for a pending connect and for every write
// callback. libuv completes such a connect early and drops the shutdown. It can also complete a
// shutdown before a write that was started in the stream's own callback.
static void maybe_shut_down(void) {
  uv_stream_t* stream = select_stream();
  if (random_below(2) || get_stream_state(stream)->unordered_request_count > 0)
    return;
  uv_shutdown_t* request = allocate_zeroed(sizeof *request);
  int result = uv_shutdown(request, stream, on_shut_down);
  trace_stream("shutdown", stream, result);
  if (result < 0)
    free(request);
}

const action_t stream_actions[] = {start_reading, start_reading, stop_reading,    start_write,
                                   start_write,   try_write,     maybe_shut_down, NULL};

// The listener. Intentional difference: Gyre accepts connections in batches, so scenarios have at
// most one pending connection.

static bool has_pending_client;

static bool clear_pending_client(uv_handle_t* handle) {
  (void)handle;
  has_pending_client = false;
  return true;
}

static slot_t listener = {.name = "listener", .before_close = clear_pending_client};

static bool is_listening(void) {
  return listener.handle != NULL && !uv_is_closing(listener.handle);
}

// Returns an abstract socket name that is unique to this process.
static uv_buf_t get_listener_name(void) {
  static char name[48];
  int length = snprintf(name + 1, sizeof name - 1, "gyre-differential-%ld", (long)getpid());
  return uv_buf_init(name, 1 + (unsigned)length);
}

// Returns a random pipe that has no socket and no pending connect, or NULL.
static uv_stream_t* select_unconnected_pipe(void) {
  slot_t* slot = &streams[random_below(COUNT_OF(streams))];
  if (slot->handle == NULL)
    init_stream(slot);
  uv_stream_t* stream = (uv_stream_t*)slot->handle;
  return stream->type == UV_NAMED_PIPE && !is_open(stream) && !uv_is_closing(slot->handle) ? stream
                                                                                           : NULL;
}

static void accept_client(void) {
  uv_stream_t* stream = select_unconnected_pipe();
  uv_stream_t* server = (uv_stream_t*)listener.handle;
  if (stream != NULL && is_listening() && can_restart(server))
    trace_stream("accept", stream, uv_accept(server, stream));
}

static void on_connection(uv_stream_t* server, int status) {
  trace_stream("connection", server, status);
  accept_client();
  run_stream_callback_actions(server);
  has_pending_client = false;
}

static void start_listening(void) {
  if (listener.handle != NULL)
    return;
  uv_pipe_t* pipe = allocate_handle(&listener);
  uv_buf_t name = get_listener_name();
  uv_pipe_init(loop, pipe, 0);
  REQUIRE(uv_pipe_bind2(pipe, name.base, name.len, 0) == 0);
  trace_stream("listen", (uv_stream_t*)pipe, uv_listen((uv_stream_t*)pipe, 8, on_connection));
}

static void on_connected(uv_connect_t* request, int status) {
  get_stream_state(request->handle)->unordered_request_count--;
  finish_request("connected", request->handle, status, request);
}

static void start_connect(void) {
  uv_stream_t* stream = select_unconnected_pipe();
  if (stream == NULL || has_pending_client)
    return;
  has_pending_client = is_listening();
  *get_stream_state(stream) =
      (stream_state_t){.unordered_request_count = 1, .has_waited_for_writable = true};
  uv_buf_t name = get_listener_name();
  int result = uv_pipe_connect2(allocate_zeroed(sizeof(uv_connect_t)), (uv_pipe_t*)stream,
                                name.base, name.len, 0, on_connected);
  trace_stream("connect", stream, result);
}

const action_t listener_actions[] = {start_listening, start_connect, start_connect, accept_client,
                                     NULL};
