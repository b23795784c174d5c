// Declarations shared by the scenarios of the stress program.
#ifndef TEST_STRESS_STRESS_H
#define TEST_STRESS_STRESS_H

#include "base/atomic.h"
#include "base/base.h"
#include "gyre.h"
#include "support/random.h"
#include "support/require.h"

enum { MAX_LOOP_COUNT = 16, MAX_WORKER_COUNT = 64 };

// A loop, whose `data` points to this structure, and the thread that runs it.
typedef struct {
  uv_loop_t loop;
  uv_thread_t thread;
  prng_t generator;
} loop_thread_t;

// main.c

extern loop_thread_t loop_threads[MAX_LOOP_COUNT];

// Increments the global hand-off counter. Callable from any thread; orders no memory access.
void count_hand_off(void);

// For 1 in 256 values of `random_value`, busy-waits for up to a few times the library's longest
// spin, so that hand-offs also arrive while their receiver is going to sleep.
void delay_randomly(uint64_t random_value);

// Initializes the first `loop_count` of `loop_threads`.
void init_loops(unsigned loop_count, prng_t* generator);

// Runs and closes those loops, each on its own thread, and joins the threads.
void run_loops(unsigned loop_count);

// async.c

// Passes `token_count` tokens around a ring of `loop_count` loops, `hop_count` times in all.
void pass_tokens(uint64_t hop_count, unsigned token_count, unsigned loop_count, prng_t* generator);

// Sends to one handle from several threads, so that sends coalesce.
void coalesce_sends(prng_t* generator);

// Closes and frees each of `loop_count` loops as soon as it has received its last message.
void close_loops_immediately(unsigned loop_count);

// posted_tasks.c

// Closes each of `loop_count` loops while several threads are posting tasks to it.
void post_while_closing(unsigned loop_count, prng_t* generator);

// Posts one task repeatedly from a thread that retries while the task is queued.
void post_shared_task(prng_t* generator);

// serial_jobs.c

// Submits `total_count` gyre_work_t jobs from `loop_count` loops to a bounded pool, and cancels
// some.
void run_serial_jobs(uint64_t total_count, unsigned loop_count, prng_t* generator);

// requests.c

// Creates and closes the file that requests read. `worker_count` is the default pool's size.
void set_up_requests(unsigned worker_count);
void tear_down_requests(void);

// Submits `total_count` requests of random types from `loop_count` loops, `in_flight_count` at a
// time, and cancels some. `loop_count` is at most `in_flight_count`.
void run_requests(uint64_t total_count, unsigned in_flight_count, unsigned loop_count,
                  prng_t* generator);

// Blocks every worker until a series of file reads and lookups has completed, which only the
// overflow worker can run.
void starve_requests(prng_t* generator);

// simulation.c

// Runs two simulated loops and a real one, which share a pool and wake each other.
void run_simulated_loops(prng_t* generator);

#endif
