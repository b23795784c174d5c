// Stress scenarios for hand-offs through pools: jobs, some of which block, file reads and numeric
// lookups.
#include <string.h>
#include <unistd.h>

#include "stress.h"

enum { FILE_WORD_COUNT = 4096, READ_WORD_COUNT = 16 };

typedef struct request_s request_t;

// The requests of one loop. Loop thread only.
typedef struct {
  loop_thread_t* thread;
  request_t* requests;
  unsigned request_count;
  uint64_t remaining_count;  // The number of submissions that remain.
} submitter_t;

struct request_s {
  union {
    uv_req_t base;
    uv_work_t work;
    uv_fs_t read;
    uv_getaddrinfo_t lookup;
  };
  submitter_t* submitter;
  uint64_t random_value;
  bool is_in_flight;
  bool is_cancellable;
  bool is_cancelled;
  bool has_run;  // Written by the worker.
  uint32_t words[READ_WORD_COUNT];
  // A blocking job waits for `release_semaphore`, which the callback of `releasing_job` posts.
  uv_sem_t release_semaphore;
  uv_work_t releasing_job;
};

static FILE* input_file;  // Each 32-bit word holds its own index.
static unsigned default_worker_count;

// Constant while loops run.
static gyre_pool_t* custom_pool;  // For jobs. NULL selects the default pool.
static unsigned min_pool_size;

static unsigned blocking_job_count;  // Atomic and relaxed.

void set_up_requests(unsigned worker_count) {
  default_worker_count = worker_count;
  input_file = tmpfile();
  REQUIRE(input_file != NULL);
  for (uint32_t index = 0; index < FILE_WORD_COUNT; index++)
    REQUIRE(fwrite(&index, sizeof index, 1, input_file) == 1);
  REQUIRE(fflush(input_file) == 0);
}

void tear_down_requests(void) {
  REQUIRE(fclose(input_file) == 0);
}

static void submit_random_request(request_t* request);

static uv_loop_t* get_loop(const request_t* request) {
  return &request->submitter->thread->loop;
}

static void finish_request(request_t* request) {
  REQUIRE(request->is_in_flight);
  request->is_in_flight = false;
  if (!request->is_cancelled)
    count_hand_off();
  delay_randomly(request->random_value >> 20);
  submit_random_request(request);
}

// Jobs.

static void queue_job(request_t* request, uv_work_t* job, uv_work_cb work,
                      uv_after_work_cb after_work) {
  prng_t* generator = &request->submitter->thread->generator;
  gyre_priority_t priority =
      (gyre_priority_t)(GYRE_PRIORITY_LOW + (int)prng_next_below(generator, 3));
  uv_loop_t* loop = get_loop(request);
  job->data = request;
  REQUIRE((custom_pool != NULL ? gyre_pool_queue(custom_pool, loop, job, priority, work, after_work)
                               : uv_queue_work(loop, job, work, after_work)) == 0);
}

static void run_job(uv_work_t* job) {
  request_t* request = job->data;
  REQUIRE(!request->has_run);
  request->has_run = true;
  delay_randomly(request->random_value);
  if (request->random_value % 127 == 0)
    usleep(200);
}

static void on_job_done(uv_work_t* job, int status) {
  request_t* request = job->data;
  REQUIRE(status == (request->is_cancelled ? UV_ECANCELED : 0));
  REQUIRE(request->has_run == !request->is_cancelled);
  finish_request(request);
}

static void run_blocking_job(uv_work_t* job) {
  uv_sem_wait(&((request_t*)job->data)->release_semaphore);
  run_job(job);
}

static void on_blocking_job_done(uv_work_t* job, int status) {
  __atomic_fetch_sub(&blocking_job_count, 1, __ATOMIC_RELAXED);
  on_job_done(job, status);
}

static void run_releasing_job(uv_work_t* job) {
}

static void on_releasing_job_done(uv_work_t* job, int status) {
  REQUIRE(status == 0);
  count_hand_off();
  uv_sem_post(&((request_t*)job->data)->release_semaphore);
}

// Queues a job that blocks until the callback of a second job, so the test deadlocks if the second
// never runs. Returns false, and queues nothing, if the pool might then have no other worker.
static bool queue_blocking_job(request_t* request) {
  if (__atomic_add_fetch(&blocking_job_count, 1, __ATOMIC_RELAXED) >= min_pool_size) {
    __atomic_fetch_sub(&blocking_job_count, 1, __ATOMIC_RELAXED);
    return false;
  }
  request->is_cancellable = false;
  queue_job(request, &request->work, run_blocking_job, on_blocking_job_done);
  queue_job(request, &request->releasing_job, run_releasing_job, on_releasing_job_done);
  return true;
}

// File reads, which complete on the loop's thread while the default pool is idle.

static uint32_t get_first_word_index(const request_t* request) {
  return (uint32_t)(request->random_value >> 32) % (FILE_WORD_COUNT - READ_WORD_COUNT);
}

static void check_read(request_t* request) {
  REQUIRE(request->read.result ==
          (request->is_cancelled ? UV_ECANCELED : (ssize_t)sizeof request->words));
  for (uint32_t i = 0; i < READ_WORD_COUNT; i++)
    REQUIRE(request->words[i] ==
            (request->is_cancelled ? UINT32_MAX : get_first_word_index(request) + i));
  uv_fs_req_cleanup(&request->read);
}

static void on_read(uv_fs_t* file_request) {
  check_read((request_t*)file_request);
  finish_request((request_t*)file_request);
}

static void submit_read(request_t* request, uv_fs_cb callback) {
  memset(request->words, 0xFF, sizeof request->words);
  uv_buf_t buffer = uv_buf_init((char*)request->words, sizeof request->words);
  int64_t offset = (int64_t)(get_first_word_index(request) * sizeof *request->words);
  REQUIRE(uv_fs_read(get_loop(request), &request->read, fileno(input_file), &buffer, 1, offset,
                     callback) == 0);
}

// Lookups of the numeric loopback address, which query no name server.

static uint16_t get_port(const request_t* request) {
  return (uint16_t)(request->random_value >> 32) | 1U;
}

static void check_lookup(const request_t* request, int status, struct addrinfo* result) {
  REQUIRE(status == (request->is_cancelled ? UV_EAI_CANCELED : 0));
  if (status == 0) {
    struct sockaddr_in address;
    memcpy(&address, result->ai_addr, sizeof address);
    REQUIRE(ntohl(address.sin_addr.s_addr) == INADDR_LOOPBACK);
    REQUIRE(ntohs(address.sin_port) == get_port(request));
  }
  uv_freeaddrinfo(result);
}

static void on_lookup(uv_getaddrinfo_t* lookup, int status, struct addrinfo* result) {
  check_lookup((request_t*)lookup, status, result);
  finish_request((request_t*)lookup);
}

static void submit_lookup(request_t* request, uv_getaddrinfo_cb callback) {
  static const struct addrinfo hints = {
      .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
      .ai_family = AF_INET,
      .ai_socktype = SOCK_STREAM,
  };
  char port[8];
  (void)snprintf(port, sizeof port, "%u", get_port(request));
  uv_loop_t* loop = get_loop(request);
  REQUIRE(uv_getaddrinfo(loop, &request->lookup, callback, "127.0.0.1", port, &hints) == 0);
}

// A random mix of the request types above.

static void cancel_request(request_t* request) {
  if (!request->is_in_flight || !request->is_cancellable)
    return;
  int error = uv_cancel(&request->base);
  REQUIRE(error == 0 || (error == UV_EBUSY && !request->is_cancelled));
  request->is_cancelled = error == 0;
}

static void submit_random_request(request_t* request) {
  submitter_t* submitter = request->submitter;
  prng_t* generator = &submitter->thread->generator;
  if (submitter->remaining_count == 0)
    return;
  submitter->remaining_count--;
  request->random_value = prng_next_u64(generator);
  request->is_in_flight = request->is_cancellable = true;
  request->is_cancelled = request->has_run = false;

  uint64_t percentile = prng_next_below(generator, 100);
  if (percentile < 15)
    submit_read(request, on_read);
  else if (percentile < 20)
    submit_lookup(request, on_lookup);
  else if (percentile >= 23 || !queue_blocking_job(request))
    queue_job(request, &request->work, run_job, on_job_done);

  if (prng_next_below(generator, 97) == 0)
    cancel_request(request);
  if (prng_next_below(generator, 31) == 0)
    cancel_request(&submitter->requests[prng_next_below(generator, submitter->request_count)]);
  if (custom_pool != NULL && prng_next_below(generator, 1021) == 0) {
    unsigned size = min_pool_size + (unsigned)prng_next_below(generator, default_worker_count);
    REQUIRE(gyre_pool_resize(custom_pool, size) == 0);
  }
}

void run_requests(uint64_t total_count, unsigned in_flight_count, unsigned loop_count,
                  prng_t* generator) {
  static gyre_pool_t pool;
  custom_pool = prng_next_below(generator, 3) == 0 ? &pool : NULL;
  min_pool_size =
      custom_pool != NULL ? 1 + (unsigned)prng_next_below(generator, 2) : default_worker_count;
  REQUIRE(custom_pool == NULL || gyre_pool_init(custom_pool, 2) == 0);

  unsigned count_per_loop = in_flight_count / loop_count;
  size_t request_count = (size_t)count_per_loop * loop_count;
  request_t* requests = calloc(request_count, sizeof *requests);
  REQUIRE(requests != NULL);
  submitter_t submitters[MAX_LOOP_COUNT];
  init_loops(loop_count, generator);
  for (size_t i = 0; i < loop_count; i++) {
    submitters[i] = (submitter_t){&loop_threads[i], &requests[i * count_per_loop], count_per_loop,
                                  total_count / loop_count};
  }
  for (size_t i = 0; i < request_count; i++) {
    requests[i].submitter = &submitters[i / count_per_loop];
    REQUIRE(uv_sem_init(&requests[i].release_semaphore, 0) == 0);
    submit_random_request(&requests[i]);
  }
  run_loops(loop_count);
  for (size_t i = 0; i < request_count; i++) {
    REQUIRE(!requests[i].is_in_flight);
    REQUIRE(requests[i].submitter->remaining_count == 0);
    uv_sem_destroy(&requests[i].release_semaphore);
  }
  REQUIRE(custom_pool == NULL || gyre_pool_close(custom_pool) == 0);
  free(requests);
}

// Starved requests: one request_t alternates between reads and lookups.

static void wait_for_release(uv_work_t* job) {
  uv_sem_wait(&((request_t*)job->data)->release_semaphore);
}

static void on_starved_read(uv_fs_t* file_request);

static void on_starved_lookup(uv_getaddrinfo_t* lookup, int status, struct addrinfo* result) {
  request_t* request = (request_t*)lookup;
  check_lookup(request, status, result);
  count_hand_off();
  request->random_value = prng_next_u64(&request->submitter->thread->generator);
  if (--request->submitter->remaining_count > 0) {
    submit_read(request, on_starved_read);
    return;
  }
  for (unsigned i = 0; i < default_worker_count; i++)
    uv_sem_post(&request->release_semaphore);
}

static void on_starved_read(uv_fs_t* file_request) {
  check_read((request_t*)file_request);
  count_hand_off();
  submit_lookup((request_t*)file_request, on_starved_lookup);
}

void starve_requests(prng_t* generator) {
  uv_work_t jobs[MAX_WORKER_COUNT];
  submitter_t submitter = {.thread = loop_threads, .remaining_count = 50};
  request_t request = {.submitter = &submitter, .random_value = prng_next_u64(generator)};
  REQUIRE(uv_sem_init(&request.release_semaphore, 0) == 0);
  init_loops(1, generator);
  for (uv_work_t* job = jobs; job < jobs + default_worker_count; job++) {
    job->data = &request;
    REQUIRE(uv_queue_work(get_loop(&request), job, wait_for_release, NULL) == 0);
  }
  submit_read(&request, on_starved_read);
  run_loops(1);
  REQUIRE(submitter.remaining_count == 0);
  uv_sem_destroy(&request.release_semaphore);
}
