// A file in the Chrome trace event format that is valid JSON after each flush. One thread at a
// time.
#ifndef GY_DIAGNOSTICS_TRACE_FILE_H
#define GY_DIAGNOSTICS_TRACE_FILE_H

#include "core/label.h"
#include "diagnostics/trace.h"
#include "gyre.h"
#include "os/observe.h"

typedef struct {
  gy_label_t label;
  gy_text_t* text;  // The program's label, or NULL. An event in a chunk has a reference to it.
  uint64_t start_time;
  uint64_t end_time;
  uv_thread_t thread;
  gy_trace_kind_t kind;
  unsigned worker_number;  // For TRACE_JOB and TRACE_FLOW_RUN.
} gy_trace_event_t;

// Each thread has its own track up to this limit. Further threads share the last track.
enum { MAX_TRACK_COUNT = 2 * GYRE_POOL_MAX_SIZE };

typedef struct {
  uv_file file;
  gy_file_identity_t identity;  // Checked before each use of `file`, which the program may close.
  int error;                    // The first error. Nothing is written after it.
  uv_pid_t pid;
  uint64_t origin_time;  // The uv_hrtime value that corresponds to timestamp 0.
  uint64_t size;         // Bytes written to the file, excluding the closing bracket.
  uint64_t max_bytes;
  gy_symbol_cache_t symbols;
  uint64_t flow_count;
  unsigned track_count;
  uv_thread_t tracks[MAX_TRACK_COUNT];
  size_t buffered_size;
  char buffer[64 * 1024];
} gy_trace_file_t;

// Opens `path` with UV_FS_O_WRONLY, UV_FS_O_CREAT and `flags`. On error, no descriptor remains
// open.
int gy_trace_file_open(gy_trace_file_t* trace, const char* path, int flags, uint64_t max_bytes);

void gy_trace_file_add(gy_trace_file_t* trace, const gy_trace_event_t* event);

// Adds an instant event at `time` that records `lost_count` dropped events.
void gy_trace_file_add_loss(gy_trace_file_t* trace, uint64_t lost_count, uint64_t time);

void gy_trace_file_flush(gy_trace_file_t* trace);

// Closes the file without flushing. Returns the first error since gy_trace_file_open, or 0.
int gy_trace_file_close(gy_trace_file_t* trace);

#endif
