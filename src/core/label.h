// The labels of a loop's handles, requests and spans. Loop thread only, unless noted.
//
// The public structs have no space for a label, so a loop that uses any has a table by address. An
// entry exists only while its handle is open or its request is in flight.
#ifndef GY_CORE_LABEL_H
#define GY_CORE_LABEL_H

#include "core/state.h"

enum { LABEL_SIZE = GYRE_MAX_LABEL_LENGTH + 1 };

// An immutable string that threads can share.
typedef struct {
  unsigned reference_count;  // Atomic.
  char bytes[];
} gy_text_t;

// These two accept NULL. Any thread.
gy_text_t* gy_text_retain(gy_text_t* text);
void gy_text_release(gy_text_t* text);

// Sets the label of the handle or request at `subject`. A NULL or empty `label` removes it.
int gy_set_label(gy_core_t* core, const void* subject, const char* label);

// Returns the label of `subject`, or NULL. The caller gets no reference.
gy_text_t* gy_get_label(const gy_core_t* core, const void* subject);

// Returns the label of the current callback's innermost span, or else of its subject, or NULL.
gy_text_t* gy_get_current_label(const gy_core_t* core);

static inline bool gy_has_labels(const gy_core_t* core) {
  return UNLIKELY(core->extensions[EXTENSION_LABELS] != NULL);
}

// The remaining functions need gy_has_labels.

// Removes the label of `subject`, which has ended. Its last callback still gets the label.
void gy_end_label(gy_core_t* core, const void* subject);

// For core/observe.c. Each callback has a scope, which holds the label of `subject` and the spans
// that the callback begins. The result of gy_begin_label_scope is the argument `outer_scope`.
size_t gy_begin_label_scope(gy_core_t* core, const void* subject);
void gy_end_open_spans(gy_core_t* core, uint64_t now);
void gy_end_label_scope(gy_core_t* core, size_t outer_scope);

// Discards what gy_end_label has kept for a callback that was not called.
void gy_discard_ended_label(gy_core_t* core);

#endif
