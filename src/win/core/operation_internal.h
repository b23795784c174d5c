// Declarations shared by operation.c and operation_thread.c. Loop thread only.
#ifndef GY_WIN_CORE_OPERATION_INTERNAL_H
#define GY_WIN_CORE_OPERATION_INTERNAL_H

#include "win/core/loop.h"
#include "win/core/operation.h"

// Values of `operation->state`. Each comment gives the value of `operation->target` in that state.
enum {
  IDLE,
  PENDING_ON_PORT,   // The handle of the overlapped call.
  PENDING_ON_EVENT,  // The handle of the overlapped call.
  WAITING,           // Unused.
  RUNNING,           // The thread's handle while it is inside `work`. Guarded by `lock`.
  COMPLETED,         // Unused.
};

void gy_operation_start(gy_operation_t* operation, uint8_t state);
void gy_operation_mark_completed(gy_operation_t* operation, DWORD error);

// Cancels an operation in the RUNNING state.
void gy_operation_interrupt(gy_operation_t* operation);

#endif
