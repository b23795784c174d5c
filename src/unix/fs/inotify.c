// Implements os/fs_event.h on Linux: manages a loop's inotify instance and dispatches its events.
// Loop thread only.
//
// The instance stays open until the loop closes, because closing an inotify descriptor takes
// milliseconds.
#include "unix/fs/inotify.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "core/handle.h"
#include "os/fs_event.h"
#include "unix/core/io.h"
#include "unix/system/basename.h"
#include "unix/system/descriptor.h"

enum {
  BUFFER_SIZE = 16 * 1024,
  MAX_READS_PER_ITERATION = 32,
  MAX_NODES_FREED_BY_STOP = 1024,  // Later slices free the rest.
};

static void on_idle(uv_idle_t* idle);

// Cancels the watcher's scan, discards all its nodes and frees up to `max_count` of them.
static void remove_nodes(gy_watcher_t* watcher, size_t max_count) {
  gy_node_close_listing(watcher);
  gy_node_discard_all(&watcher->detached_nodes);
  gy_node_discard_all(&watcher->expiring_nodes);
  gy_node_discard(watcher->root);
  watcher->root = NULL;
  watcher->has_lost_events = false;
  gy_node_free_discarded(watcher, max_count);
  if (watcher->inotify->current_watcher == watcher)
    watcher->inotify->current_watcher = NULL;
}

// Keeps `watcher` in `busy_watchers` exactly while it has queued work. That list owns a reference,
// so this may free `watcher`.
static void update_busy_state(gy_watcher_t* watcher) {
  gy_inotify_t* inotify = watcher->inotify;
  bool has_work = gy_scan_has_work(watcher);
  if (has_work && !list_is_linked(&watcher->busy_link)) {
    list_append(&inotify->busy_watchers, &watcher->busy_link);
    watcher->reference_count++;
    uv_idle_start(&inotify->slice_idle, on_idle);
  } else if (!has_work && list_is_linked(&watcher->busy_link)) {
    list_remove(&watcher->busy_link);
    watcher->reference_count--;
    if (list_is_empty(&inotify->busy_watchers))
      uv_idle_stop(&inotify->slice_idle);
  }
  if (watcher->reference_count == 0) {
    list_remove(&watcher->watcher_link);
    gy_free(watcher);
  }
}

static void release_watcher(gy_watcher_t* watcher) {
  watcher->reference_count--;
  update_busy_state(watcher);
}

// Closes the descriptor before it frees the nodes: after a fork, inotify_rm_watch on the inherited
// descriptor would remove the parent's watches.
static void close_instance(gy_inotify_t* inotify) {
  gy_io_close(inotify->loop, &inotify->io);
  inotify->generation++;
  LIST_FOR_EACH (link, &inotify->watchers)
    remove_nodes(CONTAINER_OF(link, gy_watcher_t, watcher_link), SIZE_MAX);
  while (!list_is_empty(&inotify->busy_watchers)) {
    gy_watcher_t* watcher = CONTAINER_OF(inotify->busy_watchers.next, gy_watcher_t, busy_link);
    remove_nodes(watcher, SIZE_MAX);
    update_busy_state(watcher);
  }
}

static int open_instance(gy_inotify_t* inotify) {
  int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  if (fd == -1)
    return gy_get_last_error();
  int error = gy_io_attach(inotify->loop, &inotify->io, fd);
  if (error < 0)
    gy_fd_close(fd);
  else
    gy_io_start(inotify->loop, &inotify->io, IO_READABLE);
  return error;
}

static int add_nodes(gy_watcher_t* watcher) {
  int error = watcher->inotify->io.fd == -1 ? open_instance(watcher->inotify) : 0;
  if (error == 0)
    error = gy_scan_start(watcher);
  if (error < 0)
    remove_nodes(watcher, SIZE_MAX);
  return error;
}

static void fail_instance(gy_inotify_t* inotify, int error) {
  // After UV_EBADF the program may have reused the descriptor number, so it must not be closed.
  if (error == UV_EBADF)
    inotify->io.traits |= IO_BORROWED;
  close_instance(inotify);
  LIST_FOR_EACH (link, &inotify->watchers)
    gy_fs_event_defer_error(CONTAINER_OF(link, gy_watcher_t, watcher_link)->handle, error);
}

// Dispatches `event` to the nodes that match it on entry. A node that a callback frees is unlinked
// from `target_nodes`, and a node that a callback creates is not added.
static void dispatch_event(gy_inotify_t* inotify, const struct inotify_event* event) {
  bool is_overflow = (event->mask & IN_Q_OVERFLOW) != 0;
  gy_link_t target_nodes;
  list_init(&target_nodes);
  if (is_overflow) {
    LIST_FOR_EACH (link, &inotify->watchers) {
      gy_node_t* root = CONTAINER_OF(link, gy_watcher_t, watcher_link)->root;
      if (root != NULL)
        list_append(&target_nodes, &root->event_link);
    }
  } else {
    gy_table_entry_t* entry = NULL;
    while ((entry = gy_table_find(&inotify->by_descriptor, (uint64_t)event->wd, entry)) != NULL)
      list_append(&target_nodes, &CONTAINER_OF(entry, gy_node_t, by_descriptor)->event_link);
  }

  for (gy_link_t* link; (link = list_pop(&target_nodes)) != NULL;) {
    gy_node_t* node = CONTAINER_OF(link, gy_node_t, event_link);
    gy_watcher_t* watcher = node->watcher;
    if (watcher->handle == NULL)
      continue;
    inotify->current_watcher = watcher;
    watcher->reference_count++;
    if (is_overflow)
      gy_tree_on_loss(watcher);
    else
      gy_tree_on_event(node, event);
    release_watcher(watcher);
  }
}

// Calls read once and dispatches the events. Returns their total size in bytes, or a negative error
// if the instance has been closed.
static ssize_t read_events(gy_inotify_t* inotify, char buffer[BUFFER_SIZE]) {
  ssize_t size = 0;
  RETRY_ON_EINTR(size, read(inotify->io.fd, buffer, BUFFER_SIZE));
  if (size == -1) {
    int error = gy_get_last_error();
    if (error == UV_EAGAIN)
      return 0;
    fail_instance(inotify, error);
    return error;
  }

  unsigned generation = inotify->generation;
  for (ssize_t offset = 0; offset < size;) {
    const struct inotify_event* event = (const void*)(buffer + offset);
    offset += (ssize_t)(sizeof *event + event->len);
    dispatch_event(inotify, event);
    if (inotify->generation != generation)
      return UV_ECANCELED;  // A callback has called uv_loop_fork.
  }
  return size;
}

// Returns true if the last read drained the kernel's queue, which is certain if it left half of the
// buffer unused.
static bool drain_events(gy_inotify_t* inotify) {
  alignas(struct inotify_event) char buffer[BUFFER_SIZE];
  ssize_t size = 0;
  for (int read_count = 0; read_count < MAX_READS_PER_ITERATION; read_count++) {
    size = read_events(inotify, buffer);
    if (size <= 0 || gy_loop_should_yield(inotify->loop->core))
      break;
  }
  return size >= 0 && size <= BUFFER_SIZE / 2;
}

// Busy watchers run in round-robin order, but a watcher with an open `stream` finishes it first.
static void run_next_slice(gy_inotify_t* inotify) {
  gy_watcher_t* watcher = CONTAINER_OF(inotify->busy_watchers.next, gy_watcher_t, busy_link);
  inotify->current_watcher = watcher;
  watcher->reference_count++;
  gy_scan_run_slice(watcher);
  if (watcher->stream == NULL && list_is_linked(&watcher->busy_link)) {
    list_remove(&watcher->busy_link);
    list_append(&inotify->busy_watchers, &watcher->busy_link);
  }
  release_watcher(watcher);
}

static void on_idle(uv_idle_t* idle) {
  gy_inotify_t* inotify = CONTAINER_OF(idle, gy_inotify_t, slice_idle);
  if (drain_events(inotify) && !list_is_empty(&inotify->busy_watchers))
    run_next_slice(inotify);
}

static void on_readable(gy_io_t* io, int events) {
  gy_inotify_t* inotify = CONTAINER_OF(io, gy_inotify_t, io);
  if (events < 0)
    fail_instance(inotify, events);
  else
    drain_events(inotify);
}

static void destroy_inotify(gy_extension_t* extension) {
  gy_inotify_t* inotify = CONTAINER_OF(extension, gy_inotify_t, extension);
  close_instance(inotify);
  // The only remaining references belong to a callback that is closing the loop.
  for (gy_link_t* link; (link = list_pop(&inotify->stopped_watchers)) != NULL;)
    gy_free(CONTAINER_OF(link, gy_watcher_t, watcher_link));
  gy_handle_close_internal(AS_HANDLE(&inotify->slice_idle));
  gy_free(inotify);
}

// A path that no longer exists is reported to its own handle, and does not fail uv_loop_fork.
static int reinitialize_after_fork(gy_extension_t* extension) {
  gy_inotify_t* inotify = CONTAINER_OF(extension, gy_inotify_t, extension);
  close_instance(inotify);
  LIST_FOR_EACH (link, &inotify->watchers) {
    gy_watcher_t* watcher = CONTAINER_OF(link, gy_watcher_t, watcher_link);
    int error = add_nodes(watcher);
    if (error < 0)
      gy_fs_event_defer_error(watcher->handle, error);
    update_busy_state(watcher);
  }
  return 0;
}

// Creates the loop's state on first use. Returns NULL if that allocation fails.
static gy_inotify_t* get_inotify(uv_loop_t* loop) {
  gy_extension_t** extension = &loop->core->extensions[EXTENSION_FS_EVENTS];
  if (*extension != NULL)
    return CONTAINER_OF(*extension, gy_inotify_t, extension);
  gy_inotify_t* inotify = gy_malloc(sizeof *inotify);
  if (inotify == NULL)
    return NULL;
  *inotify = (gy_inotify_t){.extension = {destroy_inotify, reinitialize_after_fork}, .loop = loop};
  gy_io_init(&inotify->io, on_readable);
  uv_idle_init(loop, &inotify->slice_idle);
  gy_handle_mark_internal(AS_HANDLE(&inotify->slice_idle));
  list_init(&inotify->watchers);
  list_init(&inotify->stopped_watchers);
  list_init(&inotify->busy_watchers);
  gy_table_init(&inotify->by_descriptor);
  gy_table_init(&inotify->by_name);
  *extension = &inotify->extension;
  return inotify;
}

int gy_os_fs_event_start(uv_fs_event_t* handle, bool is_recursive) {
  gy_inotify_t* inotify = get_inotify(handle->loop);
  size_t path_size = strlen(handle->path) + 1;
  gy_watcher_t* watcher = inotify != NULL ? gy_malloc(sizeof *watcher + path_size) : NULL;
  if (watcher == NULL)
    return UV_ENOMEM;
  *watcher = (gy_watcher_t){
      .inotify = inotify, .handle = handle, .reference_count = 1, .is_recursive = is_recursive};
  watcher->root_name = gy_get_basename(memcpy(watcher->name_storage, handle->path, path_size));
  list_init(&watcher->busy_link);
  list_init(&watcher->pending_nodes);
  list_init(&watcher->unconfirmed_nodes);
  list_init(&watcher->detached_nodes);
  list_init(&watcher->expiring_nodes);
  list_init(&watcher->discarded_nodes);
  list_append(&inotify->watchers, &watcher->watcher_link);
  handle->watcher = watcher;

  int error = add_nodes(watcher);
  if (error < 0)
    gy_os_fs_event_stop(handle);
  else
    update_busy_state(watcher);
  return error;
}

void gy_os_fs_event_stop(uv_fs_event_t* handle) {
  gy_watcher_t* watcher = handle->watcher;
  handle->watcher = NULL;
  watcher->handle = NULL;
  list_remove(&watcher->watcher_link);
  list_append(&watcher->inotify->stopped_watchers, &watcher->watcher_link);
  remove_nodes(watcher, MAX_NODES_FREED_BY_STOP);
  release_watcher(watcher);
}
