/* Prints "tick", "microtask" and "immediate", the reverse of the order of queueing. */
#include <gyre.h>

static void print_task(gyre_task_t* task) {
  puts(task->data);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  gyre_task_t immediate = {.data = "immediate"};
  gyre_task_t microtask = {.data = "microtask"};
  gyre_task_t tick = {.data = "tick"};
  if (gyre_immediate(loop, &immediate, print_task) < 0 ||
      gyre_microtask(loop, &microtask, print_task) < 0 ||
      gyre_next_tick(loop, &tick, print_task) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
