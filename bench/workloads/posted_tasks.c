/* Tasks that other threads post to a loop: gyre_loop_post_task. With libuv the program has its own
 * queue: an intrusive list under a mutex, and an async handle that is sent only when the list was
 * empty. The loop takes the whole list at once. Neither side allocates. An operation is one task.
 */
#include <stdatomic.h>

#include "harness/arrivals.h"
#include "workloads/extensions.h"

/* A sender reuses a ring of tasks, and blocks while all of its chunks are in flight. */
enum { CHUNK_TASK_COUNT = 1024, CHUNK_COUNT = 4, CACHE_LINE_PAIR_SIZE = 128 };

typedef struct Task {
  gyre_task_t gyre_task;  // With libuv only `data` is used. It points to the Sender.
  struct Task* next;
  void (*callback)(gyre_task_t* task);
  uint64_t sequence_number;
} Task;

typedef struct {
  Task tasks[CHUNK_COUNT * CHUNK_TASK_COUNT];
  uv_thread_t thread;
  uv_sem_t free_chunks;
  uint64_t received_count;  // Loop thread only.
} Sender;

static struct {
  alignas(CACHE_LINE_PAIR_SIZE) uv_mutex_t mutex;
  Task* head;
  Task** tail;
  alignas(CACHE_LINE_PAIR_SIZE) uv_async_t async;  // With Gyre it only keeps the loop alive.
} queue;

static bool is_gyre;
static uv_loop_t* loop;
static Sender* senders;
static size_t sender_count;
static size_t finished_sender_count;
static atomic_bool should_stop;
static ArrivalSchedule sender_schedule;
static ArrivalSchedule receiver_schedule;

static void post_with_mutex(Task* task, gyre_task_cb callback) {
  task->next = nullptr;
  task->callback = callback;
  uv_mutex_lock(&queue.mutex);
  bool was_empty = queue.head == nullptr;
  *queue.tail = task;
  queue.tail = &task->next;
  uv_mutex_unlock(&queue.mutex);
  if (was_empty) {
    REQUIRE_OK(uv_async_send(&queue.async));
  }
}

static void run_queued_tasks(uv_async_t* async) {
  uv_mutex_lock(&queue.mutex);
  Task* task = queue.head;
  queue.head = nullptr;
  queue.tail = &queue.head;
  uv_mutex_unlock(&queue.mutex);
  for (Task* next; task != nullptr; task = next) {
    next = task->next;
    task->callback(&task->gyre_task);
  }
}

static void post_task(Sender* sender, uint64_t sequence_number, gyre_task_cb callback) {
  if (sequence_number % CHUNK_TASK_COUNT == 0) {
    uv_sem_wait(&sender->free_chunks);
  }
  Task* task = &sender->tasks[sequence_number % (CHUNK_COUNT * CHUNK_TASK_COUNT)];
  task->gyre_task.data = sender;
  task->sequence_number = sequence_number;
  if (is_gyre) {
    REQUIRE_OK(gyre_loop_post_task(loop, &task->gyre_task, callback));
  } else {
    post_with_mutex(task, callback);
  }
}

static void receive_task(gyre_task_t* task) {
  Sender* sender = task->data;
  REQUIRE(((Task*)task)->sequence_number == sender->received_count);
  if (++sender->received_count % CHUNK_TASK_COUNT == 0) {
    uv_sem_post(&sender->free_chunks);
  }
}

static void on_last_task(gyre_task_t* task) {
  receive_task(task);
  if (++finished_sender_count < sender_count) {
    return;
  }
  for (size_t i = 0; i < sender_count; i++) {
    REQUIRE_OK(uv_thread_join(&senders[i].thread));  // Its last send must precede uv_close.
    uv_sem_destroy(&senders[i].free_chunks);
  }
  close_handles(loop);
}

static void run_senders(size_t thread_count, uv_thread_cb run_sender) {
  is_gyre = is_library_gyre();
  loop = uv_default_loop();
  queue.tail = &queue.head;
  REQUIRE_OK(uv_mutex_init(&queue.mutex));
  REQUIRE_OK(uv_async_init(loop, &queue.async, run_queued_tasks));
  sender_count = thread_count;
  senders = allocate_array(sender_count, sizeof *senders);
  for (size_t i = 0; i < sender_count; i++) {
    REQUIRE_OK(uv_sem_init(&senders[i].free_chunks, CHUNK_COUNT));
    REQUIRE_OK(uv_thread_create(&senders[i].thread, run_sender, &senders[i]));
  }
  run_and_close_loop(loop);
  uv_mutex_destroy(&queue.mutex);
  free(senders);
}

static void on_counted_task(gyre_task_t* task) {
  receive_task(task);
  if (!meter_count_operations(1)) {
    atomic_store(&should_stop, true);
  }
}

static void post_at_full_rate(void* sender) {
  uint64_t sequence_number = 0;
  while (sequence_number % CHUNK_TASK_COUNT != 0 || !atomic_load(&should_stop)) {
    post_task(sender, sequence_number++, on_counted_task);
  }
  post_task(sender, sequence_number, on_last_task);
}

void measure_posted_tasks(size_t thread_count) {
  meter_start();
  run_senders(thread_count, post_at_full_rate);
}

static void on_scheduled_task(gyre_task_t* task) {
  receive_task(task);
  record_completion(&receiver_schedule, pop_arrival(&receiver_schedule));
}

static void post_on_schedule(void* sender) {
  uint64_t sequence_number = 0;
  while (wait_for_arrival(&sender_schedule)) {
    post_task(sender, sequence_number++, on_scheduled_task);
  }
  post_task(sender, sequence_number, on_last_task);
}

void measure_open_loop_posts_fixed(size_t rate) {
  sender_schedule = receiver_schedule = create_arrival_schedule(ARRIVALS_FIXED, rate);
  run_senders(1, post_on_schedule);
}
