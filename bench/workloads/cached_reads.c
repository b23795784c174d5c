/* Sequential uv_fs_read calls at explicit offsets in an open file that is in the page cache. */
#include <fcntl.h>
#include <unistd.h>

#include "workloads/common.h"
#include "workloads/fixtures.h"

static constexpr size_t READS_PER_FILE = 64;

static uv_file file;
static uv_buf_t buffer;
static size_t offset;
static int64_t latency_token;

static void start_read(uv_fs_t* request);

static void on_read(uv_fs_t* request) {
  REQUIRE(finish_fs_request(request) == buffer.len);
  verify_pattern(buffer.base, buffer.len, offset);
  latency_end_sample(latency_token);
  offset = (offset + buffer.len) % (READS_PER_FILE * buffer.len);
  if (meter_count_operations(1)) {
    start_read(request);
  }
}

static void start_read(uv_fs_t* request) {
  latency_token = latency_begin_sample();
  REQUIRE_OK(uv_fs_read(uv_default_loop(), request, file, &buffer, 1, (int64_t)offset, on_read));
}

void measure_file_read_cached(size_t size_kib) {
  uv_fs_t request;
  require_memory(READS_PER_FILE * size_kib * KIB);
  buffer = (uv_buf_t){.base = allocate_array(size_kib, KIB), .len = size_kib * KIB};
  file = open(get_fixture_file(READS_PER_FILE * buffer.len), O_RDONLY);
  REQUIRE_OS(file >= 0);
  meter_start();
  start_read(&request);
  run_and_close_loop(uv_default_loop());
  REQUIRE_OS(close(file) == 0);
  free(buffer.base);
}
