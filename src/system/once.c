// One-time initialization that is retried until it succeeds. Any thread.
//
// While the initializer runs, the guard contains the process ID. A forked child therefore sees a
// different ID, and knows that the initializing thread exists only in the parent.
#include "system/once.h"

#include "base/atomic.h"
#include "base/base.h"
#include "os/thread.h"
#include "uv.h"

enum { UNINITIALIZED = 0, INITIALIZED = -1 };

int gy_run_once(gy_once_t* guard, int (*initialize)(void)) {
  for (gy_once_t state; (state = ATOMIC_LOAD(guard)) != INITIALIZED;) {
    gy_once_t pid = (gy_once_t)uv_os_getpid();
    if (state == pid) {
      WITHOUT_CANCELLATION(gy_os_thread_sleep(10 * NS_PER_US));
    } else if (ATOMIC_COMPARE_EXCHANGE(guard, &state, pid)) {
      int error = initialize();
      ATOMIC_STORE(guard, error == 0 ? INITIALIZED : UNINITIALIZED);
      return error;
    }
  }
  return 0;
}
