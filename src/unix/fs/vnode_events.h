// Interface to the kernel's notifications that an open file has changed. A notification for a
// directory does not name the entry. Loop thread only.
#ifndef GY_UNIX_FS_VNODE_EVENTS_H
#define GY_UNIX_FS_VNODE_EVENTS_H

enum {
  VNODE_EVENT_CONTENTS = 1,  // For a directory, its set of entries has changed.
  VNODE_EVENT_ATTRIBUTES = 2,
  VNODE_EVENT_MOVED = 4,  // Renamed, deleted or unmounted.
};

// Returns a queue descriptor that is readable while notifications are pending, or a negative error.
// A forked child does not inherit the queue.
int gy_vnode_events_open(void);

// Registers `fd` with the queue. Closing `fd` unregisters it and drops its pending notifications.
int gy_vnode_events_add(int queue_fd, int fd, void* user_data);

// Dequeues one notification, stores the `user_data` of its descriptor, and returns its
// VNODE_EVENT_* bits. Returns 0 if the queue is empty, or a negative error.
int gy_vnode_events_dequeue(int queue_fd, void** user_data);

#endif
