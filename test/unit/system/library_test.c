// Tests library-wide functions: versions, the allocator, shutdown, error strings, clocks,
// uv_random, uv_dlopen and the process title.
#include <time.h>

#include "base/atomic.h"
#include "support/fs_fixture.h"

static char string_buffer[64];

static void version_numbers_match_version_strings(void** state) {
  assert_int_equal(uv_version(), 0x013500);
  assert_string_equal(uv_version_string(), "1.53.0-gyre");
  log_event("%d.%d.%d", GYRE_VERSION_MAJOR, GYRE_VERSION_MINOR, GYRE_VERSION_PATCH);
  assert_event_log(gyre_version_string());
}

static void replace_allocator_rejects_null_functions(void** state) {
  assert_status(uv_replace_allocator(NULL, realloc, calloc, free), UV_EINVAL);
  assert_status(uv_replace_allocator(malloc, NULL, calloc, free), UV_EINVAL);
  assert_status(uv_replace_allocator(malloc, realloc, NULL, free), UV_EINVAL);
  assert_status(uv_replace_allocator(malloc, realloc, calloc, NULL), UV_EINVAL);
  fail_allocations_after(0);  // Effective only if the harness's allocator is still installed.
  assert_null(uv_loop_new());
}

static void count_work(uv_work_t* request) {
  ATOMIC_ADD((int*)request->data, 1);
}

static void library_reinitializes_after_shutdown(void** state) {
  static int run_count;
  static uv_work_t request = {.data = &run_count};
  for (int round = 1; round <= 3; round++) {
    assert_ok(uv_queue_work(loop, &request, count_work, NULL));
    uv_library_shutdown();
    assert_int_equal(ATOMIC_LOAD(&run_count), round);
    uv_library_shutdown();
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
  }
}

static void each_error_code_has_name_and_message(void** state) {
#define ERROR_ROW(name, message) {UV_##name, #name, message},
  static const struct {
    int code;
    const char* name;
    const char* message;
  } errors[] = {UV_ERRNO_MAP(ERROR_ROW)};
  for (size_t i = 0; i < COUNT_OF(errors); i++) {
    assert_true(errors[i].code < 0);
    assert_string_equal(uv_err_name(errors[i].code), errors[i].name);
    assert_string_equal(uv_strerror(errors[i].code), errors[i].message);
    assert_string_equal(uv_err_name_r(errors[i].code, string_buffer, sizeof string_buffer),
                        errors[i].name);
    assert_string_equal(uv_strerror_r(errors[i].code, string_buffer, sizeof string_buffer),
                        errors[i].message);
    assert_status(uv_translate_sys_error(errors[i].code), errors[i].code);
  }
  assert_ok(uv_translate_sys_error(0));
}

// Node.js exposes these messages, and applications match on them.
static void common_error_messages_are_stable(void** state) {
  assert_string_equal(uv_strerror(UV_ENOENT), "no such file or directory");
  assert_string_equal(uv_strerror(UV_EADDRINUSE), "address already in use");
  assert_string_equal(uv_strerror(UV_EISDIR), "illegal operation on a directory");
  assert_string_equal(uv_strerror(UV_EOF), "end of file");
}

static void error_strings_are_truncated_to_buffer_size(void** state) {
  assert_ptr_equal(uv_err_name_r(UV_EINVAL, string_buffer, 4), string_buffer);
  assert_string_equal(string_buffer, "EIN");
  uv_strerror_r(UV_EINVAL, string_buffer, 0);
  assert_string_equal(string_buffer, "EIN");
  assert_string_equal(uv_strerror_r(UV_EINVAL, string_buffer, 1), "");
  assert_string_equal(uv_strerror_r(12345, string_buffer, 8), "Unknown");
}

static void unknown_error_strings_persist_without_allocation(void** state) {
  fail_allocations_after(0);
  const char* first = uv_strerror(INT32_MIN);
  assert_string_equal(uv_err_name(0), "Unknown system error 0");
  for (int code = 1; code < 1000; code++)
    assert_memory_equal(uv_strerror(code), "Unknown system error", 20);
  assert_string_equal(first, "Unknown system error -2147483648");
  assert_ptr_equal(uv_err_name(INT32_MIN), first);
  assert_string_equal(uv_err_name_r(5000, string_buffer, sizeof string_buffer),
                      "Unknown system error 5000");
}

static uint64_t read_clock_ns(uv_clock_id clock) {
  uv_timespec64_t now;
  assert_ok(uv_clock_gettime(clock, &now));
  assert_in_range(now.tv_nsec, 0, NS_PER_SECOND - 1);
  return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void sleep_advances_both_monotonic_clocks(void** state) {
  uint64_t start_time_ns = uv_hrtime();
  uint64_t start_monotonic_ns = read_clock_ns(UV_CLOCK_MONOTONIC);
  uv_sleep(0);
  uv_sleep(15);
  assert_true(uv_hrtime() - start_time_ns >= 15 * NS_PER_MS);
  assert_true(read_clock_ns(UV_CLOCK_MONOTONIC) - start_monotonic_ns >= 15 * NS_PER_MS);
}

// time() may read a coarser clock that lags slightly, so the ranges have a tolerance.
static void realtime_clock_matches_libc(void** state) {
  uv_timeval64_t now;
  time_t start_seconds = time(NULL);
  uint64_t seconds = read_clock_ns(UV_CLOCK_REALTIME) / NS_PER_SECOND;
  assert_ok(uv_gettimeofday(&now));
  assert_in_range(seconds, start_seconds - 1, time(NULL) + 2);
  assert_in_range(now.tv_sec, start_seconds - 1, time(NULL) + 2);
  assert_in_range(now.tv_usec, 0, 999999);

  assert_status(uv_gettimeofday(NULL), UV_EINVAL);
  assert_status(uv_clock_gettime(UV_CLOCK_REALTIME, NULL), UV_EFAULT);
  assert_status(uv_clock_gettime((uv_clock_id)2, &(uv_timespec64_t){0}), UV_EINVAL);
}

static uv_random_t random_request;
static char random_buffer[1 + 100000 + 1];

// The first and last bytes are guards. A random 16-byte block is all zeros with probability 2^-128.
static void assert_only_requested_range_is_filled(void) {
  static const char zeros[16];
  assert_int_equal(random_buffer[0], 0);
  assert_int_equal(random_buffer[sizeof random_buffer - 1], 0);
  for (size_t i = 1; i < sizeof random_buffer - 1; i += sizeof zeros)
    assert_true(memcmp(random_buffer + i, zeros, sizeof zeros) != 0);
}

static void log_random_result(uv_random_t* request, int status, void* buffer, size_t size) {
  assert_ptr_equal(request, &random_request);
  assert_ptr_equal(buffer, random_buffer + 1);
  log_event("%s:%u", status == 0 ? "filled" : uv_err_name(status), (unsigned)size);
}

static void random_fills_buffer_with_new_bytes(void** state) {
  char first[32];
  memset(random_buffer, 0, sizeof random_buffer);
  assert_ok(uv_random(NULL, NULL, random_buffer + 1, sizeof random_buffer - 2, 0, NULL));
  assert_only_requested_range_is_filled();
  memcpy(first, random_buffer, sizeof first);

  memset(random_buffer, 0, sizeof random_buffer);
  assert_ok(uv_random(loop, &random_request, random_buffer + 1, sizeof random_buffer - 2, 0,
                      log_random_result));
  assert_int_equal(random_request.type, UV_RANDOM);
  assert_event_log("");
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("filled:100000");
  assert_only_requested_range_is_filled();
  assert_memory_not_equal(first, random_buffer, sizeof first);
}

static void random_rejects_invalid_arguments(void** state) {
  assert_ok(uv_random(NULL, NULL, NULL, 0, 0, NULL));
  assert_status(uv_random(NULL, NULL, NULL, 1, 0, NULL), UV_EINVAL);
  assert_status(uv_random(NULL, NULL, random_buffer, 1, 1, NULL), UV_EINVAL);
  assert_status(uv_random(NULL, NULL, random_buffer, (size_t)INT32_MAX + 1, 0, NULL), UV_E2BIG);
  assert_status(uv_random(loop, NULL, random_buffer, 1, 0, log_random_result), UV_EINVAL);
  assert_status(uv_random(NULL, &random_request, random_buffer, 1, 0, log_random_result),
                UV_EINVAL);
  assert_false(uv_loop_alive(loop));
}

static void wait_for_release(uv_work_t* request) {
  uv_sem_wait(request->data);
}

static void queued_random_request_can_be_cancelled(void** state) {
  static uv_sem_t release_semaphore;
  static uv_work_t blocking_work = {.data = &release_semaphore};
  assert_ok(uv_sem_init(&release_semaphore, 0));
  assert_ok(uv_os_setenv("UV_THREADPOOL_SIZE", "1"));
  assert_ok(uv_queue_work(loop, &blocking_work, wait_for_release, NULL));
  assert_ok(uv_random(loop, &random_request, random_buffer + 1, 8, 0, log_random_result));
  int error = uv_cancel(REQUEST(&random_request));
  uv_sem_post(&release_semaphore);
  assert_ok(error);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(uv_os_unsetenv("UV_THREADPOOL_SIZE"));
  assert_event_log("ECANCELED:8");
  uv_sem_destroy(&release_semaphore);
}

static void failed_dlopen_has_message_even_without_memory(void** state) {
  const char* const paths[] = {"./missing.library", "./text.library"};
  write_file("text.library", "This is not a library.");
  for (size_t i = 0; i < 2 * COUNT_OF(paths); i++) {
    uv_lib_t library;
    if (i == COUNT_OF(paths))
      fail_allocations_after(0);
    assert_int_equal(uv_dlopen(paths[i % COUNT_OF(paths)], &library), -1);
    assert_true(strlen(uv_dlerror(&library)) > 0);
    assert_string_not_equal(uv_dlerror(&library), "no error");
    uv_dlclose(&library);
    uv_dlclose(&library);
    assert_string_equal(uv_dlerror(&library), "no error");
  }
}

static void dlsym_fails_on_unopened_library(void** state) {
  uv_lib_t library;
  void* address = &library;
  assert_int_equal(uv_dlopen("./missing.library", &library), -1);
  for (int close_count = 0; close_count < 2; close_count++) {
    assert_int_equal(uv_dlsym(&library, "malloc", &address), -1);
    assert_null(address);
    assert_string_equal(uv_dlerror(&library), "the library is not open");
    uv_dlclose(&library);
  }
}

static void process_title_can_be_set_and_read(void** state) {
  static char program[] = "the name of a program";
  char** arguments = uv_setup_args(1, (char*[]){program, NULL});
  assert_string_equal(arguments[0], "the name of a program");
  assert_ok(uv_set_process_title("new title"));
  assert_ok(uv_get_process_title(string_buffer, sizeof "new title"));
  assert_string_equal(string_buffer, "new title");
  assert_status(uv_get_process_title(string_buffer, strlen("new title")), UV_ENOBUFS);
  assert_status(uv_get_process_title(string_buffer, 0), UV_EINVAL);
  assert_status(uv_get_process_title(NULL, 1), UV_EINVAL);
  assert_status(uv_set_process_title(NULL), UV_EINVAL);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(version_numbers_match_version_strings),
      TEST(replace_allocator_rejects_null_functions),
      TEST(library_reinitializes_after_shutdown),
      TEST(each_error_code_has_name_and_message),
      TEST(common_error_messages_are_stable),
      TEST(error_strings_are_truncated_to_buffer_size),
      TEST(unknown_error_strings_persist_without_allocation),
      TEST(sleep_advances_both_monotonic_clocks),
      TEST(realtime_clock_matches_libc),
      TEST(random_fills_buffer_with_new_bytes),
      TEST(random_rejects_invalid_arguments),
      TEST(queued_random_request_can_be_cancelled),
      TEST(failed_dlopen_has_message_even_without_memory),
      TEST(dlsym_fails_on_unopened_library),
      TEST(process_title_can_be_set_and_read),
  };
  return RUN_TESTS(tests, argc, argv);
}
