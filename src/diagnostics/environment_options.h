// Diagnostics that environment variables enable. Loop thread only.
#ifndef GY_DIAGNOSTICS_ENVIRONMENT_OPTIONS_H
#define GY_DIAGNOSTICS_ENVIRONMENT_OPTIONS_H

#include "uv.h"

// Applies GYRE_TRACE, GYRE_WATCHDOG, GYRE_EXPLAIN_ON and GYRE_STATS to a new loop.
void gy_apply_environment_options(uv_loop_t* loop);

#endif
