// Accessors for the loop state that every subsystem uses. Loop thread only.
#include "core/state.h"

void gy_replace_extension(gy_core_t* core, int kind, gy_extension_t* extension) {
  if (core->extensions[kind] != NULL)
    core->extensions[kind]->close(core->extensions[kind]);
  core->extensions[kind] = extension;
}

int uv_loop_alive(const uv_loop_t* loop) {
  return loop->core != NULL && gy_loop_is_alive(loop->core);
}

uint64_t uv_now(const uv_loop_t* loop) {
  return loop->core->now_ms;
}

bool gy_loop_should_yield(gy_core_t* core) {
  uint64_t deadline = gy_wheel_get_lower_bound(&core->timers);
  return deadline != NO_DEADLINE && deadline <= gy_to_loop_time(core, gy_loop_read_clock(core));
}
