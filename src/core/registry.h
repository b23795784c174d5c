// The process-wide list of open loops, by which uv_run detects that a callback has closed its loop.
// Any thread.
//
// uv_loop_close frees the loop's state at once, so no flag can be left there. Nor can it set one in
// the stack frame of uv_run, which the program may have left by longjmp or an exception. It
// increments gy_close_epoch instead, and a callback's caller searches the list if that has changed.
#ifndef GY_CORE_REGISTRY_H
#define GY_CORE_REGISTRY_H

#include "core/state.h"

// Atomic: the number of loops that were closed while their uv_run had not returned.
extern size_t gy_close_epoch;

// Adds `core` to the list. Fails only if the list's lock or fork handlers cannot be created.
int gy_register_loop(gy_core_t* core);

void gy_unregister_loop(gy_core_t* core);

// Returns whether the loop whose state was at `core` when gy_close_epoch equalled `epoch` is still
// open. `core` may have been freed, and is not dereferenced.
bool gy_is_loop_registered(const gy_core_t* core, size_t epoch);

#endif
