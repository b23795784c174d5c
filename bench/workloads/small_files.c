/* Asynchronous requests on one small file in the page cache. Each of `concurrency` readers starts
 * its next operation when the previous one completes. */
#include <fcntl.h>

#include "workloads/common.h"
#include "workloads/fixtures.h"

enum { FILE_SIZE = 4 * KIB };

typedef struct {
  uv_fs_t request;
  uv_file file;
  int64_t latency_token;
  char bytes[FILE_SIZE];
} Reader;

static const char* path;
static void (*submit_first_request)(Reader* reader);

static void start_operation(Reader* reader) {
  reader->latency_token = latency_begin_sample();
  submit_first_request(reader);
}

static void complete_operation(Reader* reader) {
  latency_end_sample(reader->latency_token);
  if (meter_count_operations(1)) {
    start_operation(reader);
  }
}

static void run_readers(size_t count, void (*submit_request)(Reader* reader)) {
  Reader* readers = allocate_array(count, sizeof *readers);
  require_descriptors(count);
  path = get_fixture_file(FILE_SIZE);
  submit_first_request = submit_request;
  meter_start();
  for (size_t i = 0; i < count; i++) {
    start_operation(&readers[i]);
  }
  run_and_close_loop(uv_default_loop());
  free(readers);
}

static void verify_stat_result(uv_fs_t* request) {
  REQUIRE(request->statbuf.st_size == FILE_SIZE);
  REQUIRE(finish_fs_request(request) == 0);
}

static void on_close(uv_fs_t* request) {
  REQUIRE(finish_fs_request(request) == 0);
  complete_operation((Reader*)request);
}

static void on_read(uv_fs_t* request) {
  Reader* reader = (Reader*)request;
  REQUIRE(finish_fs_request(request) == FILE_SIZE);
  verify_pattern(reader->bytes, FILE_SIZE, 0);
  REQUIRE_OK(uv_fs_close(uv_default_loop(), request, reader->file, on_close));
}

static void on_fstat(uv_fs_t* request) {
  Reader* reader = (Reader*)request;
  verify_stat_result(request);
  uv_buf_t buffer = uv_buf_init(reader->bytes, FILE_SIZE);
  REQUIRE_OK(uv_fs_read(uv_default_loop(), request, reader->file, &buffer, 1, -1, on_read));
}

static void on_open(uv_fs_t* request) {
  Reader* reader = (Reader*)request;
  reader->file = (uv_file)finish_fs_request(request);
  REQUIRE_OK(uv_fs_fstat(uv_default_loop(), request, reader->file, on_fstat));
}

static void submit_open(Reader* reader) {
  REQUIRE_OK(uv_fs_open(uv_default_loop(), &reader->request, path, O_RDONLY, 0, on_open));
}

void measure_file_read_small(size_t concurrency) {
  run_readers(concurrency, submit_open);
}

static void on_stat(uv_fs_t* request) {
  verify_stat_result(request);
  complete_operation((Reader*)request);
}

static void submit_stat(Reader* reader) {
  REQUIRE_OK(uv_fs_stat(uv_default_loop(), &reader->request, path, on_stat));
}

void measure_file_stat(size_t concurrency) {
  run_readers(concurrency, submit_stat);
}
