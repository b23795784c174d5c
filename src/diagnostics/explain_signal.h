// GYRE_EXPLAIN_ON: a signal makes every loop call gyre_loop_explain. Loop thread only.
#ifndef GY_DIAGNOSTICS_EXPLAIN_SIGNAL_H
#define GY_DIAGNOSTICS_EXPLAIN_SIGNAL_H

#include "core/state.h"

// Makes the new loop of `core` respond to `signum`, which is the same in every call.
int gy_explain_signal_start(gy_core_t* core, int signum);

// Called by uv_run if the loop has EXTENSION_EXPLAIN. Programs set up their signals between the
// initialization of a loop and its first run, so the process's first run catches the signal again.
void gy_explain_signal_enter_run(void);

#endif
