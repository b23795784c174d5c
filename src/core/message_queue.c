// The protocol by which a loop sleeps and a sender wakes it.
//
// A sender accesses the loop after its push only if that push found the queue parked. The loop
// counts each such sender when it fails to unpark the queue itself, so it knows how many to wait
// for before its memory is freed.
#include "core/message_queue.h"

#include "core/state.h"
#include "os/loop.h"
#include "os/thread.h"

void gy_message_queue_init(gy_message_queue_t* queue) {
  *queue = (gy_message_queue_t){0};
  list_init(&queue->drained);
  list_init(&queue->delivering);
}

void gy_message_queue_close(gy_message_queue_t* queue) {
  gy_message_queue_unpark(queue);
  while (ATOMIC_LOAD(&queue->finished_wakeup_count) != queue->started_wakeup_count)
    gy_os_thread_yield();
}

void gy_message_queue_after_fork(gy_message_queue_t* queue) {
  gy_message_queue_unpark(queue);
  gy_message_queue_drain(queue);
  ATOMIC_STORE(&queue->finished_wakeup_count, queue->started_wakeup_count);
  ATOMIC_STORE(&queue->pending_wakeup_count, 0);
}

void gy_message_queue_wake(gy_core_t* core) {
  int cancellation_state = gy_os_thread_disable_cancellation();
  gy_os_loop_wake(core);
  ATOMIC_ADD(&core->messages.finished_wakeup_count, 1);
  gy_os_thread_restore_cancellation(cancellation_state);
}

void gy_message_post(gy_core_t* core, gy_message_t* message) {
  if (mpsc_push(&core->messages.posted, &message->link))
    gy_message_queue_wake(core);
}

// A worker that is still inside a wake-up after the loop has gone back to sleep was preempted by
// the loop. Waking the loop again would only preempt the next worker, at two context switches for
// each job. So the wake-up is left to the first worker, which is runnable and cannot block.
void gy_message_post_completion(gy_core_t* core, gy_message_t* message) {
  gy_message_queue_t* queue = &core->messages;
  if (!mpsc_push(&queue->posted, &message->link))
    return;
  uint32_t count = ATOMIC_ADD(&queue->pending_wakeup_count, 1) == 0 ? 1 : 0;
  for (; count > 0; count = ATOMIC_SUBTRACT(&queue->pending_wakeup_count, count) - count)
    gy_os_loop_wake(core);
  ATOMIC_ADD(&queue->finished_wakeup_count, 1);
}

bool gy_message_queue_park(gy_message_queue_t* queue) {
  INVARIANT(!queue->is_parked);
  // Tasks are parked first: a post must wake the embedder of a loop that is not alive, even if that
  // loop has a message for an unreferenced handle.
  queue->is_parked = gy_posted_tasks_park(&queue->tasks) && list_is_empty(&queue->drained) &&
                     mpsc_park(&queue->posted);
  return queue->is_parked;
}

void gy_message_queue_unpark(gy_message_queue_t* queue) {
  if (queue->is_parked && !mpsc_unpark(&queue->posted))
    queue->started_wakeup_count++;
  queue->is_parked = false;
}
