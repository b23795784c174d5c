// Compares a recursive watcher's pending nodes with the file system, in slices of a bounded number
// of steps. Loop thread only.
//
// A directory is watched before it is read, so each entry is returned by readdir, or causes an
// event, or both. A slice resolves paths that a rename may have made stale, so its results are
// unconfirmed until the event queue has been drained again: a rename among those events invalidates
// them.
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "os/fs_event.h"
#include "unix/fs/inotify.h"
#include "unix/system/descriptor.h"

// A step reads one entry, watches and opens one directory, or frees one node. The first slice is
// longer, so that a small tree is fully watched when uv_fs_event_start returns.
enum { STEPS_PER_SLICE = 256, STEPS_IN_FIRST_SLICE = 4096 };

typedef struct {
  gy_watcher_t* watcher;
  bool is_first;          // The slice runs inside uv_fs_event_start, so it must not run callbacks.
  int error;              // In the first slice, the error that ends it.
  gy_link_t retry_nodes;  // In the first slice, nodes whose errors a later slice must report.
} slice_t;

// Returns true if `error` means only that the path is not a directory that the process may watch.
static bool is_expected_error(int error) {
  return error == UV_ENOENT || error == UV_ENOTDIR || error == UV_ELOOP || error == UV_EACCES;
}

// Handles an error of `node`, or of its entry `name` unless that is NULL.
static void handle_error(slice_t* slice, gy_node_t* node, const char* name, int error) {
  if (is_expected_error(error))
    return;
  if (!slice->is_first) {
    gy_tree_report_error(node, name, error);
  } else if (error == UV_ENAMETOOLONG) {
    list_remove(&node->scan_link);
    list_append(&slice->retry_nodes, &node->scan_link);
  } else {
    slice->error = error;
  }
}

static void read_entry(slice_t* slice) {
  gy_watcher_t* watcher = slice->watcher;
  gy_node_t* directory = watcher->listed_node;
  const struct dirent* entry = NULL;
  do {
    RETRY_NULL_ON_EINTR(entry, readdir(watcher->stream));
  } while (entry != NULL && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
  if (entry == NULL) {
    int error = errno != 0 ? gy_get_last_error() : 0;
    gy_node_close_listing(watcher);
    if (error < 0)
      handle_error(slice, directory, NULL, error);
    return;
  }
  bool may_be_directory = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
  if (may_be_directory && gy_node_find_child(directory, entry->d_name) == NULL &&
      gy_node_create(watcher, directory, entry->d_name) == NULL)
    handle_error(slice, directory, entry->d_name, UV_ENOMEM);
  else if (watcher->should_report_listing)
    gy_tree_report_change(directory, entry->d_name, UV_RENAME);
}

// Also schedules the existing children of `node`, because readdir cannot show which are stale.
static int open_listing(gy_node_t* node, const char* path) {
  gy_watcher_t* watcher = node->watcher;
  LIST_FOR_EACH (link, &node->children) {
    gy_node_t* child = CONTAINER_OF(link, gy_node_t, sibling_link);
    child->needs_listing = true;
    gy_node_schedule_scan(child);
  }
  RETRY_NULL_ON_EINTR(watcher->stream, opendir(path));
  if (watcher->stream == NULL)
    return gy_get_last_error();
  watcher->listed_node = node;
  watcher->should_report_listing = node->should_report_entries;
  return 0;
}

static void scan_node(slice_t* slice, gy_node_t* node) {
  gy_watcher_t* watcher = slice->watcher;
  list_append(&watcher->unconfirmed_nodes, &node->scan_link);
  if (!watcher->is_root_at_path) {
    node->is_missing = !list_is_linked(&node->by_descriptor.link);
    watcher->has_lost_events = true;
    return;
  }
  gy_node_path_t path;
  int result = gy_node_get_path(node, NULL, path);
  if (result == 0 && node != watcher->root)
    result = gy_node_add_watch(node, path);
  node->is_missing = result < 0;
  if (result > 0) {
    node->needs_listing = true;
    node->should_report_entries = !slice->is_first && !watcher->has_lost_events;
  }
  if (result >= 0 && node->needs_listing)
    result = open_listing(node, path);
  if (result < 0)
    handle_error(slice, node, NULL, result);
}

// Returns false if no work remains.
static bool run_step(slice_t* slice) {
  gy_watcher_t* watcher = slice->watcher;
  if (gy_node_free_discarded(watcher, 1) > 0)
    return true;
  if (watcher->stream != NULL)
    read_entry(slice);
  else if (!list_is_empty(&watcher->pending_nodes))
    scan_node(slice, CONTAINER_OF(list_pop(&watcher->pending_nodes), gy_node_t, scan_link));
  else
    return false;
  return true;
}

static bool is_scan_complete(const gy_watcher_t* watcher) {
  return watcher->stream == NULL && list_is_empty(&watcher->pending_nodes);
}

bool gy_scan_has_work(const gy_watcher_t* watcher) {
  return !is_scan_complete(watcher) || !list_is_empty(&watcher->unconfirmed_nodes) ||
         !list_is_empty(&watcher->detached_nodes) || !list_is_empty(&watcher->expiring_nodes) ||
         !list_is_empty(&watcher->discarded_nodes) || watcher->has_lost_events;
}

static void confirm_nodes(gy_watcher_t* watcher) {
  for (gy_link_t* link; (link = list_pop(&watcher->unconfirmed_nodes)) != NULL;) {
    gy_node_t* node = CONTAINER_OF(link, gy_node_t, scan_link);
    node->needs_listing = node->should_report_entries = false;
    if (node->is_missing)
      gy_node_discard(node);
  }
}

void gy_scan_invalidate(const gy_node_t* moved_node) {
  gy_watcher_t* watcher = moved_node->watcher;
  gy_link_t candidate_nodes;
  list_take_all(&candidate_nodes, &watcher->unconfirmed_nodes);
  for (gy_link_t* link; (link = list_pop(&candidate_nodes)) != NULL;) {
    const gy_node_t* node = CONTAINER_OF(link, gy_node_t, scan_link);
    bool has_moved = gy_node_is_within(node, moved_node);
    list_append(has_moved ? &watcher->pending_nodes : &watcher->unconfirmed_nodes, link);
    if (has_moved && node == watcher->listed_node)
      gy_node_close_listing(watcher);
  }
}

static bool stat_path(const char* path, struct stat* status) {
  int result = 0;
  RETRY_ON_EINTR(result, stat(path, status));
  return result == 0;
}

// Compares by path. An open descriptor would follow a rename of the root, but would also suppress
// IN_DELETE_SELF and prevent an unmount.
static bool is_root_at_path(const gy_watcher_t* watcher) {
  struct stat status;
  return watcher->root != NULL && stat_path(watcher->root->name, &status) &&
         status.st_dev == watcher->root_device && status.st_ino == watcher->root_inode;
}

void gy_scan_run_slice(gy_watcher_t* watcher) {
  confirm_nodes(watcher);
  // IN_MOVED_TO can arrive one read after its IN_MOVED_FROM.
  gy_node_discard_all(&watcher->expiring_nodes);
  list_append_all(&watcher->expiring_nodes, &watcher->detached_nodes);
  if (!is_scan_complete(watcher))
    watcher->is_root_at_path = is_root_at_path(watcher);

  slice_t slice = {.watcher = watcher};
  for (int step = 0; step < STEPS_PER_SLICE && run_step(&slice); step++) {
    if (watcher->inotify->current_watcher != watcher)
      return;
  }
  if (watcher->has_lost_events && is_scan_complete(watcher)) {
    watcher->has_lost_events = false;
    gy_fs_event_on_loss(watcher->handle);
  }
}

static int run_first_slice(gy_watcher_t* watcher) {
  slice_t slice = {.watcher = watcher, .is_first = true};
  list_init(&slice.retry_nodes);
  for (int step = 0; step < STEPS_IN_FIRST_SLICE && slice.error == 0 && run_step(&slice); step++)
    continue;
  // A loop keeps at most one DIR open between slices, and another watcher may have one.
  if (watcher->listed_node != NULL)
    gy_node_schedule_scan_first(watcher->listed_node);
  gy_node_close_listing(watcher);
  // Changes in a directory are not reported until the scan has added its watch.
  watcher->has_lost_events = !is_scan_complete(watcher);
  list_append_all(&watcher->pending_nodes, &slice.retry_nodes);

  int queued_bytes = 0;
  if (gy_compat_ioctl(watcher->inotify->io.fd, FIONREAD, &queued_bytes) == 0 && queued_bytes == 0)
    confirm_nodes(watcher);
  return slice.error;
}

static int create_root(gy_watcher_t* watcher, const char* path) {
  watcher->root = gy_node_create(watcher, NULL, path);
  int result = watcher->root != NULL ? gy_node_add_watch(watcher->root, path) : UV_ENOMEM;
  if (result < 0)
    return result;
  watcher->root->needs_listing = watcher->is_recursive;
  if (!watcher->is_recursive)
    list_remove(&watcher->root->scan_link);
  return 0;
}

int gy_scan_start(gy_watcher_t* watcher) {
  const char* requested_path = watcher->handle->path;
  if (strlen(requested_path) >= PATH_MAX)
    return UV_ENAMETOOLONG;
  if (!watcher->is_recursive)
    return create_root(watcher, requested_path);

  // The path is made absolute, because the working directory may change.
  char path[PATH_MAX];
  struct stat status;
  const char* resolved_path = NULL;
  RETRY_NULL_ON_EINTR(resolved_path, realpath(requested_path, path));
  if (resolved_path == NULL || !stat_path(path, &status))
    return gy_get_last_error();
  watcher->prefix_length = strlen(path) + 1;
  watcher->root_device = status.st_dev;
  watcher->root_inode = status.st_ino;
  watcher->is_root_at_path = true;
  int error = create_root(watcher, path);
  return error < 0 ? error : run_first_slice(watcher);
}
