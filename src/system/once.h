// Process-wide initialization that can fail. Unlike with uv_once, the next call retries after a
// failure. Any thread.
#ifndef GY_SYSTEM_ONCE_H
#define GY_SYSTEM_ONCE_H

#include <stdint.h>

// Must be zero-initialized.
typedef int32_t gy_once_t;

// Calls `initialize`, on one thread at a time, unless an earlier call with `guard` succeeded.
// Returns 0 or the error of `initialize`.
int gy_run_once(gy_once_t* guard, int (*initialize)(void));

#endif
