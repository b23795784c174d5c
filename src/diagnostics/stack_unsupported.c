// For systems that cannot give a thread's stack without stopping or signalling that thread.
#include "os/observe.h"

uint64_t gy_os_get_thread_id(void) {
  return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): other platforms write `functions`.
int gy_os_capture_stack(uint64_t thread_id, uintptr_t* functions, int capacity) {
  (void)thread_id, (void)functions, (void)capacity;
  return UV_ENOSYS;
}

bool gy_os_find_module_without_lock(uintptr_t address, gy_symbol_location_t* location) {
  (void)address, (void)location;
  return false;
}
