/* Bulk transfer over TCP or a pipe: the peer process writes continuously, and this process reads.
 * An operation is one block of BLOCK_SIZE bytes. */
#include <unistd.h>

#include "workloads/common.h"
#include "workloads/peer_process.h"

static size_t blocks_per_write;
static struct sockaddr_in address;
static uv_file pipe_fds[2];

static void write_blocks(uv_stream_t* stream);

static void on_written(uv_write_t* request, int status) {
  REQUIRE_OK(status);
  write_blocks(request->handle);
}

static void write_blocks(uv_stream_t* stream) {
  static uv_write_t request;
  static char* blocks;
  if (blocks == NULL) {
    blocks = allocate_pattern(blocks_per_write);
  }
  uv_buf_t buffer = uv_buf_init(blocks, (unsigned)(blocks_per_write * BLOCK_SIZE));
  REQUIRE_OK(uv_write(&request, stream, &buffer, 1, on_written));
}

static void on_read(uv_stream_t* stream, ssize_t length, const uv_buf_t* buffer) {
  static size_t offset;  // Relative to the start of the current block.
  REQUIRE_OK(length);
  if (length == 0) {
    return;
  }
  verify_pattern(buffer->base, (size_t)length, offset);
  offset += (size_t)length;
  if (!meter_count_operations((int64_t)(offset / BLOCK_SIZE))) {
    stop_peer_process();
    close_handles(stream->loop);
  }
  offset %= BLOCK_SIZE;
}

static void start_reading(uv_stream_t* stream) {
  REQUIRE_OK(uv_read_start(stream, allocate_buffer, on_read));
  meter_start();
}

static void on_connection(uv_stream_t* listener, int status) {
  write_blocks((uv_stream_t*)accept_connection(listener, status));
}

static void start_tcp_writer(uv_loop_t* loop) {
  static uv_tcp_t listener;
  address = listen_on_loopback(loop, &listener, on_connection);
}

static void on_connect(uv_connect_t* request, int status) {
  REQUIRE_OK(status);
  start_reading(request->handle);
}

void measure_tcp_bulk(size_t block_count) {
  uv_tcp_t tcp;
  uv_connect_t request;
  blocks_per_write = block_count;
  start_peer_process(&(PeerProcess){start_tcp_writer, NULL, &address, sizeof address});
  REQUIRE_OK(uv_tcp_init(uv_default_loop(), &tcp));
  REQUIRE_OK(uv_tcp_connect(&request, &tcp, (struct sockaddr*)&address, on_connect));
  run_and_close_loop(uv_default_loop());
}

static uv_stream_t* open_pipe_end(int index) {
  static uv_pipe_t handle;
  REQUIRE_OS(close(pipe_fds[!index]) == 0);
  REQUIRE_OK(uv_pipe_init(uv_default_loop(), &handle, 0));
  REQUIRE_OK(uv_pipe_open(&handle, pipe_fds[index]));
  return (uv_stream_t*)&handle;
}

static void start_pipe_writer(uv_loop_t* loop) {
  write_blocks(open_pipe_end(1));
}

void measure_pipe_bulk(size_t block_count) {
  char ready_byte = 0;
  blocks_per_write = block_count;
  REQUIRE_OS(pipe(pipe_fds) == 0);
  start_peer_process(&(PeerProcess){start_pipe_writer, NULL, &ready_byte, sizeof ready_byte});
  start_reading(open_pipe_end(0));
  run_and_close_loop(uv_default_loop());
}
