// The process's trace: threads append events to chunks, and a writer thread drains them to the
// file.
//
// A thread hashes to one shard, and an event takes only that shard's lock. A shard fills one chunk
// at a time. Chunks are allocated from a ring and written in the same order, which preserves the
// order of each thread's events. Shards are static, so a thread may exit, or race with the end of
// the trace, without any cleanup.
//
// No thread waits for the disk: while the ring is full, events are counted and dropped.
// Lock order: `control_lock`, a shard's lock, `ring_lock`.
#include "diagnostics/trace.h"

#include "base/memory.h"
#include "core/observe.h"
#include "diagnostics/trace_file.h"
#include "os/thread.h"
#include "system/library.h"
#include "system/once.h"

enum {
  SHARD_COUNT = 128,
  EVENTS_PER_CHUNK = 64,
  CHUNK_COUNT = 4 * SHARD_COUNT,
  // The writer starts early at this many used chunks. Each shard may have a partly filled one, so
  // at least half of them are full.
  FLUSH_THRESHOLD = 2 * SHARD_COUNT,
};

#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)
#define DEFAULT_MAX_BYTES (UINT64_C(256) << 20)

typedef struct chunk_s chunk_t;

typedef struct {
  uv_mutex_t lock;  // Guards the other members, and the contents of `chunk`.
  chunk_t* chunk;   // May be NULL.
  uint64_t lost_count;
  char padding[CACHE_LINE_PADDING];
} shard_t;

struct chunk_s {
  shard_t* shard;
  size_t event_count;
  gy_trace_event_t events[EVENTS_PER_CHUNK];
};

typedef struct {
  uv_thread_t writer;
  uv_cond_t writer_condition;
  // These three change under `ring_lock`.
  size_t oldest_index;
  size_t used_count;  // Atomic.
  bool is_stopping;
  gy_trace_file_t file;  // The writer thread's, except for its constant `origin_time`.
  chunk_t chunks[CHUNK_COUNT];
} recording_t;

static struct {
  recording_t* recording;  // Atomic. Changes under `control_lock`; a shard's lock keeps it alive.
  gy_once_t init_guard;
  uv_mutex_t control_lock;  // Held while a trace starts or stops.
  char padding[CACHE_LINE_PADDING];
  shard_t shards[SHARD_COUNT];
  uv_mutex_t ring_lock;
} trace;

// Thread IDs are often addresses with a fixed stride, so one multiplication would not mix them.
static shard_t* get_shard(uv_thread_t thread) {
  const uint64_t multiplier = UINT64_C(0x9E3779B97F4A7C15);
  uint64_t hash = (uint64_t)(uintptr_t)thread * multiplier;
  hash = (hash ^ (hash >> 32)) * multiplier;
  return &trace.shards[(hash >> 32) % SHARD_COUNT];
}

// Returns NULL if the ring is full. The first check keeps dropped events from taking `ring_lock`.
static chunk_t* allocate_chunk(recording_t* recording, shard_t* shard) {
  if (ATOMIC_LOAD_RELAXED(&recording->used_count) == CHUNK_COUNT)
    return NULL;
  chunk_t* chunk = NULL;
  uv_mutex_lock(&trace.ring_lock);
  size_t used_count = recording->used_count;
  if (used_count < CHUNK_COUNT) {
    chunk = &recording->chunks[(recording->oldest_index + used_count) % CHUNK_COUNT];
    chunk->shard = shard;
    chunk->event_count = 0;
    ATOMIC_STORE_RELAXED(&recording->used_count, used_count + 1);
    if (used_count == 0 || used_count + 1 == FLUSH_THRESHOLD)
      uv_cond_signal(&recording->writer_condition);
  }
  uv_mutex_unlock(&trace.ring_lock);
  return chunk;
}

// Records all of `events` or none. The first is the earliest.
static void add_events(const gy_trace_event_t* events, size_t count) {
  shard_t* shard = get_shard(uv_thread_self());
  uv_mutex_lock(&shard->lock);
  recording_t* recording = ATOMIC_LOAD(&trace.recording);
  if (recording != NULL && events->start_time >= recording->file.origin_time) {
    if (shard->chunk == NULL || shard->chunk->event_count + count > EVENTS_PER_CHUNK)
      shard->chunk = allocate_chunk(recording, shard);
    if (shard->chunk == NULL)
      shard->lost_count += count;
    for (size_t i = 0; i < count && shard->chunk != NULL; i++) {
      shard->chunk->events[shard->chunk->event_count++] = events[i];
      gy_text_retain(events[i].text);
    }
  }
  uv_mutex_unlock(&shard->lock);
}

static bool is_recording(void) {
  return ATOMIC_LOAD(&trace.recording) != NULL;
}

static void add_slice(gy_trace_kind_t kind, gy_label_t label, gy_text_t* text, uint64_t start_time,
                      uint64_t end_time) {
  if (is_recording())
    add_events(&(gy_trace_event_t){label, text, start_time, end_time, uv_thread_self(), kind, 0},
               1);
}

void gy_trace_add(gy_trace_kind_t kind, gy_label_t label, uint64_t start_time, uint64_t end_time) {
  add_slice(kind, label, NULL, start_time, end_time);
}

static void on_call_end(gy_core_t* core, const gy_call_t* call, gy_text_t* text, uint64_t now) {
  (void)core;
  add_slice(TRACE_CALLBACK, (gy_label_t){.function = call->function}, text, call->start_time, now);
}

static void on_span_end(gy_core_t* core, gy_text_t* text, uint64_t start_time, uint64_t now) {
  (void)core;
  add_slice(TRACE_SPAN, (gy_label_t){.name = "span"}, text, start_time, now);
}

static void on_phase_end(gy_core_t* core, gyre_phase_t next, uint64_t now) {
  (void)next;
  if (core->observed.phase == GYRE_PHASE_OUTSIDE)
    return;
  gy_label_t label = {.name = gyre_phase_name(core->observed.phase)};
  gy_trace_add(TRACE_PHASE, label, core->observed.phase_start_time, now);
}

// The whole flow is recorded at the completion, so that none lacks a step, and so that it has the
// label, which the program may set after the job has run.
static void add_flow(const gy_job_record_t* job) {
  gy_label_t label = gy_get_job_label(job->request);
  gy_text_t* text = gy_get_label(job->core, job->request);
  uint64_t now = uv_hrtime();
  const gy_trace_event_t events[] = {
      {label, text, job->submit_time, job->submit_time + 1, job->submit_thread, TRACE_FLOW_SUBMIT,
       0},
      {label, text, job->start_time, job->end_time, job->worker_thread, TRACE_FLOW_RUN,
       job->worker_number},
      {label, text, now, now + 1, uv_thread_self(), TRACE_FLOW_COMPLETE, 0},
  };
  add_events(events, COUNT_OF(events));
}

static void on_job_event(gy_job_event_t event, const gy_job_record_t* job) {
  if (!is_recording())
    return;
  if (event == JOB_EVENT_END)
    add_events(
        &(gy_trace_event_t){gy_get_job_label(job->request), NULL, job->start_time, job->end_time,
                            job->worker_thread, TRACE_JOB, job->worker_number},
        1);
  else if (event == JOB_EVENT_COMPLETE && job->start_time != 0)
    add_flow(job);
}

static const gy_observer_ops_t trace_ops = {
    .call_end = on_call_end,
    .span_end = on_span_end,
    .phase_end = on_phase_end,
    .job_event = on_job_event,
};

// Detaches the oldest chunk from its shard, writes it, and returns it to the ring.
static void write_oldest_chunk(recording_t* recording) {
  const chunk_t* chunk = &recording->chunks[recording->oldest_index];
  uv_mutex_lock(&chunk->shard->lock);
  if (chunk->shard->chunk == chunk)
    chunk->shard->chunk = NULL;
  uv_mutex_unlock(&chunk->shard->lock);

  for (size_t i = 0; i < chunk->event_count; i++) {
    gy_trace_file_add(&recording->file, &chunk->events[i]);
    gy_text_release(chunk->events[i].text);
  }

  uv_mutex_lock(&trace.ring_lock);
  recording->oldest_index = (recording->oldest_index + 1) % CHUNK_COUNT;
  ATOMIC_STORE_RELAXED(&recording->used_count, recording->used_count - 1);
  uv_mutex_unlock(&trace.ring_lock);
}

// Runs after a batch has freed its chunks. A later loss means that the ring has filled again, so
// another batch will report it.
static void write_lost_count(gy_trace_file_t* file) {
  uint64_t lost_count = 0;
  for (shard_t* shard = trace.shards; shard < trace.shards + SHARD_COUNT; shard++) {
    uv_mutex_lock(&shard->lock);
    lost_count += shard->lost_count;
    shard->lost_count = 0;
    uv_mutex_unlock(&shard->lock);
  }
  if (lost_count > 0)
    gy_trace_file_add_loss(file, lost_count, uv_hrtime());
}

static void run_writer(void* argument) {
  recording_t* recording = argument;
  uv_thread_setname("gyre-trace");
  for (bool is_last_batch = false; !is_last_batch;) {
    uv_mutex_lock(&trace.ring_lock);
    while (recording->used_count == 0 && !recording->is_stopping)
      uv_cond_wait(&recording->writer_condition, &trace.ring_lock);
    if (recording->used_count < FLUSH_THRESHOLD && !recording->is_stopping)
      uv_cond_timedwait(&recording->writer_condition, &trace.ring_lock, FLUSH_INTERVAL_NS);
    size_t batch_size = recording->used_count;
    is_last_batch = recording->is_stopping;
    uv_mutex_unlock(&trace.ring_lock);

    for (size_t i = 0; i < batch_size; i++)
      write_oldest_chunk(recording);
    write_lost_count(&recording->file);
    gy_trace_file_flush(&recording->file);
  }
}

static int init_locks(void) {
  uv_mutex_t* locks[SHARD_COUNT + 2] = {&trace.control_lock, &trace.ring_lock};
  for (size_t i = 0; i < SHARD_COUNT; i++) {
    trace.shards[i] = (shard_t){.chunk = NULL};
    locks[i + 2] = &trace.shards[i].lock;
  }
  for (size_t i = 0; i < COUNT_OF(locks); i++) {
    int error = uv_mutex_init(locks[i]);
    if (error < 0) {
      while (i > 0)
        uv_mutex_destroy(locks[--i]);
      return error;
    }
  }
  return 0;
}

// The trace file belongs to the parent. The writer thread may have been modifying the recording
// during the fork, so the child does not free it.
static void reset_after_fork(void) {
  if (ATOMIC_EXCHANGE(&trace.recording, NULL) != NULL)
    gy_remove_observer();
  ATOMIC_STORE(&trace.init_guard, 0);
}

// Runs again in the child after fork, where the locks may be held by threads that no longer exist.
static int init_trace(void) {
  static bool has_fork_handler;
  int error = has_fork_handler ? 0 : gy_os_register_fork_handlers(NULL, NULL, reset_after_fork);
  has_fork_handler = error == 0;
  return error < 0 ? error : init_locks();
}

// No caller can receive the error, so it is printed. UV_EFBIG is not, because the trace file itself
// records that it reached its size limit.
static void stop_at_shutdown(void) {
  int error = gyre_trace_stop();
  if (error < 0 && error != UV_EFBIG)
    (void)fprintf(stderr, "gyre: the trace is incomplete: %s\n", uv_strerror(error));
}

static int start_recording(recording_t* recording, const char* path, int flags,
                           uint64_t max_bytes) {
  int error = uv_cond_init(&recording->writer_condition);
  if (error < 0)
    return error;
  error = gy_trace_file_open(&recording->file, path, flags,
                             max_bytes > 0 ? max_bytes : DEFAULT_MAX_BYTES);
  if (error == 0) {
    error = gy_os_thread_create_internal(&recording->writer, run_writer, recording);
    if (error == 0)
      return 0;
    gy_trace_file_close(&recording->file);
  }
  uv_cond_destroy(&recording->writer_condition);
  return error;
}

int gy_trace_start(const char* path, int flags, uint64_t max_bytes) {
  int error = gy_run_once(&trace.init_guard, init_trace);
  if (error < 0)
    return error;
  recording_t* recording = gy_calloc(1, sizeof *recording);
  if (recording == NULL)
    return UV_ENOMEM;
  uv_mutex_lock(&trace.control_lock);
  error = UV_EALREADY;
  if (trace.recording == NULL)
    WITHOUT_CANCELLATION(error = start_recording(recording, path, flags, max_bytes));
  if (error == 0) {
    ATOMIC_STORE(&trace.recording, recording);
    gy_add_observer(OBSERVER_TRACE, &trace_ops);
    gy_register_shutdown_hook(GLOBAL_TRACE, stop_at_shutdown);
  } else {
    gy_free(recording);
  }
  uv_mutex_unlock(&trace.control_lock);
  return error;
}

int gyre_trace_start(const char* path, uint64_t max_bytes) {
  return gy_trace_start(path, UV_FS_O_TRUNC, max_bytes);
}

static int stop_recording(recording_t* recording) {
  ATOMIC_STORE(&trace.recording, NULL);
  gy_remove_observer();
  // Waits for the calls of add_events that are using `recording`, so that the last batch has
  // their events and leaves every shard empty.
  for (size_t i = 0; i < SHARD_COUNT; i++) {
    uv_mutex_lock(&trace.shards[i].lock);
    uv_mutex_unlock(&trace.shards[i].lock);
  }
  uv_mutex_lock(&trace.ring_lock);
  recording->is_stopping = true;
  uv_cond_signal(&recording->writer_condition);
  uv_mutex_unlock(&trace.ring_lock);
  uv_thread_join(&recording->writer);
  uv_cond_destroy(&recording->writer_condition);
  int error = gy_trace_file_close(&recording->file);
  gy_free(recording);
  return error;
}

int gyre_trace_stop(void) {
  if (!is_recording())
    return 0;
  uv_mutex_lock(&trace.control_lock);
  int error = 0;
  if (trace.recording != NULL)
    WITHOUT_CANCELLATION(error = stop_recording(trace.recording));
  uv_mutex_unlock(&trace.control_lock);
  return error;
}
