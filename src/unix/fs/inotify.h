// Internal declarations of the inotify backend of uv_fs_event_t. Loop thread only.
//
// A loop has one inotify instance, and an active handle has a watcher. A watcher has a node for
// each inode that it watches: the root and, if it is recursive, every subdirectory. The kernel
// keeps one watch per inode, which is removed when the last node with its watch descriptor is
// freed.
//
// Events only modify the tree of nodes. Work that grows with the size of a subtree is queued on the
// watcher and runs in slices, each directly after a read that has drained the kernel's event queue.
#ifndef GY_UNIX_FS_INOTIFY_H
#define GY_UNIX_FS_INOTIFY_H

#include <dirent.h>
#include <limits.h>
#include <sys/inotify.h>

#include "base/hash_table.h"
#include "core/state.h"

// Large enough for a path that the kernel accepts, plus an entry name. FUSE can return names longer
// than NAME_MAX.
typedef char gy_node_path_t[2 * PATH_MAX];

typedef struct gy_os_watcher_s gy_watcher_t;

typedef struct {
  gy_extension_t extension;
  uv_loop_t* loop;
  gy_io_t io;  // The inotify descriptor. Opened on first use.
  // Incremented when `io` is closed, which invalidates all watch descriptors.
  unsigned generation;
  uv_idle_t slice_idle;  // Active while `busy_watchers` is not empty.
  gy_link_t watchers;
  gy_link_t stopped_watchers;  // Stopped watchers whose `reference_count` is not yet 0.
  // Watchers with queued work. Only the first can have an open `stream`.
  gy_link_t busy_watchers;
  gy_table_t by_descriptor;  // Every node that has a watch.
  gy_table_t by_name;        // Attached nodes by parent and name; detached nodes by cookie.
  // The watcher for which callbacks are being run. Set to NULL if a callback frees its nodes.
  gy_watcher_t* current_watcher;
} gy_inotify_t;

typedef struct gy_node_s {
  gy_table_entry_t by_descriptor;  // Unlinked while the node has no watch.
  gy_table_entry_t by_name;
  // In the list of nodes to which the current event is still to be dispatched.
  gy_link_t event_link;
  gy_link_t scan_link;  // In the watcher's `pending_nodes` or `unconfirmed_nodes`, or unlinked.
  union {
    gy_link_t sibling_link;    // In `parent->children`.
    gy_link_t detached_link;   // In the watcher's `detached_nodes` or `expiring_nodes`.
    gy_link_t discarded_link;  // In the watcher's `discarded_nodes`.
  };
  gy_link_t children;
  gy_watcher_t* watcher;
  struct gy_node_s* parent;
  char* name;          // For the root, the whole path, which is absolute in a recursive watcher.
  bool needs_listing;  // Its entries have not been read, or the result is unconfirmed.
  bool should_report_entries;  // That listing reports each entry to the callback.
  bool is_missing;             // The latest scan could not add a watch for its path.
  bool has_missed_events;      // An event occurred in its subtree while it was detached.
} gy_node_t;

struct gy_os_watcher_s {
  gy_link_t watcher_link;
  gy_link_t busy_link;
  gy_inotify_t* inotify;
  // NULL after a stop. The watcher stays allocated until `discarded_nodes` is empty.
  uv_fs_event_t* handle;
  gy_node_t* root;  // NULL if watching has failed.
  const char* root_name;
  // One reference for the handle, one while in `busy_watchers`, and one for each running callback,
  // which may be using `root_name`.
  unsigned reference_count;
  bool is_recursive;
  bool has_lost_events;  // Reported when the scan ends, so that no later change is missed.
  bool is_root_at_path;  // Evaluated at the start of each slice.
  size_t prefix_length;  // The length of the root's path and its separator, in bytes.
  dev_t root_device;
  ino_t root_inode;
  gy_link_t pending_nodes;      // Nodes to scan.
  gy_link_t unconfirmed_nodes;  // Nodes that the latest slice scanned.
  gy_link_t detached_nodes;     // Subtrees that have had IN_MOVED_FROM since the latest slice.
  // Subtrees detached before the latest slice. The next slice discards them.
  gy_link_t expiring_nodes;
  gy_link_t discarded_nodes;  // Subtrees to free.
  DIR* stream;                // The listing in progress, or NULL.
  gy_node_t* listed_node;     // The directory of `stream`.
  // `listed_node->should_report_entries` at the time that `stream` was opened.
  bool should_report_listing;
  char name_storage[];
};

// Defined in inotify_node.c. These functions run no callback.

// Creates a node without a watch and schedules its scan. `parent` is NULL for the root. Returns
// NULL if an allocation fails.
gy_node_t* gy_node_create(gy_watcher_t* watcher, gy_node_t* parent, const char* name);

// Adds a watch for the inode at `path` and assigns it to `node`. Returns 1 if the node's watch
// descriptor changed, 0 if it did not, or a negative error. Only a root may be a file or a symbolic
// link.
int gy_node_add_watch(gy_node_t* node, const char* path);

gy_node_t* gy_node_find_child(const gy_node_t* parent, const char* name);
gy_node_t* gy_node_find_detached(const gy_watcher_t* watcher, uint32_t cookie);

// Returns true if `node` is `top` or one of its descendants.
bool gy_node_is_within(const gy_node_t* node, const gy_node_t* top);

// Stores in `path` the absolute path of `node`, followed by `name` unless that is NULL. Returns
// UV_ENOENT if `node` is not attached to the root, and UV_ENAMETOOLONG if the path does not fit.
int gy_node_get_path(const gy_node_t* node, const char* name, gy_node_path_t path);

// These move `node` to the tail and to the head, respectively, of its watcher's `pending_nodes`.
void gy_node_schedule_scan(gy_node_t* node);
void gy_node_schedule_scan_first(gy_node_t* node);

// These apply IN_MOVED_FROM and IN_MOVED_TO. If an allocation fails, gy_node_attach returns false
// and changes nothing.
void gy_node_detach(gy_node_t* node, uint32_t cookie);
bool gy_node_attach(gy_node_t* node, gy_node_t* parent, const char* name);

// Moves the subtree of `node`, which may be NULL, to its watcher's `discarded_nodes`.
void gy_node_discard(gy_node_t* node);
void gy_node_discard_all(gy_link_t* detached_nodes);

// Frees up to `max_count` discarded nodes, and returns the number freed.
size_t gy_node_free_discarded(gy_watcher_t* watcher, size_t max_count);

void gy_node_close_listing(gy_watcher_t* watcher);

// Defined in inotify_scan.c.

// Creates the root node and runs the first slice. After an error the watcher may still have nodes.
int gy_scan_start(gy_watcher_t* watcher);

// Runs callbacks. `watcher` must be the `current_watcher`.
void gy_scan_run_slice(gy_watcher_t* watcher);

bool gy_scan_has_work(const gy_watcher_t* watcher);

// Schedules the unconfirmed nodes at or below `moved_node` again.
void gy_scan_invalidate(const gy_node_t* moved_node);

// Defined in inotify_tree.c. These functions run callbacks, and require that the watcher is the
// `current_watcher`.

void gy_tree_on_event(gy_node_t* node, const struct inotify_event* event);
void gy_tree_on_loss(gy_watcher_t* watcher);

// These report the entry `name` of `directory`. For an error, a NULL `name` means `directory`
// itself.
void gy_tree_report_change(gy_node_t* directory, const char* name, int events);
void gy_tree_report_error(const gy_node_t* directory, const char* name, int error);

#endif
