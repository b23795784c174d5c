// Records the process-wide trace. Any thread.
#ifndef GY_DIAGNOSTICS_TRACE_H
#define GY_DIAGNOSTICS_TRACE_H

#include "diagnostics/symbols.h"

typedef enum {
  TRACE_PHASE,
  TRACE_CALLBACK,
  TRACE_SPAN,
  TRACE_JOB,
  // The three steps of a job's flow, which are always consecutive events.
  TRACE_FLOW_SUBMIT,
  TRACE_FLOW_RUN,
  TRACE_FLOW_COMPLETE,
} gy_trace_kind_t;

// Records an event of the calling thread. The event is discarded unless a trace was running from
// `start_time` until this call.
void gy_trace_add(gy_trace_kind_t kind, gy_label_t label, uint64_t start_time, uint64_t end_time);

// Implements gyre_trace_start. `flags` is UV_FS_O_TRUNC or UV_FS_O_EXCL, and is added to the flags
// that open `path`.
int gy_trace_start(const char* path, int flags, uint64_t max_bytes);

#endif
