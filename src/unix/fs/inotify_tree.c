// Reports an inotify event to one watcher, and applies it to a recursive watcher's nodes. Makes no
// system call. Loop thread only.
//
// A scan may have observed a later state than an event describes, so a node that an event creates
// or moves is scheduled for a scan, which verifies its watch.
#include "os/fs_event.h"
#include "unix/fs/inotify.h"

void gy_tree_report_change(gy_node_t* directory, const char* name, int events) {
  gy_watcher_t* watcher = directory->watcher;
  gy_node_path_t path;
  int error = gy_node_get_path(directory, name, path);
  if (error == 0) {
    gy_fs_event_on_change(watcher->handle, path + watcher->prefix_length, events);
  } else if (error == UV_ENAMETOOLONG) {
    watcher->has_lost_events = true;
  } else {
    while (directory->parent != NULL)
      directory = directory->parent;
    directory->has_missed_events = true;
  }
}

void gy_tree_report_error(const gy_node_t* directory, const char* name, int error) {
  const gy_watcher_t* watcher = directory->watcher;
  gy_node_path_t path;
  bool has_name =
      (name != NULL || directory != watcher->root) && gy_node_get_path(directory, name, path) == 0;
  gy_fs_event_on_error(watcher->handle, has_name ? path + watcher->prefix_length : NULL, error);
}

void gy_tree_on_loss(gy_watcher_t* watcher) {
  if (!watcher->is_recursive) {
    gy_fs_event_on_loss(watcher->handle);
    return;
  }
  watcher->has_lost_events = true;
  watcher->root->needs_listing = true;
  gy_node_schedule_scan(watcher->root);
}

// Attaches the subtree that IN_MOVED_FROM detached. Returns false if there is none.
static bool complete_rename(gy_node_t* parent, const struct inotify_event* event) {
  gy_watcher_t* watcher = parent->watcher;
  gy_node_t* node = gy_node_find_detached(watcher, event->cookie);
  // After RENAME_EXCHANGE a node can represent the wrong directory, so attaching could form a
  // cycle.
  if (node == NULL || gy_node_is_within(parent, node) || !gy_node_attach(node, parent, event->name))
    return false;
  watcher->has_lost_events |= node->has_missed_events;
  node->has_missed_events = false;
  gy_scan_invalidate(node);
  // `node` is scanned first, because the paths of its pending descendants depend on it.
  gy_node_schedule_scan_first(node);
  return true;
}

// Applies an event that names a subdirectory of `parent`. Returns false if an allocation fails.
static bool update_subdirectory(gy_node_t* parent, const struct inotify_event* event) {
  gy_node_t* child = gy_node_find_child(parent, event->name);
  if (child != NULL && !(event->mask & (IN_DELETE | IN_MOVE))) {
    // A directory that could not be watched is retried when its permissions change.
    if (child->is_missing)
      gy_node_schedule_scan(child);
    return true;
  }
  // A directory that moves back from a detached subtree is reported as new, so it is not kept.
  if (child != NULL && (event->mask & IN_MOVED_FROM) &&
      gy_node_is_within(parent, parent->watcher->root)) {
    gy_scan_invalidate(child);
    gy_node_detach(child, event->cookie);
  } else {
    gy_node_discard(child);
  }
  if ((event->mask & IN_DELETE) || ((event->mask & IN_MOVED_TO) && complete_rename(parent, event)))
    return true;
  // This also applies to IN_MOVED_FROM, because RENAME_EXCHANGE leaves another directory at the
  // name.
  return gy_node_create(parent->watcher, parent, event->name) != NULL;
}

// As in libuv, IN_ISDIR maps to UV_RENAME, so a change to a directory's attributes is UV_RENAME |
// UV_CHANGE.
static int convert_event_mask(uint32_t mask) {
  const uint32_t change_mask = IN_MODIFY | IN_ATTRIB;
  return (mask & change_mask ? UV_CHANGE : 0) | (mask & ~change_mask ? UV_RENAME : 0);
}

static void on_entry_event(gy_node_t* parent, const struct inotify_event* event) {
  gy_inotify_t* inotify = parent->watcher->inotify;
  bool is_updated = !(event->mask & IN_ISDIR) || update_subdirectory(parent, event);
  gy_tree_report_change(parent, event->name, convert_event_mask(event->mask));
  if (!is_updated && inotify->current_watcher != NULL)
    gy_tree_report_error(parent, event->name, UV_ENOMEM);
}

static void on_root_event(const gy_watcher_t* watcher, const struct inotify_event* event) {
  if (event->mask & IN_MOVE_SELF)
    gy_scan_invalidate(watcher->root);
  const char* name = event->len > 0 ? event->name : watcher->root_name;
  gy_fs_event_on_change(watcher->handle, name, convert_event_mask(event->mask));
}

// An event on a subdirectory itself is reported through its parent's watch, except for IN_UNMOUNT.
void gy_tree_on_event(gy_node_t* node, const struct inotify_event* event) {
  gy_watcher_t* watcher = node->watcher;
  if (event->len > 0 && watcher->is_recursive)
    on_entry_event(node, event);
  else if (node == watcher->root)
    on_root_event(watcher, event);
  else if (event->mask & IN_UNMOUNT)
    gy_tree_on_loss(watcher);
  else if (event->mask & IN_IGNORED)
    gy_node_schedule_scan(node);
}
