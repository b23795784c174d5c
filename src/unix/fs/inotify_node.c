// The tree of nodes, and the kernel watches that they share. Runs no callback. Loop thread only.
//
// A node stores only its own name, so moving a subtree takes constant time.
#include <string.h>

#include "base/memory.h"
#include "unix/fs/inotify.h"
#include "unix/system/descriptor.h"

// IN_MASK_ADD is set because replacing a watch's mask, even with an equal mask, can drop an event.
static const uint32_t watch_mask = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB |
                                   IN_DELETE_SELF | IN_MOVE_SELF | IN_MASK_ADD;

static void link_to_parent(gy_node_t* node, gy_node_t* parent) {
  node->parent = parent;
  list_append(&parent->children, &node->sibling_link);
  gy_table_add(&node->watcher->inotify->by_name, &node->by_name,
               gy_table_hash_string(parent, node->name));
}

static void unlink_from_parent(gy_node_t* node) {
  node->parent = NULL;
  list_remove(&node->sibling_link);  // Also unlinks the other members of its union.
  if (list_is_linked(&node->by_name.link))
    gy_table_remove(&node->watcher->inotify->by_name, &node->by_name);
}

void gy_node_schedule_scan(gy_node_t* node) {
  list_remove(&node->scan_link);
  list_append(&node->watcher->pending_nodes, &node->scan_link);
}

void gy_node_schedule_scan_first(gy_node_t* node) {
  list_remove(&node->scan_link);
  list_prepend(&node->watcher->pending_nodes, &node->scan_link);
}

gy_node_t* gy_node_create(gy_watcher_t* watcher, gy_node_t* parent, const char* name) {
  gy_node_t* node = gy_malloc(sizeof *node);
  char* name_copy = node != NULL ? gy_strdup(name) : NULL;
  if (name_copy == NULL) {
    gy_free(node);
    return NULL;
  }
  *node = (gy_node_t){.watcher = watcher, .name = name_copy};
  list_init(&node->by_descriptor.link);
  list_init(&node->by_name.link);
  list_init(&node->event_link);
  list_init(&node->sibling_link);
  list_init(&node->children);
  list_append(&watcher->pending_nodes, &node->scan_link);
  if (parent != NULL)
    link_to_parent(node, parent);
  return node;
}

static void release_watch(gy_node_t* node) {
  gy_inotify_t* inotify = node->watcher->inotify;
  if (!list_is_linked(&node->by_descriptor.link))
    return;
  uint64_t watch_descriptor = node->by_descriptor.key;
  gy_table_remove(&inotify->by_descriptor, &node->by_descriptor);
  if (inotify->io.fd != -1 &&
      gy_table_find(&inotify->by_descriptor, watch_descriptor, NULL) == NULL)
    inotify_rm_watch(inotify->io.fd, (int)watch_descriptor);
}

int gy_node_add_watch(gy_node_t* node, const char* path) {
  gy_inotify_t* inotify = node->watcher->inotify;
  uint32_t mask = watch_mask | (node->parent != NULL ? IN_ONLYDIR | IN_DONT_FOLLOW : 0);
  int watch_descriptor = -1;
  RETRY_ON_EINTR(watch_descriptor, inotify_add_watch(inotify->io.fd, path, mask));
  if (watch_descriptor == -1)
    return gy_get_last_error();
  if (list_is_linked(&node->by_descriptor.link) &&
      node->by_descriptor.key == (uint64_t)watch_descriptor)
    return 0;
  release_watch(node);
  gy_table_add(&inotify->by_descriptor, &node->by_descriptor, (uint64_t)watch_descriptor);
  return 1;
}

gy_node_t* gy_node_find_child(const gy_node_t* parent, const char* name) {
  uint64_t key = gy_table_hash_string(parent, name);
  const gy_table_t* table = &parent->watcher->inotify->by_name;
  for (gy_table_entry_t* entry = NULL; (entry = gy_table_find(table, key, entry)) != NULL;) {
    gy_node_t* node = CONTAINER_OF(entry, gy_node_t, by_name);
    if (node->parent == parent && strcmp(node->name, name) == 0)
      return node;
  }
  return NULL;
}

gy_node_t* gy_node_find_detached(const gy_watcher_t* watcher, uint32_t cookie) {
  const gy_table_t* table = &watcher->inotify->by_name;
  for (gy_table_entry_t* entry = NULL; (entry = gy_table_find(table, cookie, entry)) != NULL;) {
    gy_node_t* node = CONTAINER_OF(entry, gy_node_t, by_name);
    if (node->parent == NULL && node->watcher == watcher)
      return node;
  }
  return NULL;
}

bool gy_node_is_within(const gy_node_t* node, const gy_node_t* top) {
  while (node != NULL && node != top)
    node = node->parent;
  return node != NULL;
}

int gy_node_get_path(const gy_node_t* node, const char* name, gy_node_path_t path) {
  size_t length = strlen(node->name);
  const gy_node_t* top = node;
  for (; top->parent != NULL; top = top->parent)
    length += strlen(top->parent->name) + 1;
  if (top != node->watcher->root)
    return UV_ENOENT;
  if (length + (name != NULL ? 1 + strlen(name) : 0) >= sizeof(gy_node_path_t))
    return UV_ENAMETOOLONG;

  char* cursor = path + length;
  *cursor = '\0';
  if (name != NULL)
    stpcpy(stpcpy(cursor, "/"), name);
  for (; node != NULL; node = node->parent) {
    size_t name_length = strlen(node->name);
    cursor -= name_length;
    memcpy(cursor, node->name, name_length);
    if (node->parent != NULL)
      *--cursor = '/';
  }
  return 0;
}

void gy_node_detach(gy_node_t* node, uint32_t cookie) {
  unlink_from_parent(node);
  list_append(&node->watcher->detached_nodes, &node->detached_link);
  gy_table_add(&node->watcher->inotify->by_name, &node->by_name, cookie);
}

bool gy_node_attach(gy_node_t* node, gy_node_t* parent, const char* name) {
  char* name_copy = gy_strdup(name);
  if (name_copy == NULL)
    return false;
  unlink_from_parent(node);
  gy_free(node->name);
  node->name = name_copy;
  link_to_parent(node, parent);
  return true;
}

void gy_node_discard(gy_node_t* node) {
  if (node == NULL)
    return;
  unlink_from_parent(node);
  list_append(&node->watcher->discarded_nodes, &node->discarded_link);
}

void gy_node_discard_all(gy_link_t* detached_nodes) {
  while (!list_is_empty(detached_nodes))
    gy_node_discard(CONTAINER_OF(detached_nodes->next, gy_node_t, detached_link));
}

void gy_node_close_listing(gy_watcher_t* watcher) {
  if (watcher->stream != NULL)
    closedir(watcher->stream);
  watcher->stream = NULL;
  watcher->listed_node = NULL;
}

// Frees leaves first, because a node points to its parent.
size_t gy_node_free_discarded(gy_watcher_t* watcher, size_t max_count) {
  size_t count = 0;
  for (; count < max_count && !list_is_empty(&watcher->discarded_nodes); count++) {
    gy_node_t* node = CONTAINER_OF(watcher->discarded_nodes.next, gy_node_t, discarded_link);
    while (!list_is_empty(&node->children))
      node = CONTAINER_OF(node->children.next, gy_node_t, sibling_link);
    if (node == watcher->listed_node)
      gy_node_close_listing(watcher);
    list_remove(&node->event_link);
    list_remove(&node->scan_link);
    unlink_from_parent(node);
    release_watch(node);
    gy_free(node->name);
    gy_free(node);
  }
  return count;
}
