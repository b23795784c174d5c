// Tests uv_fs_poll_t: change detection, error reporting, and stopping while a stat is in progress.
#include "support/fs_fixture.h"
#include "support/platform.h"

#define ASSERT_FS_OK(operation, ...) \
  assert_ok(uv_fs_##operation(NULL, &(uv_fs_t){0}, __VA_ARGS__, NULL))

static uv_fs_poll_t handle;
static int callback_count;
static bool is_closed;

static void log_sizes(uv_fs_poll_t* poll_handle, int status, const uv_stat_t* previous,
                      const uv_stat_t* current) {
  log_event("%s%d>%d", status < 0 ? uv_err_name(status) : "", (int)previous->st_size,
            (int)current->st_size);
  callback_count++;
}

static void start_polling(uv_fs_poll_cb callback, const char* path, unsigned interval_ms) {
  callback_count = 0;
  is_closed = false;
  assert_ok(uv_fs_poll_init(loop, &handle));
  assert_ok(uv_fs_poll_start(&handle, callback, path, interval_ms));
}

static void wait_for_stat(void) {
  RUN_UNTIL(loop->active_reqs.count == 0);
}

// Replaces the file atomically, so that no stat observes a partial write.
static void replace_file(const char* path, const char* contents) {
  write_file("new", contents);
  ASSERT_FS_OK(rename, "new", path);
}

// Windows does not rename a directory while a file in it is open.
static void rename_between_stats(const char* old_path, const char* new_path) {
  wait_for_stat();
  ASSERT_FS_OK(rename, old_path, new_path);
}

static void reports_changes_and_each_new_error_once(void** state) {
  skip_if(WINDOWS, "Windows reports ENOENT, not ENOTDIR, for a path through a file");
  start_polling(log_sizes, "d/file", 1);
  RUN_UNTIL(callback_count == 1);
  run_loop_for(10);
  write_file("d", "");
  RUN_UNTIL(callback_count == 2);
  ASSERT_FS_OK(unlink, "d");
  create_directory("d");
  RUN_UNTIL(callback_count == 3);
  replace_file("d/file", "abc");
  RUN_UNTIL(callback_count == 4);
  assert_event_log("ENOENT0>0 ENOTDIR0>0 ENOENT0>0 0>3");
}

static void previous_stat_is_kept_while_the_file_is_missing(void** state) {
  create_directory("d");
  replace_file("d/file", "abc");
  start_polling(log_sizes, "d/file", 0);
  wait_for_stat();
  run_loop_for(10);
  rename_between_stats("d", "renamed");
  RUN_UNTIL(callback_count == 1);
  rename_between_stats("renamed", "d");
  RUN_UNTIL(callback_count == 2);
  assert_event_log("ENOENT3>0 3>3");
}

static void change_of_size_mode_or_time_is_reported(void** state) {
  uv_file file = open_file("file", UV_FS_O_WRONLY | UV_FS_O_CREAT);
  start_polling(log_sizes, "file", 1);
  wait_for_stat();
  ASSERT_FS_OK(chmod, "file", 0400);
  RUN_UNTIL(callback_count == 1);
  wait_for_stat();
  ASSERT_FS_OK(futime, file, 1, 1);
  RUN_UNTIL(callback_count == 2);
  wait_for_stat();
  ASSERT_FS_OK(ftruncate, file, 5);
  RUN_UNTIL(callback_count == 3);
  close_file(file);
  assert_event_log("0>0 0>0 0>5");
}

static void waits_for_the_interval_and_ignores_a_second_start(void** state) {
  start_polling(log_sizes, "file", 3600 * 1000);
  assert_ok(uv_fs_poll_start(&handle, log_sizes, "other", 1));
  RUN_UNTIL(callback_count == 1);
  write_file("file", "");
  write_file("other", "");
  run_loop_for(10);
  assert_event_log("ENOENT0>0");
  uv_unref(HANDLE(&handle));
  assert_false(uv_loop_alive(loop));
}

static void on_close(uv_handle_t* closed_handle) {
  assert_int_equal(loop->active_reqs.count, 0);
  is_closed = true;
}

static void close_waits_for_every_pending_stat(void** state) {
  start_polling(log_sizes, "missing", 1);
  for (int i = 0; i < 20; i++) {
    assert_ok(uv_fs_poll_stop(&handle));
    assert_ok(uv_fs_poll_start(&handle, log_sizes, "missing", 1));
  }
  uv_close(HANDLE(&handle), on_close);
  RUN_UNTIL(is_closed);
  assert_event_log("");
}

static void restart_then_close(uv_fs_poll_t* poll_handle, int status, const uv_stat_t* previous,
                               const uv_stat_t* current) {
  assert_ok(uv_fs_poll_stop(poll_handle));
  if (callback_count == 0)
    assert_ok(uv_fs_poll_start(poll_handle, restart_then_close, "file/below", 1));
  else
    uv_close(HANDLE(poll_handle), on_close);
  log_sizes(poll_handle, status, previous, current);
}

static void callback_may_restart_or_close(void** state) {
  write_file("file", "");
  start_polling(restart_then_close, "missing", 1);
  RUN_UNTIL(is_closed);
  assert_event_log(WINDOWS ? "ENOENT0>0 ENOENT0>0" : "ENOENT0>0 ENOTDIR0>0");
}

static void getpath_succeeds_only_while_active(void** state) {
  char path[5];
  size_t size = 1;
  start_polling(log_sizes, "file", 1);
  assert_status(uv_fs_poll_getpath(&handle, path, &size), UV_ENOBUFS);
  assert_ok(uv_fs_poll_getpath(&handle, path, &size));
  assert_string_equal(path, "file");
  assert_ok(uv_fs_poll_stop(&handle));
  assert_status(uv_fs_poll_getpath(&handle, path, &size), UV_EINVAL);
  assert_int_equal(size, 0);
}

static void start_rejects_invalid_arguments(void** state) {
  assert_ok(uv_fs_poll_init(loop, &handle));
  assert_status(uv_fs_poll_start(&handle, NULL, "file", 1), UV_EINVAL);
  assert_status(uv_fs_poll_start(&handle, log_sizes, NULL, 1), UV_EINVAL);
  uv_close(HANDLE(&handle), NULL);
  assert_status(uv_fs_poll_start(&handle, log_sizes, "file", 1), UV_EINVAL);
}

static void allocation_failure_is_reported_and_polling_continues(void** state) {
  // The path exceeds the inline storage of uv_fs_t, so each stat allocates a copy.
  char path[1024] = "missing";
  memset(path + strlen(path), '/', sizeof path - sizeof "missing");
  callback_count = 0;
  assert_ok(uv_fs_poll_init(loop, &handle));
  for (unsigned success_count = 0; success_count < 2; success_count++) {
    fail_allocations_after(success_count);
    assert_status(uv_fs_poll_start(&handle, log_sizes, path, 1), UV_ENOMEM);
    assert_false(uv_is_active(HANDLE(&handle)));
  }
  allow_allocations();
  assert_ok(uv_fs_poll_start(&handle, log_sizes, path, 1));
  RUN_UNTIL(callback_count == 1);
  fail_allocations_after(0);
  RUN_UNTIL(callback_count == 2);
  allow_allocations();
  RUN_UNTIL(callback_count == 3);
  assert_event_log("ENOENT0>0 ENOMEM0>0 ENOENT0>0");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(reports_changes_and_each_new_error_once),
      TEST(previous_stat_is_kept_while_the_file_is_missing),
      TEST(change_of_size_mode_or_time_is_reported),
      TEST(waits_for_the_interval_and_ignores_a_second_start),
      TEST(close_waits_for_every_pending_stat),
      TEST(callback_may_restart_or_close),
      TEST(getpath_succeeds_only_while_active),
      TEST(start_rejects_invalid_arguments),
      TEST(allocation_failure_is_reported_and_polling_continues),
  };
  return RUN_TESTS(tests, argc, argv);
}
