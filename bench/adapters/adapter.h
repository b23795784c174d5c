/* The event-loop interface of the timer and wake-up workloads, so that each workload is written
 * once for all libraries. The adapter is selected at compile time and its functions are inline, so
 * it adds no call overhead.
 *
 * Each adapter defines the types Loop, Timer and Wakeup, and these functions:
 *   get_library_version()   returns the version string of the loaded library
 *   loop_open(is_shared)    creates a loop; `is_shared` if other threads will wake it
 *   loop_run(loop)          runs `loop` until no timer or wake-up handle is active
 *   loop_update_time(loop)  refreshes the cached time of `loop`
 *   loop_close(loop)        frees `loop`
 *   timer_open, timer_start, timer_is_active, timer_close
 *                           one-shot timers; timer_start re-arms an active timer
 *   wakeup_open, wakeup_send, wakeup_close
 *                           cross-thread wake-up handles
 *
 * The adapter calls on_timer_expired and on_wakeup_received, which the workloads define. */
#ifndef BENCH_ADAPTER_H
#define BENCH_ADAPTER_H

#ifdef PEER_ADAPTER
#include PEER_ADAPTER
#else
#include "adapters/uv.h"
#endif

#endif
