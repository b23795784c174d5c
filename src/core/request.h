// The count of a loop's active requests. Loop thread only.
#ifndef GY_CORE_REQUEST_H
#define GY_CORE_REQUEST_H

#include "core/embed.h"
#include "core/label.h"

// A request keeps its loop alive from here until gy_request_end.
static inline void gy_request_begin(uv_loop_t* loop) {
  loop->active_reqs.count++;
  gy_loop_notify_embedder(loop->core);
}

// For a task. A uv_req_t needs gy_request_complete instead.
static inline void gy_request_end(uv_loop_t* loop) {
  INVARIANT(loop->active_reqs.count > 0);
  loop->active_reqs.count--;
}

// Ends `request`, a uv_req_t. Call this just before its callback, even if it has none.
static inline void gy_request_complete(uv_loop_t* loop, const void* request) {
  if (gy_has_labels(loop->core))
    gy_end_label(loop->core, request);
  gy_request_end(loop);
}

#endif
