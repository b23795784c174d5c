// The wait phase of a loop iteration. Loop thread only.
#ifndef GY_LOOP_WAIT_H
#define GY_LOOP_WAIT_H

#include "core/state.h"

// Returns the number of events in the poller's batch. The loop's time is current on entry and on
// return.
unsigned gy_wait_for_events(gy_core_t* core);

#endif
