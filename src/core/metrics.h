// Accounting for uv_metrics_idle_time. Loop thread only.
#ifndef GY_CORE_METRICS_H
#define GY_CORE_METRICS_H

#include "core/state.h"

// Called before and after a wait. A second call of gy_metrics_end_idle does nothing.
void gy_metrics_begin_idle(gy_core_t* core, uint64_t now);
void gy_metrics_end_idle(gy_core_t* core, uint64_t now);

// For a simulated loop, whose waits take no time between their start and their end.
void gy_metrics_add_idle(gy_core_t* core, uint64_t duration_ns);

#endif
