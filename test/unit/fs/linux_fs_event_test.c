// Tests non-recursive uv_fs_event_t handles on Linux, asserting the exact sequence of inotify
// events.
#include <unistd.h>

#include "support/fs_event_fixture.h"

static uv_fs_event_t handles[200];

static void start_three_watchers(const char* path) {
  static char labels[][3] = {"0=", "1=", "2="};
  for (size_t i = 0; i < COUNT_OF(labels); i++) {
    watch_path(&handles[i], path, 0);
    handles[i].data = labels[i];
  }
}

static void restart_watch(uv_fs_event_t* handle, uv_fs_event_cb callback, const char* path) {
  assert_ok(uv_fs_event_stop(handle));
  assert_ok(uv_fs_event_start(handle, callback, path, 0));
}

static void directory_reports_only_direct_entries(void** state) {
  create_tree("d/ d/sub/");
  watch_path(handles, "d", 0);
  append_byte("d/a");
  create_empty_file("d/sub/nested");
  assert_ok(rename("d/a", "d/b"));
  assert_ok(chmod("d/b", 0400));
  assert_ok(chmod("d/sub", 0750));
  assert_ok(unlink("d/b"));
  assert_fs_events("a:R a:C a:R b:R b:C sub:RC b:R");
}

static void renamed_file_is_reported_under_its_original_name(void** state) {
  create_tree("d/ d/file");
  assert_ok(symlink("d/file", "link"));
  watch_path(&handles[0], "d/file", 0);
  watch_path(&handles[1], "link", 0);
  assert_ok(rename("d/file", "moved"));
  append_byte("moved");
  assert_fs_events("file:R link:R file:C link:C");
}

static void trailing_slashes_are_not_part_of_the_name(void** state) {
  create_tree("d/");
  watch_path(handles, "./d//", 0);
  assert_ok(rmdir("d"));
  assert_fs_events("d:R d:R");
  assert_true(uv_is_active(HANDLE(handles)));
}

static void handles_on_one_inode_share_a_watch(void** state) {
  start_three_watchers(".");
  assert_int_equal(count_kernel_watches(), 1);
  create_empty_file("a");
  assert_fs_events("0=a:R 1=a:R 2=a:R");
  create_empty_file("b");
  assert_ok(uv_fs_event_stop(&handles[0]));
  uv_close(HANDLE(&handles[2]), NULL);
  assert_fs_events("1=b:R");
  assert_ok(uv_fs_event_stop(&handles[1]));
  assert_int_equal(count_kernel_watches(), 0);
}

static void close_first_two_handles(uv_fs_event_t* handle, const char* name, int events,
                                    int status) {
  uv_close(HANDLE(&handles[0]), NULL);
  uv_close(HANDLE(&handles[1]), NULL);
  record_fs_event(handle, name, events, status);
}

static void callback_may_close_any_handle(void** state) {
  create_empty_file("file");
  start_three_watchers("file");
  restart_watch(&handles[0], close_first_two_handles, "file");
  restart_watch(&handles[1], record_fs_event, "file");
  append_byte("file");
  assert_fs_events("2=file:C 0=file:C");
}

static void record_and_restart(uv_fs_event_t* handle, const char* name, int events, int status) {
  record_fs_event(handle, name, events, status);
  restart_watch(handle, record_and_restart, ".");
}

static void restarted_handle_receives_no_duplicate_event(void** state) {
  start_three_watchers(".");
  restart_watch(&handles[2], record_and_restart, ".");
  create_tree("a b");
  assert_fs_events("0=a:R 1=a:R 2=a:R 0=b:R 1=b:R 2=b:R");
}

static void events_are_dispatched_to_the_matching_handle(void** state) {
  char name[16];
  for (size_t i = 0; i < COUNT_OF(handles); i++) {
    (void)snprintf(name, sizeof name, "f%zu", i);
    create_empty_file(name);
    // For the second half of the handles, the allocations that would grow the hash tables fail.
    if (i >= COUNT_OF(handles) / 2)
      fail_allocations_after(4);
    watch_path(&handles[i], name, 0);
  }
  append_byte("f199");
  append_byte("f0");
  append_byte("f128");
  assert_fs_events("f199:C f0:C f128:C");
}

static void overflow_is_reported_to_every_watcher(void** state) {
  create_tree("idle/");
  watch_path(&handles[0], ".", 0);
  watch_path(&handles[1], "idle", 0);
  overflow_event_queue();
  create_empty_file("idle/lost");
  assert_fs_events("?:RC ?:RC");
  create_empty_file("idle/delivered");
  assert_fs_events("delivered:R");
}

static int expect_events_in_child(void) {
  if (uv_loop_fork(loop) < 0 || strcmp(drain_fs_events(), "?:ENOENT") != 0)
    return 1;
  close(creat("unchanged/child", 0600));
  int status = strcmp(drain_fs_events(), "child:R") == 0 ? 0 : 2;
  uv_fs_event_stop(&handles[0]);
  return status;
}

static void forked_child_has_independent_watches(void** state) {
  create_tree("unchanged/ renamed/");
  watch_path(&handles[0], "unchanged", 0);
  watch_path(&handles[1], "renamed", 0);
  assert_ok(rename("renamed", "new_name"));
  assert_passes_in_child(expect_events_in_child);
  create_empty_file("unchanged/parent");
  assert_fs_events("renamed:R child:R parent:R");
}

static void record_and_fork_loop(uv_fs_event_t* handle, const char* name, int events, int status) {
  record_fs_event(handle, name, events, status);
  assert_ok(uv_loop_fork(loop));
}

static void loop_fork_in_callback_discards_buffered_events(void** state) {
  watch_path(handles, ".", 0);
  restart_watch(handles, record_and_fork_loop, ".");
  create_tree("a b");
  assert_fs_events("a:R");
  create_empty_file("c");
  assert_fs_events("c:R");
}

static void externally_closed_descriptor_reports_ebadf(void** state) {
  watch_path(&handles[0], ".", 0);
  watch_path(&handles[1], ".", 0);
  assert_ok(close(find_inotify_descriptor()));
  assert_fs_events("?:EBADF ?:EBADF");
  restart_watch(&handles[0], record_fs_event, ".");
  create_empty_file("a");
  assert_fs_events("a:R");
}

static void start_fails_cleanly_on_resource_exhaustion(void** state) {
  assert_ok(uv_fs_event_init(loop, handles));
  exhaust_descriptors(0);
  assert_status(uv_fs_event_start(handles, record_fs_event, ".", 0), UV_EMFILE);
  restore_descriptors();
  for (unsigned success_count = 0; !uv_is_active(HANDLE(handles)); success_count++) {
    assert_int_equal(count_kernel_watches(), 0);
    fail_allocations_after(success_count);
    int status = uv_fs_event_start(handles, record_fs_event, ".", 0);
    assert_status(status, uv_is_active(HANDLE(handles)) ? 0 : UV_ENOMEM);
  }
  fail_allocations_after(0);
  create_empty_file("a");
  assert_fs_events("a:R");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(directory_reports_only_direct_entries),
      TEST(renamed_file_is_reported_under_its_original_name),
      TEST(trailing_slashes_are_not_part_of_the_name),
      TEST(handles_on_one_inode_share_a_watch),
      TEST(callback_may_close_any_handle),
      TEST(restarted_handle_receives_no_duplicate_event),
      TEST(events_are_dispatched_to_the_matching_handle),
      TEST(overflow_is_reported_to_every_watcher),
      TEST(forked_child_has_independent_watches),
      TEST(loop_fork_in_callback_discards_buffered_events),
      TEST(externally_closed_descriptor_reports_ebadf),
      TEST(start_fails_cleanly_on_resource_exhaustion),
  };
  return RUN_TESTS(tests, argc, argv);
}
