// The part of uv_run that uv_loop_close needs. Loop thread only.
#ifndef GY_LOOP_RUN_H
#define GY_LOOP_RUN_H

#include "core/state.h"

// Clears `core->run_exit` if its uv_run was abandoned during a wait, as by pthread_cancel.
void gy_end_abandoned_run(gy_core_t* core);

#endif
