// The idle, prepare and check phases of a loop iteration. Loop thread only.
#ifndef GY_CORE_PHASE_H
#define GY_CORE_PHASE_H

#include "core/state.h"

// `phase` is PHASE_IDLE, PHASE_PREPARE or PHASE_CHECK.
void gy_run_phase_handles(gy_core_t* core, int phase);

#endif
