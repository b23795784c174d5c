// For systems without EVFILT_VNODE, where only periodic rescans detect changes. Any thread.
#include "unix/fs/vnode_events.h"

#include "uv.h"

int gy_vnode_events_open(void) {
  return UV_ENOSYS;
}

int gy_vnode_events_add(int, int, void*) {
  return UV_ENOSYS;
}

int gy_vnode_events_dequeue(int, void**) {
  return UV_ENOSYS;
}
