// Implements core/label.h, gyre_handle_set_label and spans. Loop thread only.
//
// The loop owns the labels of the callbacks in progress, because a callback may never return.
#include "core/label.h"

#include <string.h>

#include "base/hash_table.h"
#include "base/memory.h"
#include "core/observe.h"

typedef struct {
  gy_table_entry_t entry;
  gy_text_t* text;
} label_entry_t;

// A span or a labelled callback that is in progress.
typedef struct frame_s {
  struct frame_s* outer;
  gy_text_t* text;
  bool is_span;
  uint64_t start_time;
} frame_t;

typedef struct {
  gy_extension_t extension;
  gy_table_t table;  // Empty when the loop closes.
  const void* ended_subject;
  gy_text_t* ended_text;
  frame_t* top_frame;
  size_t frame_count;
  size_t scope;  // How many frames are older than the current callback.
} label_state_t;

// Truncates `label` at the start of a UTF-8 sequence.
static gy_text_t* create_text(const char* label) {
  size_t length = 0;
  while (length < GYRE_MAX_LABEL_LENGTH && label[length] != '\0')
    length++;
  for (int i = 0; i < 3 && length > GYRE_MAX_LABEL_LENGTH - 3 && (label[length] & 0xC0) == 0x80;
       i++)
    length--;
  gy_text_t* text = gy_malloc(sizeof *text + length + 1);
  if (text != NULL) {
    text->reference_count = 1;
    memcpy(text->bytes, label, length);
    text->bytes[length] = '\0';
  }
  return text;
}

gy_text_t* gy_text_retain(gy_text_t* text) {
  if (text != NULL)
    ATOMIC_ADD(&text->reference_count, 1);
  return text;
}

void gy_text_release(gy_text_t* text) {
  if (text != NULL && ATOMIC_SUBTRACT(&text->reference_count, 1) == 1)
    gy_free(text);
}

static label_state_t* get_state(const gy_core_t* core) {
  return (label_state_t*)core->extensions[EXTENSION_LABELS];
}

// Returns false if memory is exhausted.
static bool push_frame(label_state_t* state, gy_text_t* text, bool is_span) {
  frame_t* frame = gy_malloc(sizeof *frame);
  if (frame == NULL)
    return false;
  *frame = (frame_t){state->top_frame, gy_text_retain(text), is_span, is_span ? uv_hrtime() : 0};
  state->top_frame = frame;
  state->frame_count++;
  return true;
}

static void pop_frame(label_state_t* state) {
  frame_t* frame = state->top_frame;
  state->top_frame = frame->outer;
  state->frame_count--;
  gy_text_release(frame->text);
  gy_free(frame);
}

static void close_labels(gy_extension_t* extension) {
  label_state_t* state = (label_state_t*)extension;
  while (state->top_frame != NULL)
    pop_frame(state);
  gy_text_release(state->ended_text);
  gy_free(state);
}

static label_state_t* get_or_create_state(gy_core_t* core) {
  label_state_t* state = get_state(core);
  if (state == NULL && (state = gy_calloc(1, sizeof *state)) != NULL) {
    state->extension.close = close_labels;
    gy_table_init(&state->table);
    core->extensions[EXTENSION_LABELS] = &state->extension;
  }
  return state;
}

// Handles and requests.

static label_entry_t* find_entry(const label_state_t* state, const void* subject) {
  if (state == NULL)
    return NULL;
  return (label_entry_t*)gy_table_find(&state->table, gy_table_hash_address(subject), NULL);
}

// Returns the entry's reference to its text, or NULL if `subject` has no entry.
static gy_text_t* remove_entry(label_state_t* state, const void* subject) {
  label_entry_t* entry = find_entry(state, subject);
  if (entry == NULL)
    return NULL;
  gy_text_t* text = entry->text;
  gy_table_remove(&state->table, &entry->entry);
  gy_free(entry);
  return text;
}

int gy_set_label(gy_core_t* core, const void* subject, const char* label) {
  label_entry_t* entry = NULL;
  if (label != NULL && label[0] != '\0') {
    entry = get_or_create_state(core) != NULL ? gy_malloc(sizeof *entry) : NULL;
    if (entry == NULL || (entry->text = create_text(label)) == NULL) {
      gy_free(entry);
      return UV_ENOMEM;
    }
  }
  gy_text_release(remove_entry(get_state(core), subject));
  if (entry != NULL)
    gy_table_add(&get_state(core)->table, &entry->entry, gy_table_hash_address(subject));
  return 0;
}

gy_text_t* gy_get_label(const gy_core_t* core, const void* subject) {
  const label_entry_t* entry = find_entry(get_state(core), subject);
  return entry != NULL ? entry->text : NULL;
}

int gyre_handle_set_label(uv_handle_t* handle, const char* label) {
  if (handle == NULL || !gy_loop_is_open(handle->loop) || !list_is_linked(&handle->loop_link))
    return UV_EINVAL;
  return gy_set_label(handle->loop->core, handle, label);
}

void gy_discard_ended_label(gy_core_t* core) {
  gy_text_release(get_state(core)->ended_text);
  get_state(core)->ended_text = NULL;
}

void gy_end_label(gy_core_t* core, const void* subject) {
  label_state_t* state = get_state(core);
  gy_discard_ended_label(core);
  state->ended_subject = subject;
  state->ended_text = remove_entry(state, subject);
  if (!gy_is_observed())
    gy_discard_ended_label(core);
}

// Callbacks and spans.

gy_text_t* gy_get_current_label(const gy_core_t* core) {
  const label_state_t* state = get_state(core);
  return state != NULL && state->frame_count > state->scope ? state->top_frame->text : NULL;
}

size_t gy_begin_label_scope(gy_core_t* core, const void* subject) {
  label_state_t* state = get_state(core);
  size_t outer_scope = state->scope;
  state->scope = state->frame_count;
  bool has_ended = state->ended_text != NULL && state->ended_subject == subject;
  gy_text_t* text = has_ended ? state->ended_text : gy_get_label(core, subject);
  if (text != NULL)
    push_frame(state, text, false);
  gy_discard_ended_label(core);
  return outer_scope;
}

static bool has_open_span(const label_state_t* state) {
  return state->frame_count > state->scope && state->top_frame->is_span;
}

static void end_span(gy_core_t* core, uint64_t now) {
  label_state_t* state = get_state(core);
  gy_observe_span_end(core, state->top_frame->text, state->top_frame->start_time, now);
  pop_frame(state);
}

void gy_end_open_spans(gy_core_t* core, uint64_t now) {
  while (has_open_span(get_state(core)))
    end_span(core, now);
}

void gy_end_label_scope(gy_core_t* core, size_t outer_scope) {
  label_state_t* state = get_state(core);
  while (state->frame_count > state->scope)
    pop_frame(state);
  state->scope = outer_scope;
}

int gyre_trace_begin_span(uv_loop_t* loop, const char* label) {
  if (!gy_loop_is_open(loop) || label == NULL)
    return UV_EINVAL;
  if (!gy_is_observed())
    return 0;
  label_state_t* state = get_or_create_state(loop->core);
  gy_text_t* text = state != NULL ? create_text(label) : NULL;
  bool is_pushed = text != NULL && push_frame(state, text, true);
  gy_text_release(text);
  if (!is_pushed)
    return UV_ENOMEM;
  gy_observe_label_change(loop->core);
  return 0;
}

void gyre_trace_end_span(uv_loop_t* loop) {
  if (!gy_loop_is_open(loop) || !gy_has_labels(loop->core) || !has_open_span(get_state(loop->core)))
    return;
  end_span(loop->core, uv_hrtime());
  gy_observe_label_change(loop->core);
}
