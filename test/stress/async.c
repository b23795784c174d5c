// Stress scenarios for hand-offs between threads through uv_async_t.
#include <sched.h>

#include "stress.h"

// Tokens in a ring of loops.

typedef struct {
  uv_async_t handles[MAX_LOOP_COUNT];
  unsigned loop_count;
  uint64_t remaining_hop_count;
  unsigned next_index;
} token_t;

static void on_token(uv_async_t* handle) {
  token_t* token = handle->data;
  REQUIRE(handle == &token->handles[token->next_index]);
  REQUIRE(token->remaining_hop_count > 0);
  count_hand_off();
  delay_randomly(prng_next_u64(&((loop_thread_t*)handle->loop->data)->generator));
  token->next_index = (token->next_index + 1) % token->loop_count;
  if (--token->remaining_hop_count < token->loop_count)
    uv_close((uv_handle_t*)handle, NULL);
  if (token->remaining_hop_count > 0)
    uv_async_send(&token->handles[token->next_index]);
}

void pass_tokens(uint64_t hop_count, unsigned token_count, unsigned loop_count, prng_t* generator) {
  token_t* tokens = calloc(token_count, sizeof *tokens);
  REQUIRE(tokens != NULL);
  init_loops(loop_count, generator);
  for (token_t* token = tokens; token < tokens + token_count; token++) {
    token->loop_count = loop_count;
    token->remaining_hop_count = hop_count / token_count + loop_count;
    for (unsigned i = 0; i < loop_count; i++) {
      REQUIRE(uv_async_init(&loop_threads[i].loop, &token->handles[i], on_token) == 0);
      token->handles[i].data = token;
    }
    uv_async_send(token->handles);
  }
  run_loops(loop_count);
  for (unsigned i = 0; i < token_count; i++)
    REQUIRE(tokens[i].remaining_hop_count == 0);
  free(tokens);
}

// Senders that share one handle.

enum { SENDER_COUNT = 2, VALUE_COUNT = 1000 };

typedef struct {
  uv_thread_t thread;
  uv_async_t* async;
  unsigned values[VALUE_COUNT];
  unsigned sent_count;           // Atomic and relaxed: only uv_async_send may order `values`.
  unsigned previous_sent_count;  // `sent_count` as the previous callback read it.
  unsigned received_count;
} sender_t;

static void send_values(void* argument) {
  sender_t* sender = argument;
  for (unsigned i = 0; i < VALUE_COUNT; i++) {
    sender->values[i] = i + 1;
    uv_async_send(sender->async);
    ATOMIC_STORE_RELAXED(&sender->sent_count, i + 1);
    if (i % 64 == 0)
      sched_yield();
  }
  uv_async_send(sender->async);
}

static void on_values(uv_async_t* async) {
  sender_t* senders = async->data;
  unsigned missing_count = 0;
  for (sender_t* sender = senders; sender < senders + SENDER_COUNT; sender++) {
    for (; sender->received_count < sender->previous_sent_count; sender->received_count++) {
      REQUIRE(sender->values[sender->received_count] == sender->received_count + 1);
      count_hand_off();
    }
    sender->previous_sent_count = ATOMIC_LOAD_RELAXED(&sender->sent_count);
    missing_count += VALUE_COUNT - sender->received_count;
    if (sender->previous_sent_count > sender->received_count)
      uv_async_send(async);
  }
  if (missing_count == 0)
    uv_close((uv_handle_t*)async, NULL);
}

void coalesce_sends(prng_t* generator) {
  uv_async_t async;
  sender_t* senders = async.data = calloc(SENDER_COUNT, sizeof *senders);
  REQUIRE(senders != NULL);
  init_loops(1, generator);
  REQUIRE(uv_async_init(&loop_threads->loop, &async, on_values) == 0);
  for (sender_t* sender = senders; sender < senders + SENDER_COUNT; sender++) {
    sender->async = &async;
    REQUIRE(uv_thread_create(&sender->thread, send_values, sender) == 0);
  }
  run_loops(1);
  for (sender_t* sender = senders; sender < senders + SENDER_COUNT; sender++) {
    REQUIRE(uv_thread_join(&sender->thread) == 0);
    REQUIRE(sender->received_count == VALUE_COUNT);
  }
  free(senders);
}

// Loops that are freed while their senders may still be waking them.

enum { JOBS_PER_LOOP = 3 };  // Several, so that workers combine their wake-ups.

typedef struct {
  uv_loop_t loop;
  uv_async_t async;
  uv_work_t jobs[JOBS_PER_LOOP];
  unsigned received_count;
} short_lived_loop_t;

static struct {
  uv_sem_t semaphore;
  short_lived_loop_t* target;  // NULL makes the sender exit.
} send_command;

static void run_send_commands(void* unused) {
  for (uv_sem_wait(&send_command.semaphore); send_command.target != NULL;
       uv_sem_wait(&send_command.semaphore))
    uv_async_send(&send_command.target->async);
}

static void on_last_send(uv_async_t* async) {
  ((short_lived_loop_t*)async->loop)->received_count++;
  count_hand_off();
  uv_close((uv_handle_t*)async, NULL);
}

static void run_empty_job(uv_work_t* request) {
}

static void on_empty_job_done(uv_work_t* request, int status) {
  ((short_lived_loop_t*)request->loop)->received_count++;
  count_hand_off();
}

void close_loops_immediately(unsigned loop_count) {
  uv_thread_t sender;
  REQUIRE(uv_sem_init(&send_command.semaphore, 0) == 0);
  REQUIRE(uv_thread_create(&sender, run_send_commands, NULL) == 0);
  for (unsigned i = 0; i < loop_count; i++) {
    short_lived_loop_t* target = calloc(1, sizeof *target);
    REQUIRE(target != NULL);
    REQUIRE(uv_loop_init(&target->loop) == 0);
    REQUIRE(uv_async_init(&target->loop, &target->async, on_last_send) == 0);
    send_command.target = target;
    uv_sem_post(&send_command.semaphore);
    for (uv_work_t* job = target->jobs; job < target->jobs + JOBS_PER_LOOP; job++)
      REQUIRE(uv_queue_work(&target->loop, job, run_empty_job, on_empty_job_done) == 0);
    REQUIRE(uv_run(&target->loop, UV_RUN_DEFAULT) == 0);
    REQUIRE(uv_loop_close(&target->loop) == 0);
    REQUIRE(target->received_count == 1 + JOBS_PER_LOOP);
    free(target);
  }
  send_command.target = NULL;
  uv_sem_post(&send_command.semaphore);
  REQUIRE(uv_thread_join(&sender) == 0);
  uv_sem_destroy(&send_command.semaphore);
}
