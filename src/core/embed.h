// Support for an embedder: an outer event loop that waits on uv_backend_fd. Loop thread only.
#ifndef GY_CORE_EMBED_H
#define GY_CORE_EMBED_H

#include "core/state.h"

// Called when the outermost uv_run starts and returns, if the loop has an embedder.
void gy_embedder_enter_run(gy_core_t* core);
void gy_embedder_leave_run(gy_core_t* core);

// Publishes the loop's new deadline to an embedder that is waiting.
void gy_embedder_update_deadline(gy_core_t* core);

// Call this after anything that changes how long the loop may wait.
static inline void gy_loop_notify_embedder(gy_core_t* core) {
  if (core->embedder.is_waiting)
    gy_embedder_update_deadline(core);
}

#endif
