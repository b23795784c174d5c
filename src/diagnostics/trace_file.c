// Writes trace events as a JSON array. Each flush overwrites the closing bracket with the buffered
// events, and appends a new one. One thread at a time.
#include "diagnostics/trace_file.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/wtf8.h"
#include "diagnostics/text.h"

#define JSON_TRAILER "\n]\n"

// An upper bound for the three events of a flow with fully escaped names, the metadata events of
// their tracks, and JSON_TRAILER.
enum { MAX_ENTRY_SIZE = 3 * (6 * (SYMBOL_NAME_SIZE + LABEL_SIZE) + 512) };

PRINTF_FORMAT(2, 3) static void append_format(gy_trace_file_t* trace, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t available_size = sizeof trace->buffer - trace->buffered_size;
  int length = vsnprintf(trace->buffer + trace->buffered_size, available_size, format, arguments);
  va_end(arguments);
  INVARIANT(length >= 0 && (size_t)length < available_size);
  trace->buffered_size += (size_t)length;
}

// Appends `string` with JSON escapes. Each byte of invalid UTF-8 becomes U+FFFD.
static void append_escaped(gy_trace_file_t* trace, const char* string) {
  while (*string != '\0') {
    const char* next = string;
    int32_t code_point = gy_wtf8_decode(&next);
    if (code_point == INVALID_CODE_POINT || is_surrogate(code_point)) {
      append_format(trace, "\\ufffd");
      string++;
      continue;
    }
    if (gy_get_printable_length(string) == 0) {
      append_format(trace, "\\u%04x", (unsigned)code_point);
      string = next;
      continue;
    }
    if (code_point == '"' || code_point == '\\')
      trace->buffer[trace->buffered_size++] = '\\';
    while (string < next)
      trace->buffer[trace->buffered_size++] = *string++;
  }
}

// Appends `time_ns` in microseconds. Avoids %f, whose decimal separator depends on the locale.
static void append_time(gy_trace_file_t* trace, const char* key, uint64_t time_ns) {
  append_format(trace, ",\"%s\":%" PRIu64 ".%03u", key, time_ns / NS_PER_US,
                (unsigned)(time_ns % NS_PER_US));
}

static void begin_entry(gy_trace_file_t* trace, char type, unsigned track) {
  append_format(trace, ",\n{\"ph\":\"%c\",\"pid\":%ld,\"tid\":%u", type, (long)trace->pid, track);
}

static int write_at_end(gy_trace_file_t* trace, const char* bytes, size_t length) {
  for (size_t written_size = 0; written_size < length;) {
    int error = gy_os_file_check_identity(trace->file, &trace->identity);
    if (error < 0)
      return error;
    uv_fs_t request;
    uv_buf_t remaining =
        uv_buf_init((char*)bytes + written_size, (unsigned)(length - written_size));
    int result = uv_fs_write(NULL, &request, trace->file, &remaining, 1,
                             (int64_t)(trace->size + written_size), NULL);
    if (result <= 0)
      return result < 0 ? result : UV_EIO;
    written_size += (size_t)result;
  }
  return 0;
}

// After a failed write, tries to restore the file to its content after the last successful flush.
static void restore_trailer(gy_trace_file_t* trace) {
  uv_fs_t request;
  if (write_at_end(trace, JSON_TRAILER, strlen(JSON_TRAILER)) != UV_EBADF)
    uv_fs_ftruncate(NULL, &request, trace->file, (int64_t)(trace->size + strlen(JSON_TRAILER)),
                    NULL);
}

void gy_trace_file_flush(gy_trace_file_t* trace) {
  size_t length = trace->buffered_size;
  if (length > 0 && trace->error == 0) {
    append_format(trace, JSON_TRAILER);
    trace->error = write_at_end(trace, trace->buffer, trace->buffered_size);
    if (trace->error == 0) {
      trace->size += length;
    } else if (trace->size > 0 && trace->error != UV_EBADF) {
      restore_trailer(trace);
    }
  }
  trace->buffered_size = 0;
}

static void begin_instant_event(gy_trace_file_t* trace, const char* name, uint64_t time) {
  begin_entry(trace, 'i', 0);
  append_time(trace, "ts", time - trace->origin_time);
  append_format(trace, ",\"s\":\"p\",\"name\":\"%s\"", name);
}

// Ensures that the buffer has MAX_ENTRY_SIZE free bytes. Returns false after a write error, or once
// the file has reached `max_bytes`.
static bool reserve_entry(gy_trace_file_t* trace, uint64_t time) {
  if (trace->buffered_size + MAX_ENTRY_SIZE > sizeof trace->buffer)
    gy_trace_file_flush(trace);
  if (trace->error == 0 && trace->size + trace->buffered_size >= trace->max_bytes) {
    begin_instant_event(trace, "size limit reached", time);
    append_format(trace, "}");
    gy_trace_file_flush(trace);
    trace->error = trace->error < 0 ? trace->error : UV_EFBIG;
  }
  return trace->error == 0;
}

// Returns the track of the event's thread. Tracks are numbered from 1, and the kind of a thread's
// first event determines its track's name.
static unsigned get_or_add_track(gy_trace_file_t* trace, const gy_trace_event_t* event) {
  for (unsigned i = 0; i < trace->track_count; i++) {
    if (uv_thread_equal(&trace->tracks[i], &event->thread))
      return i + 1;
  }
  if (trace->track_count < MAX_TRACK_COUNT) {
    trace->tracks[trace->track_count++] = event->thread;
    begin_entry(trace, 'M', trace->track_count);
    append_format(trace, ",\"name\":\"thread_name\",\"args\":{\"name\":\"");
    if (event->kind != TRACE_JOB && event->kind != TRACE_FLOW_RUN)
      append_format(trace, "loop\"}}");
    else if (event->worker_number == 0)
      append_format(trace, "overflow worker\"}}");
    else
      append_format(trace, "worker %u\"}}", event->worker_number);
  }
  return trace->track_count;
}

// A labelled event is named by its label, and has its function or operation as an argument.
static void append_slice(gy_trace_file_t* trace, const gy_trace_event_t* event, unsigned track) {
  static const char* const categories[] = {[TRACE_PHASE] = "phase",
                                           [TRACE_CALLBACK] = "callback",
                                           [TRACE_SPAN] = "span",
                                           [TRACE_JOB] = "job",
                                           [TRACE_FLOW_SUBMIT] = "submit",
                                           [TRACE_FLOW_RUN] = "label",
                                           [TRACE_FLOW_COMPLETE] = "complete"};
  const char* name = gy_symbol_cache_resolve(&trace->symbols, event->label);
  begin_entry(trace, 'X', track);
  append_time(trace, "ts", subtract_saturating(event->start_time, trace->origin_time));
  append_time(trace, "dur", subtract_saturating(event->end_time, event->start_time));
  append_format(trace, ",\"cat\":\"%s\",\"name\":\"", categories[event->kind]);
  append_escaped(trace, event->text != NULL ? event->text->bytes : name);
  if (event->text == NULL || event->kind == TRACE_SPAN) {
    append_format(trace, "\"}");
    return;
  }
  append_format(trace, "\",\"args\":{\"function\":\"");
  append_escaped(trace, name);
  append_format(trace, "\"}}");
}

// A viewer binds each step to the slice that encloses its timestamp.
static void append_flow_step(gy_trace_file_t* trace, const gy_trace_event_t* event,
                             unsigned track) {
  trace->flow_count += event->kind == TRACE_FLOW_SUBMIT;
  begin_entry(trace, "stf"[event->kind - TRACE_FLOW_SUBMIT], track);
  append_time(trace, "ts", subtract_saturating(event->start_time, trace->origin_time));
  append_format(trace, ",\"cat\":\"flow\",\"name\":\"job\",\"id\":%" PRIu64 ",\"bp\":\"e\"}",
                trace->flow_count);
}

void gy_trace_file_add(gy_trace_file_t* trace, const gy_trace_event_t* event) {
  // The first step of a flow reserves space for all three, so the size limit never splits one.
  if (event->kind > TRACE_FLOW_SUBMIT ? trace->error < 0 : !reserve_entry(trace, event->end_time))
    return;
  unsigned track = get_or_add_track(trace, event);
  // The worker has recorded the slice of the run, but without the label.
  if (event->kind != TRACE_FLOW_RUN || event->text != NULL)
    append_slice(trace, event, track);
  if (event->kind >= TRACE_FLOW_SUBMIT)
    append_flow_step(trace, event, track);
}

void gy_trace_file_add_loss(gy_trace_file_t* trace, uint64_t lost_count, uint64_t time) {
  if (!reserve_entry(trace, time))
    return;
  begin_instant_event(trace, "events lost", time);
  append_format(trace, ",\"args\":{\"count\":%" PRIu64 "}}", lost_count);
}

int gy_trace_file_close(gy_trace_file_t* trace) {
  uv_fs_t request;
  int error = gy_os_file_check_identity(trace->file, &trace->identity);
  if (error != UV_EBADF)
    error = uv_fs_close(NULL, &request, trace->file, NULL);
  gy_symbol_cache_clear(&trace->symbols);
  return trace->error < 0 ? trace->error : error;
}

int gy_trace_file_open(gy_trace_file_t* trace, const char* path, int flags, uint64_t max_bytes) {
  uv_fs_t request;
  trace->file =
      uv_fs_open(NULL, &request, path, UV_FS_O_WRONLY | UV_FS_O_CREAT | flags, 0666, NULL);
  uv_fs_req_cleanup(&request);
  if (trace->file < 0)
    return trace->file;
  int error = gy_os_file_record_identity(&trace->file, &trace->identity);
  if (error < 0) {
    uv_fs_close(NULL, &request, trace->file, NULL);
    return error;
  }
  trace->error = 0;
  trace->pid = uv_os_getpid();
  trace->origin_time = uv_hrtime();
  trace->size = 0;
  trace->max_bytes = max_bytes;
  trace->flow_count = 0;
  trace->track_count = 0;
  trace->buffered_size = 0;
  gy_symbol_cache_init(&trace->symbols);

  begin_instant_event(trace, "trace started", trace->origin_time);
  append_format(trace, "}");
  trace->buffer[0] = '[';  // Replaces the comma before the first entry.
  gy_trace_file_flush(trace);
  return trace->error < 0 ? gy_trace_file_close(trace) : 0;
}
