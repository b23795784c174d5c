// Tests that a seed determines the run of a program that uses timers, jobs, file requests, pipes
// and loopback TCP together.
#include <fcntl.h>

#include "support/platform.h"
#include "support/simulation_fixture.h"

// Creating sockets and pipes is much slower under Wine.
enum { SEED_COUNT = WINDOWS ? 200 : 1000 };
enum { PIPE_COUNT = 2, CONNECTION_COUNT = 2, JOB_COUNT = 6 };
enum { CHANNEL_COUNT = PIPE_COUNT + CONNECTION_COUNT };
enum { SMALL_SIZE = 500, LARGE_SIZE = 150000 };

// The writer sends `size` bytes of `data` and closes. The reader reads until UV_EOF.
typedef struct {
  union uv_any_handle writer, reader;
  uv_connect_t connect_request;
  uv_write_t write_request;
  size_t size, received_size;
} channel_t;

static channel_t channels[CHANNEL_COUNT];
static char data[LARGE_SIZE];
static uv_tcp_t listener;
static unsigned accepted_count;
static uv_timer_t timer;
static uv_work_t jobs[JOB_COUNT];
static uv_fs_t file_request;
static uv_file file;
static uint64_t digest;

// Adds an event, its two details and its time to `digest`, by FNV-1a on whole words.
static void record_event(char kind, ptrdiff_t index, ssize_t result) {
  const uint64_t words[] = {(uint64_t)kind, (uint64_t)index, (uint64_t)result, get_elapsed_ns()};
  for (size_t i = 0; i < COUNT_OF(words); i++)
    digest = (digest ^ words[i]) * UINT64_C(0x100000001B3);
}

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  static char buffer[65536];
  *buf = uv_buf_init(buffer, sizeof buffer);
}

static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buf) {
  channel_t* channel = CONTAINER_OF(stream, channel_t, reader);
  record_event('r', channel - channels, size);
  if (size >= 0) {
    assert_int_equal(memcmp(buf->base, data + channel->received_size, (size_t)size), 0);
    channel->received_size += (size_t)size;
    return;
  }
  assert_status(size, UV_EOF);
  uv_close(HANDLE(stream), NULL);
}

static void on_written(uv_write_t* request, int status) {
  assert_ok(status);
  record_event('w', CONTAINER_OF(request, channel_t, write_request) - channels, 0);
  uv_close(HANDLE(request->handle), NULL);
}

static void start_writing(channel_t* channel) {
  uv_buf_t buf = uv_buf_init(data, (unsigned)channel->size);
  assert_ok(uv_write(&channel->write_request, &channel->writer.stream, &buf, 1, on_written));
}

static void on_connected(uv_connect_t* request, int status) {
  assert_ok(status);
  channel_t* channel = CONTAINER_OF(request, channel_t, connect_request);
  record_event('c', channel - channels, 0);
  start_writing(channel);
}

static void on_connection(uv_stream_t* server, int status) {
  assert_ok(status);
  channel_t* channel = &channels[PIPE_COUNT + accepted_count];
  record_event('a', channel - channels, 0);
  assert_ok(uv_tcp_init(loop, &channel->reader.tcp));
  assert_ok(uv_accept(server, &channel->reader.stream));
  assert_ok(uv_read_start(&channel->reader.stream, allocate_buffer, on_read));
  if (++accepted_count == CONNECTION_COUNT)
    uv_close(HANDLE(server), NULL);
}

static void start_connections(void) {
  struct sockaddr_in address;
  accepted_count = 0;
  assert_ok(uv_ip4_addr("127.0.0.1", 0, &address));
  assert_ok(uv_tcp_init(loop, &listener));
  assert_ok(uv_tcp_bind(&listener, ADDRESS(&address), 0));
  assert_ok(uv_listen(STREAM(&listener), CONNECTION_COUNT, on_connection));
  assert_ok(uv_tcp_getsockname(&listener, ADDRESS(&address), &(int){sizeof address}));
  for (channel_t* channel = channels + PIPE_COUNT; channel < channels + CHANNEL_COUNT; channel++) {
    assert_ok(uv_tcp_init(loop, &channel->writer.tcp));
    assert_ok(uv_tcp_connect(&channel->connect_request, &channel->writer.tcp, ADDRESS(&address),
                             on_connected));
  }
}

// `is_reversed` changes which channel gets the lower descriptor numbers.
static void start_pipes(bool is_reversed) {
  uv_file fds[PIPE_COUNT][2];
  for (int i = 0; i < PIPE_COUNT; i++)
    assert_ok(
        uv_pipe(fds[is_reversed ? PIPE_COUNT - 1 - i : i], UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE));
  for (int i = 0; i < PIPE_COUNT; i++) {
    assert_ok(uv_pipe_init(loop, &channels[i].reader.pipe, 0));
    assert_ok(uv_pipe_open(&channels[i].reader.pipe, fds[i][0]));
    assert_ok(uv_read_start(&channels[i].reader.stream, allocate_buffer, on_read));
    assert_ok(uv_pipe_init(loop, &channels[i].writer.pipe, 0));
    assert_ok(uv_pipe_open(&channels[i].writer.pipe, fds[i][1]));
    start_writing(&channels[i]);
  }
}

static void run_job(uv_work_t* request) {
  record_event('j', request - jobs, 0);
}

static void on_job_completed(uv_work_t* request, int status) {
  record_event('k', request - jobs, status);
}

static void on_timer(uv_timer_t* handle) {
  record_event('t', 0, uv_cancel(REQUEST(&jobs[JOB_COUNT - 1])));
}

static void on_file_read(uv_fs_t* request) {
  assert_int_equal(request->result, 1);
  record_event('f', 0, 0);
  uv_fs_req_cleanup(request);
}

static uint64_t run_program(uint64_t seed, bool is_reversed) {
  static char byte;
  restart_simulation(seed);
  digest = 0;
  // One seed in 50 writes more than a pipe or a connection can buffer.
  for (size_t i = 0; i < CHANNEL_COUNT; i++)
    channels[i] = (channel_t){.size = seed % 50 == 0 ? LARGE_SIZE : SMALL_SIZE};
  start_pipes(is_reversed);
  start_connections();
  for (int i = 0; i < JOB_COUNT; i++)
    assert_ok(uv_queue_work(loop, &jobs[i], run_job, on_job_completed));
  uv_buf_t buf = uv_buf_init(&byte, 1);
  assert_ok(uv_fs_read(loop, &file_request, file, &buf, 1, 0, on_file_read));
  assert_ok(uv_timer_init(loop, &timer));
  assert_ok(uv_timer_start(&timer, on_timer, 1, 0));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  for (size_t i = 0; i < CHANNEL_COUNT; i++)
    assert_int_equal(channels[i].received_size, channels[i].size);
  return digest;
}

static void each_seed_gives_one_run_and_seeds_differ(void** state) {
  static uint64_t digests[SEED_COUNT];
  for (size_t i = 0; i < sizeof data; i++)
    data[i] = (char)(i % 251);
  uv_fs_t request;
  file = uv_fs_open(loop, &request, "data", O_RDWR | O_CREAT, 0600, NULL);
  uv_fs_req_cleanup(&request);
  uv_buf_t buf = uv_buf_init(data, 1);
  assert_int_equal(uv_fs_write(loop, &request, file, &buf, 1, 0, NULL), 1);
  for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
    digests[seed] = run_program(seed, false);
    assert_int_equal(run_program(seed, true), digests[seed]);
    for (uint64_t other_seed = 0; other_seed < seed; other_seed++)
      assert_true(digests[other_seed] != digests[seed]);
  }
  assert_ok(uv_fs_close(loop, &request, file, NULL));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {TEST(each_seed_gives_one_run_and_seeds_differ)};
  return RUN_TESTS(tests, argc, argv);
}
