// gyre_loop_post_task, and the loop's side of its protocol.
//
// A sender accesses the loop after its push only if that push found the stack parked. The drain
// that takes its task counts it in `started_wakeup_count`, and the loop cannot close before that
// drain, so uv_loop_close waits for every such sender.
#include "core/posted_tasks.h"

#include "core/callback.h"

static gy_core_t* get_core(gy_posted_tasks_t* tasks) {
  return CONTAINER_OF(tasks, gy_core_t, messages.tasks);
}

static gy_link_t* get_newest_link(uintptr_t stack) {
  return stack > STACK_PARKED ? (gy_link_t*)stack : NULL;  // NOLINT(performance-no-int-to-ptr)
}

// Returns the previous value of the stack. Accesses neither argument once `link` is visible.
static uintptr_t push_unless_closed(uv_loop_t* loop, gy_link_t* link) {
  uintptr_t stack = ATOMIC_LOAD_RELAXED(&loop->posted_tasks);
  do {
    link->next = get_newest_link(stack);
  } while (stack != STACK_CLOSED &&
           !ATOMIC_COMPARE_EXCHANGE(&loop->posted_tasks, &stack, (uintptr_t)link));
  return stack;
}

int gyre_loop_post_task(uv_loop_t* loop, gyre_task_t* task, gyre_task_cb callback) {
  if (loop == NULL || task == NULL || callback == NULL)
    return UV_EINVAL;
  if (ATOMIC_LOAD(&task->callback) != NULL)
    return UV_EALREADY;
  ATOMIC_STORE_RELAXED(&task->callback, callback);
  uv_loop_t* previous_loop = task->loop;
  if (previous_loop != loop)  // The callback of the previous post may still be reading it.
    task->loop = loop;

  uintptr_t stack = push_unless_closed(loop, &task->link);
  if (stack == STACK_PARKED)
    gy_message_queue_wake(loop->core);
  if (stack != STACK_CLOSED)
    return 0;
  if (previous_loop != loop)
    task->loop = previous_loop;
  ATOMIC_STORE(&task->callback, NULL);
  return UV_EINVAL;
}

static void run_posted_tasks(gy_message_t* message) {
  gy_posted_tasks_t* tasks = CONTAINER_OF(message, gy_posted_tasks_t, message);
  gy_core_t* core = get_core(tasks);
  core->wait.has_received_async = true;
  // While the batch runs, the message stays first in the queue, so a nested uv_run resumes it.
  list_prepend(&core->messages.delivering, &message->link);
  gy_run_task_batch(core, TASK_POSTED, &tasks->batch);
  list_remove(&message->link);
  gy_posted_tasks_update_message(tasks);
}

void gy_posted_tasks_open(gy_posted_tasks_t* tasks, uv_loop_t* loop) {
  static const gy_message_type_t message_type = {run_posted_tasks};
  *tasks = (gy_posted_tasks_t){.stack = &loop->posted_tasks, .message.type = &message_type};
  list_init(&tasks->message.link);
  list_init(&tasks->batch);
  ATOMIC_STORE(tasks->stack, STACK_EMPTY);
}

bool gy_posted_tasks_close(gy_posted_tasks_t* tasks) {
  uintptr_t expected = tasks->is_parked ? STACK_PARKED : STACK_EMPTY;
  return ATOMIC_COMPARE_EXCHANGE(tasks->stack, &expected, STACK_CLOSED);
}

bool gy_posted_tasks_park(gy_posted_tasks_t* tasks) {
  if (tasks->is_parked)
    return !gy_posted_tasks_has_items(tasks);
  uintptr_t expected = STACK_EMPTY;
  tasks->is_parked = ATOMIC_COMPARE_EXCHANGE(tasks->stack, &expected, STACK_PARKED);
  return tasks->is_parked;
}

void gy_posted_tasks_drain(gy_posted_tasks_t* tasks) {
  gy_core_t* core = get_core(tasks);
  gy_link_t* newest = get_newest_link(ATOMIC_EXCHANGE(tasks->stack, STACK_EMPTY));
  core->messages.started_wakeup_count += tasks->is_parked;
  tasks->is_parked = false;
  gy_link_t* successor = &core->tasks.queues[TASK_POSTED];
  for (gy_link_t* link = newest; link != NULL;) {
    gy_link_t* older = link->next;
    list_append(successor, link);
    core->loop->active_reqs.count++;
    successor = link;
    link = older;
  }
  gy_posted_tasks_update_message(tasks);
}

void gy_posted_tasks_update_message(gy_posted_tasks_t* tasks) {
  gy_core_t* core = get_core(tasks);
  // The message goes first: a task precedes its sender's later async sends and job completion.
  if (list_is_empty(&core->tasks.queues[TASK_POSTED]) && list_is_empty(&tasks->batch))
    list_remove(&tasks->message.link);
  else if (!list_is_linked(&tasks->message.link))
    list_prepend(&core->messages.drained, &tasks->message.link);
}
