// Platform interface: clocks. The platform also defines uv_hrtime. Any thread.
#ifndef GY_OS_CLOCK_H
#define GY_OS_CLOCK_H

#include "uv.h"

// Stores the wall-clock time since the Unix epoch in `*time`.
int gy_os_get_realtime(uv_timespec64_t* time);

#endif
