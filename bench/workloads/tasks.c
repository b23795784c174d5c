/* Deferred callbacks: gyre_next_tick and gyre_immediate. libuv has no task queue, so there each
 * task is a check or idle handle that stops itself in its callback. An operation is one
 * callback. */
#include "workloads/extensions.h"

typedef struct {
  gyre_task_t gyre_task;
  uv_check_t check;
  uv_idle_t idle;
} Task;

static bool is_gyre;
static Task* tasks;
static size_t task_count;
static uint64_t queued_count;
static uint64_t completed_count;

static void create_tasks(size_t count) {
  is_gyre = is_library_gyre();
  task_count = count;
  tasks = allocate_array(count, sizeof *tasks);
  for (size_t i = 0; i < count; i++) {
    REQUIRE_OK(uv_check_init(uv_default_loop(), &tasks[i].check));
    REQUIRE_OK(uv_idle_init(uv_default_loop(), &tasks[i].idle));
    tasks[i].idle.data = &tasks[i];
  }
}

static void run_tasks(void) {
  meter_start();
  run_and_close_loop(uv_default_loop());
  REQUIRE(completed_count == queued_count);
  free(tasks);
}

static void on_tick(gyre_task_t* task) {
  completed_count++;
}

static void on_check(uv_check_t* check) {
  completed_count++;
  REQUIRE_OK(uv_check_stop(check));
}

static void queue_ticks(uv_idle_t* idle) {
  REQUIRE(completed_count == queued_count);
  if (queued_count > 0 && !meter_count_operations((int64_t)task_count)) {
    REQUIRE_OK(uv_idle_stop(idle));
    return;
  }
  for (Task* task = tasks; task < tasks + task_count; task++, queued_count++) {
    REQUIRE_OK(is_gyre ? gyre_next_tick(idle->loop, &task->gyre_task, on_tick)
                       : uv_check_start(&task->check, on_check));
  }
}

void measure_tasks_ticks(size_t tasks_per_iteration) {
  create_tasks(tasks_per_iteration);
  REQUIRE_OK(uv_idle_start(&tasks->idle, queue_ticks));
  run_tasks();
}

static void queue_immediate(Task* task);

static void complete_immediate(Task* task) {
  completed_count++;
  if (meter_count_operations(1)) {
    queue_immediate(task);
  }
}

static void on_immediate(gyre_task_t* task) {
  complete_immediate((Task*)task);
}

static void on_idle(uv_idle_t* idle) {
  REQUIRE_OK(uv_idle_stop(idle));
  complete_immediate(idle->data);
}

static void queue_immediate(Task* task) {
  queued_count++;
  REQUIRE_OK(is_gyre ? gyre_immediate(uv_default_loop(), &task->gyre_task, on_immediate)
                     : uv_idle_start(&task->idle, on_idle));
}

void measure_tasks_immediates(size_t chain_count) {
  create_tasks(chain_count);
  for (size_t i = 0; i < chain_count; i++) {
    queue_immediate(&tasks[i]);
  }
  run_tasks();
}
