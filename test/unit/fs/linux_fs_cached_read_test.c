// Tests uv_fs_read: reads that complete on the loop thread from the page cache, and reads that must
// run on a worker.
// WRAPS: preadv2 preadv64v2 pthread_create
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "support/fs_fixture.h"
#include "support/pool_fixture.h"

// musl before 1.2.5 has neither this flag nor preadv2.
#ifdef RWF_NOWAIT
#define LIBC_HAS_PREADV2 true
#else
#define LIBC_HAS_PREADV2 false
#define RWF_NOWAIT 8
#endif

// Copies of the limits in src/fs/fs.c.
enum { MAX_CACHED_READ_BYTES = 64 * 1024, READS_SKIPPED_AFTER_MISS = 16 };

static uv_file file;  // Contains the SAMPLE_SIZE bytes of the sample.
static uv_loop_t other_loop;
static uv_fs_t read_request;
static alignas(4096) char buffer[2 * MAX_CACHED_READ_BYTES];
static int read_count;     // Number of read callbacks.
static int attempt_count;  // Number of preadv2 calls.

static struct {
  bool is_enabled;
  int error;                 // If nonzero, the errno value with which preadv2 fails.
  size_t cached_size;        // Otherwise, the maximum number of bytes that preadv2 returns.
  bool should_block_worker;  // If set, preadv2 also blocks a worker, so that the read stays queued.
} mock_cache;

static ssize_t call_preadv2(int fd, const struct iovec* iovecs, int count, int64_t offset,
                            int flags) {
  return syscall(SYS_preadv2, fd, iovecs, count, (long)offset, (long)(offset >> 32), flags);
}

static ssize_t read_mock_cache(int fd, const struct iovec* iovecs, int count, int64_t offset) {
  if (mock_cache.should_block_worker) {
    assert_ok(uv_queue_work(&other_loop, &requests[0], block_until_released, NULL));
    wait_for_blocked_count(1);
  }
  if (mock_cache.error != 0) {
    errno = mock_cache.error;
    return -1;
  }
  struct iovec prefix[16];
  assert_in_range(count, 1, COUNT_OF(prefix));
  size_t remaining_size = mock_cache.cached_size;
  for (int i = 0; i < count; i++) {
    prefix[i] =
        (struct iovec){iovecs[i].iov_base, (size_t)min_u64(iovecs[i].iov_len, remaining_size)};
    remaining_size -= prefix[i].iov_len;
  }
  return preadv(fd, prefix, count, offset);
}

ssize_t __wrap_preadv2(int fd, const struct iovec* iovecs, int count, off_t offset, int flags);
ssize_t __wrap_preadv2(int fd, const struct iovec* iovecs, int count, off_t offset, int flags) {
  assert_int_equal(flags, RWF_NOWAIT);
  attempt_count++;
  return mock_cache.is_enabled ? read_mock_cache(fd, iovecs, count, offset)
                               : call_preadv2(fd, iovecs, count, offset, flags);
}

// glibc redirects preadv2 to this symbol when off_t has 64 bits.
[[gnu::alias("__wrap_preadv2")]] typeof(__wrap_preadv2) __wrap_preadv64v2;

static int set_up(void** state) {
  int result = set_up_pool(state);
  set_pool_size("1");
  read_count = attempt_count = 0;
  mock_cache = (typeof(mock_cache)){};
  assert_ok(uv_loop_init(&other_loop));
  write_sample("sample");
  file = open_file("sample", UV_FS_O_RDWR);
  return result;
}

static int tear_down(void** state) {
  release_all_and_run();
  assert_false(uv_run(&other_loop, UV_RUN_DEFAULT));
  assert_ok(uv_loop_close(&other_loop));
  close_file(file);
  return tear_down_pool(state);
}

#define READ_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

static void skip_without_nowait(void) {
  skip_if(call_preadv2(file, &(struct iovec){buffer, 1}, 1, 0, RWF_NOWAIT) != 1,
          "the file system or the kernel lacks RWF_NOWAIT");
}

static void set_mock_cache(size_t cached_size, int error) {
  mock_cache = (typeof(mock_cache)){.is_enabled = true, .error = error, .cached_size = cached_size};
  loop->core->jobs.skipped_read_count = 0;
  WAIT_UNTIL(gy_pool_is_idle(&gy_default_pool));
}

static void log_request(uv_fs_t* request) {
  log_event("%s", request->fs_type == UV_FS_READ ? "read" : "write");
  read_count += request->fs_type == UV_FS_READ;
  uv_fs_req_cleanup(request);
}

// Reads `size` bytes into `buffer`, as a list of `buffer_count` consecutive slices.
static void start_read(uv_file source, size_t size, unsigned buffer_count, int64_t offset) {
  uv_buf_t slices[16];
  memset(buffer, 0, sizeof buffer);
  for (size_t i = 0; i < buffer_count; i++) {
    size_t start = size * i / buffer_count;
    slices[i] = uv_buf_init(buffer + start, (unsigned)(size * (i + 1) / buffer_count - start));
  }
  int previous_count = read_count;
  assert_ok(uv_fs_read(loop, &read_request, source, slices, buffer_count, offset, log_request));
  assert_int_equal(read_count, previous_count);
  assert_true(uv_loop_alive(loop));
}

// Runs the loop, and asserts that the read returned `size` bytes of the sample from `offset`.
static void assert_read_returns_sample(size_t offset, size_t size) {
  int previous_count = read_count;
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(read_count, previous_count + 1);
  assert_int_equal(read_request.result, size);
  assert_memory_equal(buffer, get_sample_bytes() + offset, size);
  assert_int_equal(buffer[size], 0);
}

static void cached_read_starts_no_thread_and_defers_its_callback(void** state) {
  skip_without_nowait();
  start_read(file, MAX_CACHED_READ_BYTES, 1, 0);
  assert_status(uv_cancel(REQUEST(&read_request)), UV_EBUSY);
  assert_read_returns_sample(0, MAX_CACHED_READ_BYTES);
  assert_int_equal(created_thread_count, 0);
}

static void read_at_the_file_position_runs_on_a_worker(void** state) {
  start_read(file, 100, 1, -1);
  assert_read_returns_sample(0, 100);
  start_read(file, 100, 1, -7);
  assert_read_returns_sample(100, 100);
  assert_int_equal(attempt_count, 0);
}

static void several_buffers_are_filled_in_order(void** state) {
  skip_without_nowait();
  start_read(file, 10000, 16, 123);
  assert_read_returns_sample(123, 10000);
  start_read(file, 5, 16, 77);  // Most of the 16 buffers are empty.
  assert_read_returns_sample(77, 5);
  assert_int_equal(created_thread_count, 0);
}

static void short_read_and_end_of_file_need_no_worker(void** state) {
  skip_without_nowait();
  start_read(file, 100, 2, SAMPLE_SIZE - 30);
  assert_read_returns_sample(SAMPLE_SIZE - 30, 30);
  start_read(file, 100, 1, SAMPLE_SIZE + 1000);
  assert_read_returns_sample(0, 0);
  assert_int_equal(created_thread_count, 0);
}

static void log_read_index(uv_fs_t* request) {
  assert_int_equal(request->result, 10);
  log_event("%d", (int)((char*)request->data - buffer) / 10);
  uv_fs_req_cleanup(request);
}

static void concurrent_cached_reads_complete_in_order(void** state) {
  skip_without_nowait();
  static uv_fs_t reads[4];
  for (size_t i = 0; i < COUNT_OF(reads); i++) {
    uv_buf_t slice = uv_buf_init(buffer + 10 * i, 10);
    reads[i].data = slice.base;
    assert_ok(uv_fs_read(loop, &reads[i], file, &slice, 1, 10 * (int64_t)i, log_read_index));
  }
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0 1 2 3");
  assert_memory_equal(buffer, get_sample_bytes(), 40);
  assert_int_equal(created_thread_count, 0);
}

// Reads 3 buffers of 100 bytes while preadv2 returns `cached_size` bytes or fails with `error`.
static void check_miss_yields_all_data(size_t cached_size, int error) {
  attempt_count = 0;
  set_mock_cache(cached_size, error);
  start_read(file, 300, 3, 1000);
  assert_read_returns_sample(1000, 300);
  assert_int_equal(attempt_count, 1);
}

static void worker_retries_a_partial_or_empty_read(void** state) {
  const size_t cached_sizes[] = {0, 1, 99, 100, 101, 200, 299};
  for (size_t i = 0; i < COUNT_OF(cached_sizes); i++)
    check_miss_yields_all_data(cached_sizes[i], 0);
}

static void worker_retries_a_failed_read(void** state) {
  const int errors[] = {EAGAIN, EOPNOTSUPP, ENOSYS, EINTR};
  for (size_t i = 0; i < COUNT_OF(errors); i++)
    check_miss_yields_all_data(0, errors[i]);
}

static void worker_retries_a_partial_read_near_eof(void** state) {
  set_mock_cache(10, 0);
  start_read(file, 100, 2, SAMPLE_SIZE - 30);
  assert_read_returns_sample(SAMPLE_SIZE - 30, 30);
}

static void request_can_be_cancelled_after_a_miss(void** state) {
  set_mock_cache(10, 0);
  mock_cache.should_block_worker = true;
  start_read(file, 100, 2, 0);
  assert_ok(uv_cancel(REQUEST(&read_request)));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_status(read_request.result, UV_ECANCELED);
}

static void miss_suspends_attempts_for_a_number_of_reads(void** state) {
  set_mock_cache(0, EAGAIN);
  for (int i = 0; i <= READS_SKIPPED_AFTER_MISS + 1; i++) {
    WAIT_UNTIL(gy_pool_is_idle(&gy_default_pool));
    start_read(file, 100, 1, 0);
    assert_read_returns_sample(0, 100);
    assert_int_equal(attempt_count, i <= READS_SKIPPED_AFTER_MISS ? 1 : 2);
  }
}

static void direct_read_runs_on_a_worker(void** state) {
  skip_if(fcntl(file, F_SETFL, O_DIRECT) == -1, "the file system lacks O_DIRECT");
  start_read(file, 4096, 1, 4096);
  assert_read_returns_sample(4096, 4096);
  assert_int_equal(attempt_count, 0);
  assert_int_equal(created_thread_count, 1);
}

static void oversize_read_runs_on_a_worker(void** state) {
  start_read(file, MAX_CACHED_READ_BYTES + 1, 2, 0);
  assert_read_returns_sample(0, MAX_CACHED_READ_BYTES + 1);
  assert_int_equal(attempt_count, 0);
  assert_int_equal(created_thread_count, 1);
}

static void read_of_an_empty_pipe_runs_on_a_worker(void** state) {
  uv_file pipe_files[2];
  assert_ok(uv_pipe(pipe_files, 0, 0));
  start_read(pipe_files[0], 100, 1, -1);
  run_loop_for(1);
  int early_read_count = read_count;
  write_bytes(pipe_files[1], get_sample_bytes(), 5);
  assert_int_equal(early_read_count, 0);
  assert_read_returns_sample(0, 5);
  assert_int_equal(created_thread_count, 1);
  close_file(pipe_files[0]);
  close_file(pipe_files[1]);
}

static void check_read_follows_write(uv_loop_t* writing_loop) {
  static uv_fs_t write_request;
  set_mock_cache(SIZE_MAX, 0);
  assert_ok(uv_queue_work(writing_loop, &requests[0], block_until_released, NULL));
  assert_ok(uv_fs_write(writing_loop, &write_request, file, LITERAL_BUFFER("new"), 0, log_request));
  start_read(file, 3, 1, 0);
  release_all_and_run();
  assert_string_equal(buffer, "new");
  assert_int_equal(attempt_count, 0);
}

static void read_follows_an_earlier_write_of_its_loop(void** state) {
  check_read_follows_write(loop);
  assert_event_log("write read");
}

static void read_follows_an_earlier_write_of_another_loop(void** state) {
  check_read_follows_write(&other_loop);
}

static void read_follows_a_running_job_of_another_loop(void** state) {
  set_mock_cache(SIZE_MAX, 0);
  assert_ok(uv_queue_work(&other_loop, &requests[0], block_until_released, NULL));
  wait_for_blocked_count(1);
  start_read(file, 100, 1, 0);
  run_loop_for(1);
  assert_int_equal(read_count, 0);
  assert_int_equal(attempt_count, 0);
  release_jobs(1);
  assert_read_returns_sample(0, 100);
}

static void read_follows_the_callback_of_a_finished_job(void** state) {
  set_mock_cache(SIZE_MAX, 0);
  queue_job(0, do_nothing);
  WAIT_UNTIL(gy_pool_is_idle(&gy_default_pool));
  start_read(file, 100, 1, 0);
  assert_read_returns_sample(0, 100);
  assert_event_log("0 read");
  assert_int_equal(attempt_count, 0);

  WAIT_UNTIL(gy_pool_is_idle(&gy_default_pool));
  start_read(file, 100, 1, 0);
  assert_read_returns_sample(0, 100);
  assert_int_equal(attempt_count, 1);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      READ_TEST(cached_read_starts_no_thread_and_defers_its_callback),
      READ_TEST(read_at_the_file_position_runs_on_a_worker),
      READ_TEST(several_buffers_are_filled_in_order),
      READ_TEST(short_read_and_end_of_file_need_no_worker),
      READ_TEST(concurrent_cached_reads_complete_in_order),
      READ_TEST(worker_retries_a_partial_or_empty_read),
      READ_TEST(worker_retries_a_failed_read),
      READ_TEST(worker_retries_a_partial_read_near_eof),
      READ_TEST(request_can_be_cancelled_after_a_miss),
      READ_TEST(miss_suspends_attempts_for_a_number_of_reads),
      READ_TEST(direct_read_runs_on_a_worker),
      READ_TEST(oversize_read_runs_on_a_worker),
      READ_TEST(read_of_an_empty_pipe_runs_on_a_worker),
      READ_TEST(read_follows_an_earlier_write_of_its_loop),
      READ_TEST(read_follows_an_earlier_write_of_another_loop),
      READ_TEST(read_follows_a_running_job_of_another_loop),
      READ_TEST(read_follows_the_callback_of_a_finished_job),
  };
  if (!LIBC_HAS_PREADV2) {
    puts("Skipped: this libc lacks preadv2");
    return 77;
  }
  return RUN_TESTS(tests, argc, argv);
}
