// Tasks that other threads post to a loop. Everything but posting belongs to the loop's thread.
//
// Senders push onto a stack, the word `posted_tasks` of the uv_loop_t. That memory is the caller's
// and outlives `core`, so one compare-and-swap publishes a task, tests whether the loop is closed,
// and tests whether to wake it. The message queue parks and drains this stack along with its own.
#ifndef GY_CORE_POSTED_TASKS_H
#define GY_CORE_POSTED_TASKS_H

#include "base/atomic.h"
#include "base/list.h"
#include "uv.h"

// The values of an empty stack. Any other value is the address of the newest task's link. A
// zero-initialized uv_loop_t is closed.
enum { STACK_CLOSED, STACK_EMPTY, STACK_PARKED };

typedef struct {
  uintptr_t* stack;  // Points to the atomic word in the uv_loop_t.
  // Set from parking until the next drain of a task. A wake-up for another reason leaves the stack
  // parked, so a loop that receives no tasks never writes to it again.
  bool is_parked;
  gy_message_t message;  // In the message queue while there are drained tasks, which it runs.
  gy_link_t batch;       // The remainder of the current poll phase's tasks.
} gy_posted_tasks_t;

// Starts accepting tasks, so `loop` must be ready for a wake-up.
void gy_posted_tasks_open(gy_posted_tasks_t* tasks, uv_loop_t* loop);

// Stops accepting tasks. Returns false, and changes nothing, if the stack has a task.
bool gy_posted_tasks_close(gy_posted_tasks_t* tasks);

// Makes the next sender wake the poller. Returns false if the stack has a task.
bool gy_posted_tasks_park(gy_posted_tasks_t* tasks);

// Moves the tasks of the stack, which is not empty, to the loop's TASK_POSTED queue.
void gy_posted_tasks_drain(gy_posted_tasks_t* tasks);

// Queues or withdraws `tasks->message`. Call this after a change to the TASK_POSTED queue.
void gy_posted_tasks_update_message(gy_posted_tasks_t* tasks);

static inline bool gy_posted_tasks_has_items(const gy_posted_tasks_t* tasks) {
  return ATOMIC_LOAD(tasks->stack) > STACK_PARKED;
}

#endif
