// Implements the portable part of harness.h: setup, teardown, the event log, and an allocator that
// counts the library's allocations and can fail them.

#include "support/harness.h"

#include <limits.h>

#include "base/atomic.h"
#include "support/harness_os.h"

enum { MIN_ITERATION_COUNT = 4 };

uv_loop_t* loop;

static uv_loop_t test_loop;
static uv_timer_t timeout_timer;
static char temp_directory[4096];
static char event_log[4096];
static int initial_fd_count;
static long initial_allocation_count;

static long live_allocation_count;
static long remaining_allocation_count = LONG_MAX;

static bool consume_allocation_quota(void) {
  return ATOMIC_SUBTRACT(&remaining_allocation_count, 1) > 0;
}

static void* track_allocation(void* block) {
  if (block != NULL)
    ATOMIC_ADD(&live_allocation_count, 1);
  return block;
}

static void* counting_malloc(size_t size) {
  return consume_allocation_quota() ? track_allocation(malloc(size)) : NULL;
}

static void* counting_calloc(size_t count, size_t size) {
  return consume_allocation_quota() ? track_allocation(calloc(count, size)) : NULL;
}

static void* counting_realloc(void* block, size_t size) {
  if (block == NULL)
    return counting_malloc(size);
  return consume_allocation_quota() ? realloc(block, size) : NULL;
}

static void counting_free(void* block) {
  if (block != NULL)
    ATOMIC_SUBTRACT(&live_allocation_count, 1);
  free(block);
}

void fail_allocations_after(unsigned success_count) {
  ATOMIC_STORE(&remaining_allocation_count, (long)success_count);
}

void allow_allocations(void) {
  ATOMIC_STORE(&remaining_allocation_count, LONG_MAX);
}

void check_status(long result, long expected, const char* file, int line) {
  if (result == expected)
    return;
  char actual_name[64] = "no error";
  char expected_name[64] = "no error";
  if (result < 0)
    uv_err_name_r((int)result, actual_name, sizeof actual_name);
  if (expected < 0)
    uv_err_name_r((int)expected, expected_name, sizeof expected_name);
  print_error("got %ld (%s), expected %ld (%s)\n", result, actual_name, expected, expected_name);
  _fail(file, line);
}

void log_event(const char* format, ...) {
  size_t length = strlen(event_log);
  assert_true(length + 2 < sizeof event_log);
  if (length > 0)
    event_log[length++] = ' ';
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(event_log + length, sizeof event_log - length, format, arguments);
  va_end(arguments);
}

const char* get_event_log(void) {
  return event_log;
}

static void ignore_timeout(uv_timer_t* timer) {
  (void)timer;
}

// `timeout_timer` bounds the time that uv_run blocks, and keeps the loop alive so that it polls.
static void run_iteration_with_timeout(unsigned timeout_ms) {
  uv_update_time(loop);
  uv_timer_start(&timeout_timer, ignore_timeout, timeout_ms, 0);
  uv_run(loop, UV_RUN_ONCE);
  uv_timer_stop(&timeout_timer);
}

void run_waiting_iteration(uint64_t start_ns, const char* condition_string) {
  if (uv_hrtime() - start_ns > TIMEOUT_SECONDS * NS_PER_SECOND)
    fail_msg("timed out waiting for: %s (event log: %s)", condition_string, event_log);
  run_iteration_with_timeout(50);
}

// Under CPU load, one iteration can use all of `duration_ms`, and its handles defer their work
// because `timeout_timer` is overdue. The minimum iteration count lets them run regardless.
void run_loop_for(unsigned duration_ms) {
  uint64_t deadline_ns = uv_hrtime() + duration_ms * NS_PER_MS;
  for (int i = 0; i < MIN_ITERATION_COUNT || uv_hrtime() < deadline_ns; i++)
    run_iteration_with_timeout(1);
}

static void close_handle(uv_handle_t* handle, void* unused) {
  (void)unused;
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

void close_all_handles(uv_loop_t* target_loop) {
  do {
    uv_walk(target_loop, close_handle, NULL);
  } while (uv_run(target_loop, UV_RUN_DEFAULT));
}

void harness_start(int argc, char** argv) {
  uv_replace_allocator(counting_malloc, counting_realloc, counting_calloc, counting_free);
  init_test_process();
  if (argc > 1)
    cmocka_set_test_filter(argv[1]);
}

static void enter_temp_directory(void) {
  size_t length = sizeof temp_directory / 2;
  assert_ok(uv_os_tmpdir(temp_directory, &length));
  (void)snprintf(temp_directory + length, sizeof temp_directory - length, "/gyre-XXXXXX");
  uv_fs_t request;
  assert_ok(uv_fs_mkdtemp(NULL, &request, temp_directory, NULL));
  (void)snprintf(temp_directory, sizeof temp_directory, "%s", request.path);
  uv_fs_req_cleanup(&request);
  assert_ok(uv_chdir(temp_directory));
}

int harness_setup(void** state) {
  (void)state;
  enter_temp_directory();
  event_log[0] = '\0';
  initial_fd_count = count_open_descriptors();
  initial_allocation_count = ATOMIC_LOAD(&live_allocation_count);

  loop = &test_loop;
  assert_ok(uv_loop_init(loop));
  uv_timer_init(loop, &timeout_timer);
  gy_handle_mark_internal(HANDLE(&timeout_timer));
  uv_ref(HANDLE(&timeout_timer));
  return 0;
}

int harness_teardown(void** state) {
  (void)state;
  allow_allocations();
  restore_descriptors();
  gy_handle_close_internal(HANDLE(&timeout_timer));
  close_all_handles(loop);
  assert_ok(uv_loop_close(loop));
  assert_ok(uv_chdir("/"));
  remove_tree(temp_directory);

  // uv_library_shutdown frees process-wide state, so anything that remains is a leak.
  uv_library_shutdown();
  assert_int_equal(count_open_descriptors(), initial_fd_count);
  assert_int_equal(ATOMIC_LOAD(&live_allocation_count), initial_allocation_count);
  return 0;
}
