// Tests uv_fs_event_t with UV_FS_EVENT_RECURSIVE on Linux, asserting the exact sequence of events.
// WRAPS: inotify_add_watch
#include <ftw.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/fs_event_fixture.h"

static uv_fs_event_t handle;
static uv_fs_event_t second_handle;

// If not 0, inotify_add_watch fails with this errno for a path that contains "/rejected".
static int add_watch_errno;

static int add_watch_count;

// The number of further inotify_add_watch calls that are each preceded by a random change.
static int remaining_scan_change_count;
static void apply_random_change(void);

// Called once, before inotify_add_watch for a path that contains "/trigger".
static void (*trigger_hook)(void);

int __real_inotify_add_watch(int fd, const char* path, uint32_t mask);
int __wrap_inotify_add_watch(int fd, const char* path, uint32_t mask);

int __wrap_inotify_add_watch(int fd, const char* path, uint32_t mask) {
  add_watch_count++;
  if (remaining_scan_change_count > 0) {
    remaining_scan_change_count--;
    apply_random_change();
  }
  void (*hook)(void) = trigger_hook;
  if (hook != NULL && strstr(path, "/trigger") != NULL) {
    trigger_hook = NULL;
    hook();
  }
  if (add_watch_errno == 0 || strstr(path, "/rejected") == NULL)
    return __real_inotify_add_watch(fd, path, mask);
  errno = add_watch_errno;
  return -1;
}

static void watch_tree(const char* paths) {
  add_watch_errno = 0;
  create_tree("top/");
  create_tree(paths);
  watch_path(&handle, "top", UV_FS_EVENT_RECURSIVE);
}

static int restart_watch(uv_fs_event_cb callback) {
  assert_ok(uv_fs_event_stop(&handle));
  return uv_fs_event_start(&handle, callback, "top", UV_FS_EVENT_RECURSIVE);
}

static void names_are_relative_to_the_root(void** state) {
  watch_tree("top/a/ top/a/b/ top/a/b/old");
  assert_fs_events("");
  append_byte("top/a/b/old");
  create_empty_file("top/new");
  assert_ok(chmod("top/a/b", 0750));
  assert_fs_events("a/b/old:C new:R a/b:RC");
}

static void root_may_be_a_file(void** state) {
  create_empty_file("file");
  watch_path(&handle, "file", UV_FS_EVENT_RECURSIVE);
  append_byte("file");
  assert_fs_events("file:C");
}

static void new_directory_is_reported_with_its_existing_entries(void** state) {
  watch_tree("");
  create_tree("top/a/ top/a/b/ top/a/b/existing");
  assert_ok(chdir("top/a"));
  assert_fs_events("a:R a/b:R a/b/existing:R");
  create_empty_file("b/added");
  assert_fs_events("a/b/added:R");
}

static void directory_moves_in_within_and_out(void** state) {
  watch_tree("top/x/ a/ a/b/ a/b/f");
  assert_ok(rename("a", "top/a"));
  assert_fs_events("a:R a/b:R a/b/f:R");
  assert_ok(rename("top/a", "top/x/c"));
  assert_fs_events("a:R x/c:R");
  append_byte("top/x/c/b/f");
  assert_fs_events("x/c/b/f:C");
  assert_ok(rename("top/x/c", "out"));
  append_byte("out/b/f");
  assert_fs_events("x/c:R");
  assert_int_equal(count_kernel_watches(), 2);
}

static void exchanged_directories_are_both_followed(void** state) {
  watch_tree("top/a/ top/b/");
  assert_ok(syscall(SYS_renameat2, AT_FDCWD, "top/a", AT_FDCWD, "top/b", RENAME_EXCHANGE));
  drain_fs_events();
  create_tree("top/a/f top/b/g");
  assert_fs_events("a/f:R b/g:R");
}

static void deleted_directory_is_reported_once(void** state) {
  watch_tree("top/a/");
  assert_ok(rmdir("top/a"));
  assert_fs_events("a:R");
  create_tree("top/a/ top/a/f");
  assert_fs_events("a:R a/f:R");
}

static void symbolic_links_are_not_followed(void** state) {
  watch_tree("outside/ top/a/");
  assert_ok(symlink("..", "top/a/up"));
  assert_ok(restart_watch(record_fs_event));
  create_tree("top/b/");
  assert_ok(rmdir("top/b"));
  assert_ok(symlink("../outside", "top/b"));
  drain_fs_events();
  create_empty_file("outside/f");
  assert_fs_events("");
  assert_int_equal(count_kernel_watches(), 2);
}

static void overlapping_watchers_are_independent(void** state) {
  watch_tree("top/a/");
  watch_path(&second_handle, "top/a", UV_FS_EVENT_RECURSIVE);
  create_tree("top/a/b/");
  assert_fs_events("a/b:R b:R");
  assert_ok(uv_fs_event_stop(&handle));
  create_empty_file("top/a/b/f");
  assert_fs_events("b/f:R");
}

static void renamed_root_reports_new_directories_as_lost_events(void** state) {
  watch_tree("top/a/");
  assert_ok(rename("top", "moved"));
  create_tree("top/ top/b/ top/b/unrelated moved/a/f moved/b/");
  assert_fs_events("top:R a/f:R b:R ?:RC");
}

static void queue_overflow_triggers_a_rescan(void** state) {
  watch_tree("top/moved_out/");
  assert_ok(chdir("top"));
  overflow_event_queue();
  create_tree("missed/");
  assert_ok(rename("moved_out", "../outside"));
  add_watch_errno = ENOSPC;
  create_tree("rejected/");
  assert_fs_events("rejected:ENOSPC ?:RC");
  create_tree("missed/f ../outside/g");
  assert_fs_events("missed/f:R");
}

static void watch_limit_is_reported(void** state) {
  watch_tree("top/a/");
  add_watch_errno = ENOSPC;
  create_tree("top/a/rejected/ top/a/f");
  assert_fs_events("a/rejected:R a/f:R a/rejected:ENOSPC");
  assert_status(restart_watch(record_fs_event), UV_ENOSPC);
  assert_int_equal(count_kernel_watches(), 0);
}

static void inaccessible_directory_is_watched_after_chmod(void** state) {
  watch_tree("top/rejected/ top/rejected/f");
  add_watch_errno = EACCES;
  assert_ok(restart_watch(record_fs_event));
  add_watch_errno = 0;
  assert_ok(chmod("top/rejected", 0755));
  assert_fs_events("rejected:RC rejected/f:R");
}

static void overlong_path_reports_enametoolong(void** state) {
  char name[NAME_MAX + 1] = "";
  memset(name, 'n', NAME_MAX);
  watch_tree("");
  assert_ok(chdir("top"));
  int depth = 0;
  do {
    assert_true(++depth <= PATH_MAX / NAME_MAX);
    assert_ok(mkdir(name, 0700));
    assert_ok(chdir(name));
  } while (strstr(drain_fs_events(), "n:ENAMETOOLONG") == NULL);
  for (; depth > 0; depth--) {
    assert_ok(chdir(".."));
    assert_ok(rmdir(name));
  }
}

static void resource_exhaustion_is_reported(void** state) {
  watch_tree("top/a/ top/a/b/ top/c/");
  int status = UV_ENOMEM;
  for (unsigned success_count = 0; status == UV_ENOMEM; success_count++) {
    fail_allocations_after(success_count);
    status = restart_watch(record_fs_event);
    assert_int_equal(count_kernel_watches(), status == 0 ? 4 : 0);
  }
  assert_ok(status);
  fail_allocations_after(0);
  create_tree("top/d/");
  assert_fs_events("d:R d:ENOMEM");
  allow_allocations();
  exhaust_descriptors(0);
  create_tree("top/e/");
  assert_fs_events("e:R e:EMFILE");
  assert_status(restart_watch(record_fs_event), UV_EMFILE);
}

static int events_until_restart;

static void restart_after_countdown(uv_fs_event_t* event_handle, const char* name, int events,
                                    int status) {
  if (--events_until_restart == 0)
    assert_ok(restart_watch(restart_after_countdown));
  record_fs_event(event_handle, name, events, status);
}

static void callback_may_restart_during_a_scan(void** state) {
  const char* const expected[] = {"a:R", "a:R a/b:R", "a:R a/b:R a/b/c:R"};
  watch_tree("a/ a/b/ a/b/c/ a/b/c/f");
  for (int i = 0; i < (int)COUNT_OF(expected); i++) {
    assert_ok(restart_watch(restart_after_countdown));
    events_until_restart = i + 1;
    assert_ok(rename("a", "top/a"));
    assert_fs_events(expected[i]);
    assert_int_equal(count_kernel_watches(), 4);
    assert_ok(rename("top/a", "a"));
    drain_fs_events();
  }
}

static int expect_tree_in_child(void) {
  if (uv_loop_fork(loop) < 0)
    return 1;
  close(creat("top/a/b/f", 0600));
  return strcmp(drain_fs_events(), "a/b/f:R") == 0 ? 0 : 2;
}

static void forked_child_watches_the_whole_tree(void** state) {
  watch_tree("top/a/ top/a/b/");
  assert_passes_in_child(expect_tree_in_child);
  assert_fs_events("a/b/f:R");
}

static void rename_parent_of_trigger(void) {
  assert_ok(rename("top/a", "top/b"));
}

static void rename_during_a_scan_loses_no_directory(void** state) {
  watch_tree("top/a/");
  trigger_hook = rename_parent_of_trigger;
  create_tree("top/a/trigger/ top/a/trigger/f");
  assert_fs_events("a/trigger:R a:R b:R b/trigger/f:R");
  append_byte("top/b/trigger/f");
  assert_fs_events("b/trigger/f:C");
}

static void events_between_renames_use_the_intermediate_path(void** state) {
  watch_tree("top/a/ top/a/d/");
  assert_ok(rename("top/a", "top/b"));
  create_empty_file("top/b/d/f");
  assert_ok(rename("top/b", "top/c"));
  create_empty_file("top/c/d/g");
  assert_fs_events("a:R b:R b/d/f:R b:R c:R c/d/g:R");
}

static void directory_moved_back_from_a_detached_subtree_is_new(void** state) {
  watch_tree("top/a/ top/a/b/ top/a/b/f");
  assert_ok(rename("top/a", "out"));
  assert_ok(rename("out/b", "top/b"));
  assert_fs_events("a:R b:R b/f:R");
  assert_int_equal(count_kernel_watches(), 2);
}

enum { LARGE_DIRECTORY_COUNT = 1500, MAX_OPERATIONS_PER_ITERATION = 300 };

static struct {
  int name_count;
  int loss_count;
  int error_count;
} event_counts;

static void count_event(uv_fs_event_t* event_handle, const char* name, int events, int status) {
  event_counts.error_count += status < 0;
  event_counts.name_count += status == 0 && name != NULL;
  event_counts.loss_count += status == 0 && name == NULL;
}

static void create_large_directory(const char* path) {
  memset(&event_counts, 0, sizeof event_counts);
  assert_ok(mkdir(path, 0700));
  for (int i = 0; i < LARGE_DIRECTORY_COUNT; i++) {
    char child[64];
    (void)snprintf(child, sizeof child, "%s/d%d", path, i);
    assert_ok(mkdir(child, 0700));
  }
}

// Runs the loop until it would block, and asserts that each iteration does a bounded amount of
// work.
static void run_bounded_slices(void) {
  do {
    int initial_operation_count = add_watch_count + event_counts.name_count;
    uv_run(loop, UV_RUN_NOWAIT);
    assert_in_range(add_watch_count + event_counts.name_count - initial_operation_count, 0,
                    MAX_OPERATIONS_PER_ITERATION);
  } while (uv_backend_timeout(loop) == 0);
}

static void large_tree_is_scanned_and_released_in_slices(void** state) {
  watch_tree("");
  create_large_directory("top/a");
  create_tree("top/a/d0/rejected/");
  add_watch_errno = ENOSPC;
  assert_ok(restart_watch(count_event));
  assert_in_range(count_kernel_watches(), 1, LARGE_DIRECTORY_COUNT);
  run_bounded_slices();
  assert_int_equal(count_kernel_watches(), LARGE_DIRECTORY_COUNT + 2);
  assert_int_equal(event_counts.name_count, 0);
  assert_int_equal(event_counts.loss_count, 1);
  assert_int_equal(event_counts.error_count, 1);

  assert_ok(uv_fs_event_stop(&handle));
  assert_in_range(count_kernel_watches(), 1, LARGE_DIRECTORY_COUNT);
  watch_path(&second_handle, "top", 0);
  run_bounded_slices();
  assert_int_equal(count_kernel_watches(), 1);
}

static void large_subtree_moves_in_slices_and_is_renamed_without_a_scan(void** state) {
  watch_tree("");
  create_large_directory("a");
  assert_ok(restart_watch(count_event));
  assert_ok(rename("a", "top/a"));
  run_bounded_slices();
  assert_int_equal(event_counts.name_count, 1 + LARGE_DIRECTORY_COUNT);

  event_counts.name_count = add_watch_count = 0;
  assert_ok(rename("top/a", "top/b"));
  run_bounded_slices();
  assert_int_equal(event_counts.name_count, 2);
  assert_in_range(add_watch_count, 0, 2);

  assert_ok(rename("top/b", "out"));
  uv_run(loop, UV_RUN_NOWAIT);
  assert_in_range(count_kernel_watches(), LARGE_DIRECTORY_COUNT / 2, LARGE_DIRECTORY_COUNT + 2);
  run_bounded_slices();
  assert_int_equal(count_kernel_watches(), 1);
  assert_int_equal(event_counts.loss_count, 0);
  assert_int_equal(event_counts.error_count, 0);
}

// The harness fails this test if the scan's DIR or a node is still allocated after uv_loop_close.
static void loop_closes_during_a_scan(void** state) {
  watch_tree("");
  create_large_directory("a");
  assert_ok(restart_watch(count_event));
  assert_ok(rename("a", "top/a"));
  int descriptor_count = count_open_descriptors();
  RUN_UNTIL(event_counts.name_count > 1);
  assert_int_equal(count_open_descriptors(), descriptor_count + 1);
}

static unsigned short seed[3] = {1, 2, 3};
static int directory_count;

static void generate_random_path(char path[16]) {
  size_t length = (size_t)snprintf(path, 16, "%s", nrand48(seed) % 4 ? "top" : "out");
  for (long depth = nrand48(seed) % 3; depth >= 0; depth--)
    length += (size_t)snprintf(path + length, 16 - length, "/%c", (int)('a' + nrand48(seed) % 2));
}

// Applies one random mkdir, rmdir, rename or RENAME_EXCHANGE. Errors are expected and ignored.
static void apply_random_change(void) {
  char path[16];
  char new_path[16];
  generate_random_path(path);
  generate_random_path(new_path);
  long operation = nrand48(seed) % 6;
  if (operation == 0)
    (void)mkdir(path, 0700);
  else if (operation <= 2)
    (void)rmdir(path);
  else
    (void)syscall(SYS_renameat2, AT_FDCWD, path, AT_FDCWD, new_path,
                  operation == 3 ? RENAME_EXCHANGE : 0);
}

static int probe_directory(const char* path, const struct stat* status, int file_type) {
  char probe_path[PATH_MAX];
  char expected[PATH_MAX + 8];
  (void)snprintf(probe_path, sizeof probe_path, "%s/probe", path);
  (void)snprintf(expected, sizeof expected, "%s:R", probe_path + strlen("top/"));
  create_empty_file(probe_path);
  assert_fs_events(expected);
  assert_ok(unlink(probe_path));
  assert_fs_events(expected);
  directory_count++;
  return 0;
}

static void watches_match_the_tree_after_random_changes(void** state) {
  watch_tree("out/");
  for (int round = 0; round < 150; round++) {
    for (int i = 0; i < 30; i++) {
      apply_random_change();
      // Odd rounds also change the tree between a slice and its confirmation.
      if (round % 2 == 1 && nrand48(seed) % 3 == 0)
        uv_run(loop, UV_RUN_NOWAIT);
    }
    remaining_scan_change_count = round % 3 == 0 ? 20 : 0;
    drain_fs_events();
    remaining_scan_change_count = 0;
    do {
      drain_fs_events();
    } while (uv_backend_timeout(loop) == 0);
    directory_count = 0;
    assert_ok(ftw("top", probe_directory, 16));
    assert_int_equal(count_kernel_watches(), directory_count);
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(names_are_relative_to_the_root),
      TEST(root_may_be_a_file),
      TEST(new_directory_is_reported_with_its_existing_entries),
      TEST(directory_moves_in_within_and_out),
      TEST(exchanged_directories_are_both_followed),
      TEST(deleted_directory_is_reported_once),
      TEST(symbolic_links_are_not_followed),
      TEST(overlapping_watchers_are_independent),
      TEST(renamed_root_reports_new_directories_as_lost_events),
      TEST(queue_overflow_triggers_a_rescan),
      TEST(watch_limit_is_reported),
      TEST(inaccessible_directory_is_watched_after_chmod),
      TEST(overlong_path_reports_enametoolong),
      TEST(resource_exhaustion_is_reported),
      TEST(callback_may_restart_during_a_scan),
      TEST(forked_child_watches_the_whole_tree),
      TEST(rename_during_a_scan_loses_no_directory),
      TEST(events_between_renames_use_the_intermediate_path),
      TEST(directory_moved_back_from_a_detached_subtree_is_new),
      TEST(large_tree_is_scanned_and_released_in_slices),
      TEST(large_subtree_moves_in_slices_and_is_renamed_without_a_scan),
      TEST(loop_closes_during_a_scan),
      TEST(watches_match_the_tree_after_random_changes),
  };
  return RUN_TESTS(tests, argc, argv);
}
