// The tasks that run between callbacks: ticks, microtasks and immediates. Loop thread only.
//
// A task is queued exactly while its `callback` is set, and meanwhile counts as a request. A
// posted task starts to count when it is drained. Another thread may post a task as soon as its
// `callback` is clear, so clearing it is the last access.
#include "core/callback.h"
#include "core/request.h"

void gy_exit_run_if_closed(const gy_core_t* core, size_t epoch, gy_run_exit_t* run_exit) {
  if (!gy_is_loop_registered(core, epoch))
    gy_os_jump(run_exit);
}

static int enqueue_task(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback, int kind) {
  if (!gy_loop_is_open(loop) || task == NULL || callback == NULL)
    return UV_EINVAL;
  if (task->callback != NULL)
    return UV_EALREADY;
  task->loop = loop;
  task->callback = callback;
  list_append(&loop->core->tasks.queues[kind], &task->link);
  loop->core->tasks.needs_drain |= kind != TASK_IMMEDIATE;
  gy_request_begin(loop);
  return 0;
}

static gyre_task_cb dequeue_task(gyre_task_t* task) {
  gyre_task_cb callback = ATOMIC_LOAD_RELAXED(&task->callback);
  list_remove(&task->link);
  gy_request_end(task->loop);
  ATOMIC_STORE_RELEASE(&task->callback, NULL);
  return callback;
}

static gyre_task_t* get_first_task(const gy_link_t* list) {
  return CONTAINER_OF(list->next, gyre_task_t, link);
}

static void run_until_empty(gy_core_t* core, int kind) {
  while (!list_is_empty(&core->tasks.queues[kind])) {
    gyre_task_t* task = get_first_task(&core->tasks.queues[kind]);
    gyre_task_cb callback = dequeue_task(task);
    INVOKE_OBSERVED(core, callback, callback(task));
  }
}

void gy_drain_tasks(gy_core_t* core) {
  do {
    run_until_empty(core, TASK_TICK);
    run_until_empty(core, TASK_MICROTASK);
    if (core->tasks.hook != NULL && !gy_loop_has_ticks(core))
      INVOKE_OBSERVED(core, core->tasks.hook, core->tasks.hook(core->loop));
  } while (gy_loop_has_ticks(core));
  core->tasks.needs_drain = core->tasks.hook != NULL;
}

void gy_run_task_batch(gy_core_t* core, int kind, gy_link_t* batch) {
  list_append_all(batch, &core->tasks.queues[kind]);
  while (!list_is_empty(batch)) {
    gyre_task_t* task = get_first_task(batch);
    gyre_task_cb callback = dequeue_task(task);
    INVOKE_CALLBACK(core->loop, callback, task);
  }
}

int gyre_next_tick(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback) {
  return enqueue_task(loop, task, callback, TASK_TICK);
}

int gyre_microtask(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback) {
  return enqueue_task(loop, task, callback, TASK_MICROTASK);
}

int gyre_immediate(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback) {
  return enqueue_task(loop, task, callback, TASK_IMMEDIATE);
}

int gyre_task_cancel(gyre_task_t* task) {
  if (task == NULL)
    return UV_EINVAL;
  if (task->callback == NULL)
    return UV_ENOENT;
  gy_core_t* core = task->loop->core;
  gy_posted_tasks_t* posted_tasks = &core->messages.tasks;
  if (gy_posted_tasks_has_items(posted_tasks))  // `task` may still be on the senders' stack.
    gy_posted_tasks_drain(posted_tasks);
  dequeue_task(task);
  gy_posted_tasks_update_message(posted_tasks);
  gy_loop_notify_embedder(core);
  return 0;
}

void gyre_loop_set_drain_hook(uv_loop_t* loop, gyre_drain_cb drain) {
  loop->core->tasks.hook = drain;
  loop->core->tasks.needs_drain = true;
}
