// Stress scenarios for gyre_loop_post_task.
#include <sched.h>

#include "stress.h"

enum { SENDER_COUNT = 3, MAX_TASKS_PER_SENDER = 200 };

typedef struct {
  uv_thread_t thread;
  uv_loop_t* loop;
  prng_t generator;
  unsigned accepted_count;
  unsigned received_count;
} sender_t;

typedef struct {
  gyre_task_t task;
  unsigned sequence_number;
} numbered_task_t;

static uv_async_t keep_alive_handle;
static int awaited_count;  // The loop closes `keep_alive_handle` after this many more tasks.

static void receive_task(gyre_task_t* task) {
  sender_t* sender = task->data;
  REQUIRE(((numbered_task_t*)task)->sequence_number == sender->received_count);
  sender->received_count++;
  free(task);
  count_hand_off();
  if (--awaited_count == 0)
    uv_close((uv_handle_t*)&keep_alive_handle, NULL);
}

static void post_until_rejected(void* argument) {
  sender_t* sender = argument;
  for (; sender->accepted_count < MAX_TASKS_PER_SENDER; sender->accepted_count++) {
    numbered_task_t* numbered = malloc(sizeof *numbered);
    REQUIRE(numbered != NULL);
    *numbered = (numbered_task_t){{.data = sender}, sender->accepted_count};
    int status = gyre_loop_post_task(sender->loop, &numbered->task, receive_task);
    if (status < 0) {
      REQUIRE(status == UV_EINVAL);
      free(numbered);
      return;
    }
    delay_randomly(prng_next_u64(&sender->generator));
    if (prng_next_below(&sender->generator, 8) == 0)
      sched_yield();
  }
}

void post_while_closing(unsigned loop_count, prng_t* generator) {
  for (unsigned i = 0; i < loop_count; i++) {
    uv_loop_t loop;
    sender_t senders[SENDER_COUNT];
    REQUIRE(uv_loop_init(&loop) == 0);
    REQUIRE(uv_async_init(&loop, &keep_alive_handle, NULL) == 0);
    awaited_count = 1 + (int)prng_next_below(generator, 2ULL * MAX_TASKS_PER_SENDER);
    for (sender_t* sender = senders; sender < senders + SENDER_COUNT; sender++) {
      *sender = (sender_t){.loop = &loop, .generator = prng_create(prng_next_u64(generator))};
      REQUIRE(uv_thread_create(&sender->thread, post_until_rejected, sender) == 0);
    }
    do
      REQUIRE(uv_run(&loop, UV_RUN_DEFAULT) == 0);
    while (uv_loop_close(&loop) == UV_EBUSY);
    for (sender_t* sender = senders; sender < senders + SENDER_COUNT; sender++) {
      REQUIRE(uv_thread_join(&sender->thread) == 0);
      REQUIRE(sender->received_count == sender->accepted_count);
    }
  }
}

// One task that a thread posts again as soon as the loop has dequeued it.

static gyre_task_t shared_task;
static unsigned shared_run_count;

static void run_shared_task(gyre_task_t* task) {
  REQUIRE(task->loop == keep_alive_handle.loop);
  count_hand_off();
  if (++shared_run_count == MAX_TASKS_PER_SENDER)
    uv_close((uv_handle_t*)&keep_alive_handle, NULL);
}

static void post_shared_task_repeatedly(void* loop) {
  for (unsigned i = 0; i < MAX_TASKS_PER_SENDER; i++) {
    int status;
    while ((status = gyre_loop_post_task(loop, &shared_task, run_shared_task)) == UV_EALREADY)
      sched_yield();
    REQUIRE(status == 0);
  }
}

void post_shared_task(prng_t* generator) {
  uv_thread_t sender;
  shared_run_count = 0;
  init_loops(1, generator);
  REQUIRE(uv_async_init(&loop_threads->loop, &keep_alive_handle, NULL) == 0);
  REQUIRE(uv_thread_create(&sender, post_shared_task_repeatedly, &loop_threads->loop) == 0);
  run_loops(1);
  REQUIRE(uv_thread_join(&sender) == 0);
  REQUIRE(shared_run_count == MAX_TASKS_PER_SENDER);
}
