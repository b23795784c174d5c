// Simulated loops on several threads. They share a pool with each other and with a real loop, and
// wake each other through async handles while they jump, run jobs or sleep.
#include "stress/stress.h"

enum { LOOP_COUNT = 3, JOBS_PER_LOOP = 100 };

typedef struct {
  uv_work_t request;
  uv_async_t async;
  uv_timer_t timer;
  unsigned completed_count;
} participant_t;

static participant_t participants[LOOP_COUNT];
static gyre_pool_t pool;
static unsigned run_count;  // Atomic.

static void* create_counter(gyre_pool_t* owner) {
  unsigned* counter = calloc(1, sizeof *counter);
  REQUIRE(counter != NULL);
  return counter;
}

static void free_counter(gyre_pool_t* owner, void* counter) {
  ATOMIC_ADD(&run_count, *(unsigned*)counter);
  free(counter);
}

// ThreadSanitizer reports a race here if two threads ever share a worker's data.
static void increment_counter(uv_work_t* request) {
  ++*(unsigned*)gyre_pool_get_worker_data();
}

static void on_completed(uv_work_t* request, int status);

static void queue_job(uv_loop_t* loop, uv_work_t* request) {
  REQUIRE(gyre_pool_queue(&pool, loop, request, GYRE_PRIORITY_NORMAL, increment_counter,
                          on_completed) == 0);
}

static void on_completed(uv_work_t* request, int status) {
  participant_t* participant = CONTAINER_OF(request, participant_t, request);
  REQUIRE(status == 0);
  count_hand_off();
  if (++participant->completed_count < JOBS_PER_LOOP)
    queue_job(request->loop, request);
  else
    REQUIRE(uv_async_send(&participants[(participant - participants + 1) % LOOP_COUNT].async) == 0);
}

static void on_wakeup(uv_async_t* async) {
  uv_close((uv_handle_t*)async, NULL);
  uv_close((uv_handle_t*)&CONTAINER_OF(async, participant_t, async)->timer, NULL);
}

static void ignore_timer(uv_timer_t* timer) {
}

void run_simulated_loops(prng_t* generator) {
  gyre_pool_options_t options = {
      .size = 2, .worker_start_cb = create_counter, .worker_exit_cb = free_counter};
  ATOMIC_STORE(&run_count, 0);
  REQUIRE(gyre_pool_init_ex(&pool, &options) == 0);
  init_loops(LOOP_COUNT, generator);
  for (unsigned i = 0; i < LOOP_COUNT; i++) {
    uv_loop_t* loop = &loop_threads[i].loop;
    participant_t* participant = &participants[i];
    participant->completed_count = 0;
    if (i > 0)
      REQUIRE(gyre_loop_enable_simulation(loop, prng_next_u64(generator)) == 0);
    REQUIRE(uv_async_init(loop, &participant->async, on_wakeup) == 0);
    REQUIRE(uv_timer_init(loop, &participant->timer) == 0);
    REQUIRE(uv_timer_start(&participant->timer, ignore_timer, 1, 1) == 0);
    uv_unref((uv_handle_t*)&participant->timer);
    queue_job(loop, &participant->request);
  }
  run_loops(LOOP_COUNT);
  REQUIRE(gyre_pool_close(&pool) == 0);
  REQUIRE(ATOMIC_LOAD(&run_count) == LOOP_COUNT * JOBS_PER_LOOP);
}
