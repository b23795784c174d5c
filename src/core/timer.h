// The timers phase of a loop iteration. Loop thread only.
#ifndef GY_CORE_TIMER_H
#define GY_CORE_TIMER_H

#include "core/state.h"

void gy_run_timers(gy_core_t* core);

// True if a referenced timer that is not yet due will expire.
bool gy_has_referenced_timer(const gy_core_t* core);

#endif
