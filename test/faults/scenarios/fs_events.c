// Fault injection scenarios for uv_fs_event_t and uv_fs_poll_t.

#include <stdio.h>
#include <sys/stat.h>

#include "faults/scenario.h"

static const char* expected_name;
static unsigned callback_count;

// A NULL `name` reports that events may have been lost. A fault may cause a loss, but the library
// must report it.
static void on_event(uv_fs_event_t* handle, const char* name, int events, int status) {
  if (CHECK_RESULT(status) && CHECK_RESULT(name == NULL ? UV_EIO : 0) && expected_name != NULL &&
      strcmp(name, expected_name) == 0)
    expected_name = NULL;
}

static void expect_event_for_new_file(const char* path) {
  expected_name = path;
  create_pattern_file(path, 0);
  RUN_UNTIL(expected_name == NULL);
}

static void start_watcher(unsigned flags) {
  uv_fs_event_t* handle = NEW(uv_fs_event_t);
  TRY(uv_fs_event_init(loop, handle));
  TRY(uv_fs_event_start(handle, on_event, ".", flags));
}

static void test_watch_directory(void) {
  start_watcher(0);
  start_watcher(0);
  expect_event_for_new_file("file");
}

static void test_watch_recursive(void) {
  REQUIRE(mkdir("old", 0700) == 0);
  REQUIRE(mkdir("old/deep", 0700) == 0);
  start_watcher(UV_FS_EVENT_RECURSIVE);
  expect_event_for_new_file("old/deep/file");
  REQUIRE(mkdir("new", 0700) == 0);
  expect_event_for_new_file("new/file");
  REQUIRE(rename("old", "new/moved") == 0);
  expect_event_for_new_file("new/moved/deep/other");
}

static void on_fs_poll(uv_fs_poll_t* handle, int status, const uv_stat_t* previous,
                       const uv_stat_t* current) {
  // The first callback reports UV_ENOENT. Creating the file after it guarantees a change.
  if (status == UV_ENOENT && callback_count++ == 0)
    create_pattern_file("file", 10);
  else if (CHECK_RESULT(status) && current->st_size == 10)
    callback_count++;
}

static void test_fs_poll(void) {
  callback_count = 0;
  REQUIRE(setenv("UV_THREADPOOL_SIZE", "1", 1) == 0);
  uv_fs_poll_t* handle = NEW(uv_fs_poll_t);
  TRY(uv_fs_poll_init(loop, handle));
  TRY(uv_fs_poll_start(handle, on_fs_poll, "file", 1));
  RUN_UNTIL(callback_count == 2);
}

const scenario_t watch_scenarios[] = {
    {"watch_directory", test_watch_directory, NULL},
    {"watch_recursive", test_watch_recursive, NULL},
    {"fs_poll", test_fs_poll, NULL},
    {0},
};
