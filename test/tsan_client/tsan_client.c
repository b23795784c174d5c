// Passes plain memory through every kind of hand-off between threads, using only the public API.
// ThreadSanitizer instruments this program but not the library, and must report nothing.
//
// The program's own flags are relaxed atomics, so that only the library orders its memory accesses.
// usage: tsan_client [SCENARIO]      With no argument, runs all but the control, `data_race`.
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/base.h"
#include "gyre.h"
#include "support/require.h"

#define REQUIRE_OK(call) REQUIRE((call) == 0)

enum { THREAD_COUNT = 4, ROUND_COUNT = 200, DEEP_QUEUE_LENGTH = 2000, BUFFER_SIZE = 256 * 1024 };

static void* allocate_zeroed(size_t size) {
  void* memory = calloc(1, size);
  REQUIRE(memory != nullptr);
  return memory;
}

static void increment_relaxed(atomic_int* counter) {
  atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static void wait_for_count(atomic_int* counter, int expected) {
  while (atomic_load_explicit(counter, memory_order_relaxed) < expected)
    sched_yield();
}

static uv_loop_t* create_loop() {
  uv_loop_t* loop = allocate_zeroed(sizeof *loop);
  REQUIRE_OK(uv_loop_init(loop));
  return loop;
}

static void run_and_free_loop(uv_loop_t* loop) {
  REQUIRE_OK(uv_run(loop, UV_RUN_DEFAULT));
  REQUIRE_OK(uv_loop_close(loop));
  free(loop);
}

static void start_threads(uv_thread_t* threads, uv_thread_cb entry, void* argument) {
  for (int i = 0; i < THREAD_COUNT; i++)
    REQUIRE_OK(uv_thread_create(&threads[i], entry, argument));
}

static void join_threads(uv_thread_t* threads) {
  for (int i = 0; i < THREAD_COUNT; i++)
    REQUIRE_OK(uv_thread_join(&threads[i]));
}

static void run_threads(uv_thread_cb entry, void* argument) {
  uv_thread_t threads[THREAD_COUNT];
  start_threads(threads, entry, argument);
  join_threads(threads);
}

// Jobs.

typedef struct {
  uv_work_t request;
  gyre_pool_t* pool;  // nullptr for uv_queue_work.
  int input;          // Also the number of rounds that remain.
  int output;
} job_t;

static void submit_job(uv_loop_t* loop, job_t* job);

static void run_job(uv_work_t* request) {
  job_t* job = (job_t*)request;
  job->output = 2 * job->input;
}

static void complete_job(uv_work_t* request, int status) {
  job_t* job = (job_t*)request;
  REQUIRE(job->output == (status == UV_ECANCELED ? 0 : 2 * job->input));
  if (--job->input > 0)
    submit_job(request->loop, job);
  else
    free(job);
}

static void submit_job(uv_loop_t* loop, job_t* job) {
  gyre_priority_t priority = job->input % 2 ? GYRE_PRIORITY_HIGH : GYRE_PRIORITY_LOW;
  REQUIRE_OK(job->pool == nullptr ? uv_queue_work(loop, &job->request, run_job, complete_job)
                                  : gyre_pool_queue(job->pool, loop, &job->request, priority,
                                                    run_job, complete_job));
}

static job_t* start_job(uv_loop_t* loop, gyre_pool_t* pool, int round_count) {
  job_t* job = allocate_zeroed(sizeof *job);
  *job = (job_t){.pool = pool, .input = round_count};
  submit_job(loop, job);
  return job;
}

static void test_serial_jobs() {
  uv_loop_t* loop = create_loop();
  start_job(loop, nullptr, ROUND_COUNT);
  run_and_free_loop(loop);
}

static void run_deep_queue(void* pool) {
  uv_loop_t* loop = create_loop();
  for (int i = 0; i < DEEP_QUEUE_LENGTH; i++)
    start_job(loop, pool, 2);
  run_and_free_loop(loop);
}

static void test_deep_queue() {
  run_deep_queue(nullptr);
}

static void test_several_loops() {
  run_threads(run_deep_queue, nullptr);
}

static atomic_int blocking_job_stage;

static void run_blocking_job(uv_work_t* request) {
  increment_relaxed(&blocking_job_stage);
  wait_for_count(&blocking_job_stage, 2);
}

static void test_cancel() {
  gyre_pool_t pool;
  uv_work_t blocking_job;
  uv_loop_t* loop = create_loop();
  REQUIRE_OK(gyre_pool_init(&pool, 1));
  REQUIRE_OK(
      gyre_pool_queue(&pool, loop, &blocking_job, GYRE_PRIORITY_NORMAL, run_blocking_job, nullptr));
  wait_for_count(&blocking_job_stage, 1);
  for (int i = 0; i < ROUND_COUNT; i++)
    REQUIRE_OK(uv_cancel((uv_req_t*)start_job(loop, &pool, 1)));
  increment_relaxed(&blocking_job_stage);
  // These cancellations race with the workers, so 0 and UV_EBUSY are both valid.
  for (int i = 0; i < DEEP_QUEUE_LENGTH; i++) {
    job_t* job = start_job(loop, nullptr, 1);
    int status = i % 2 ? uv_cancel((uv_req_t*)job) : 0;
    REQUIRE(status == 0 || status == UV_EBUSY);
  }
  run_and_free_loop(loop);
  REQUIRE_OK(gyre_pool_close(&pool));
}

static void test_custom_pool() {
  uv_thread_t threads[THREAD_COUNT];
  gyre_pool_t* pool = allocate_zeroed(sizeof *pool);
  REQUIRE_OK(gyre_pool_init(pool, 2));
  start_threads(threads, run_deep_queue, pool);
  for (unsigned i = 0; i < 20; i++) {
    gyre_pool_figures_t stats;
    REQUIRE_OK(gyre_pool_resize(pool, i % 2 ? 1 : 6));
    REQUIRE_OK(gyre_pool_figures(pool, &stats));
  }
  join_threads(threads);
  REQUIRE_OK(gyre_pool_close(pool));
  free(pool);
}

// Requests whose memory a worker accesses through libc's intercepted functions.

static void free_fs_request(uv_fs_t* request) {
  *(ssize_t*)request->data = request->result;
  uv_fs_req_cleanup(request);
  free(request);
}

static uv_fs_t* create_fs_request(ssize_t* result) {
  uv_fs_t* request = allocate_zeroed(sizeof *request);
  request->data = result;
  return request;
}

// Runs one asynchronous request on `loop`, and evaluates to its `result`.
#define AWAIT_FS(function, ...)                                                          \
  (REQUIRE_OK(function(loop, create_fs_request(&result), __VA_ARGS__, free_fs_request)), \
   uv_run(loop, UV_RUN_DEFAULT), result)

static void test_file_requests() {
  uv_loop_t* loop = create_loop();
  ssize_t result = 0;
  for (int round = 1; round <= 20; round++) {
    char path[] = "tsan_client.XXXXXX";
    REQUIRE_OK(close(mkstemp(path)));
    uv_file file = (uv_file)AWAIT_FS(uv_fs_open, path, UV_FS_O_RDWR, 0);
    REQUIRE_OK(AWAIT_FS(uv_fs_stat, path));
    REQUIRE_OK(AWAIT_FS(uv_fs_unlink, path));
    uv_buf_t buffer = uv_buf_init(allocate_zeroed(BUFFER_SIZE), round % 2 ? BUFFER_SIZE : 64);
    memset(buffer.base, round, buffer.len);
    REQUIRE(AWAIT_FS(uv_fs_write, file, &buffer, 1, 0) == (ssize_t)buffer.len);
    memset(buffer.base, 0, buffer.len);
    REQUIRE(AWAIT_FS(uv_fs_read, file, &buffer, 1, 0) == (ssize_t)buffer.len);
    REQUIRE(buffer.base[buffer.len - 1] == round);
    free(buffer.base);
    REQUIRE_OK(AWAIT_FS(uv_fs_close, file));
    REQUIRE_OK(AWAIT_FS(uv_fs_realpath, "."));
    REQUIRE(AWAIT_FS(uv_fs_scandir, ".", 0) > 0);
  }
  run_and_free_loop(loop);
}

static void check_addresses(uv_getaddrinfo_t* request, int status, struct addrinfo* addresses) {
  REQUIRE_OK(status);
  REQUIRE(((struct sockaddr_in*)addresses->ai_addr)->sin_addr.s_addr == htonl(INADDR_LOOPBACK));
  uv_freeaddrinfo(addresses);
  free(request);
}

static void test_getaddrinfo() {
  uv_loop_t* loop = create_loop();
  struct addrinfo hints = {.ai_family = AF_INET, .ai_flags = AI_NUMERICHOST};
  for (int i = 0; i < ROUND_COUNT; i++) {
    uv_getaddrinfo_t* request = allocate_zeroed(sizeof *request);
    REQUIRE_OK(uv_getaddrinfo(loop, request, check_addresses, "127.0.0.1", nullptr, &hints));
    REQUIRE_OK(uv_run(loop, UV_RUN_DEFAULT));
  }
  run_and_free_loop(loop);
}

static void check_random_bytes(uv_random_t* request, int status, void* buffer, size_t size) {
  static const char zeros[32];
  REQUIRE(status == 0);
  REQUIRE(memcmp(buffer, zeros, size) != 0);
  free(buffer);
  free(request);
}

static void test_random() {
  uv_loop_t* loop = create_loop();
  for (int i = 0; i < ROUND_COUNT; i++) {
    uv_random_t* request = allocate_zeroed(sizeof *request);
    REQUIRE_OK(uv_random(loop, request, allocate_zeroed(32), 32, 0, check_random_bytes));
    REQUIRE_OK(uv_run(loop, UV_RUN_DEFAULT));
  }
  run_and_free_loop(loop);
}

// Async handles, posted tasks and signals.

typedef struct {
  union uv_any_handle receiver;
  atomic_int next_index;
  int sender_count;
  long values[THREAD_COUNT];
} message_t;

static void free_handle(uv_handle_t* handle) {
  free(handle);
}

static void receive_message(uv_async_t* async) {
  message_t* message = (message_t*)async;
  for (int i = 0; i < message->sender_count; i++)
    REQUIRE(message->values[i] == 1);
  uv_close(&message->receiver.handle, free_handle);
}

static message_t* create_message(uv_loop_t* loop, int sender_count) {
  message_t* message = allocate_zeroed(sizeof *message);
  message->sender_count = sender_count;
  REQUIRE_OK(uv_async_init(loop, &message->receiver.async, receive_message));
  return message;
}

static void send_message(void* argument) {
  message_t* message = argument;
  message->values[0] = 1;
  REQUIRE_OK(uv_async_send(&message->receiver.async));
}

// The handle and the loop are freed while the sender may still be inside uv_async_send.
static void test_free_after_send() {
  for (int i = 0; i < ROUND_COUNT; i++) {
    uv_thread_t sender;
    uv_loop_t* loop = create_loop();
    REQUIRE_OK(uv_thread_create(&sender, send_message, create_message(loop, 1)));
    run_and_free_loop(loop);
    REQUIRE_OK(uv_thread_join(&sender));
  }
}

static atomic_int coalesced_send_count;

static void send_coalesced_message(void* argument) {
  message_t* message = argument;
  message->values[atomic_fetch_add_explicit(&message->next_index, 1, memory_order_relaxed)] = 1;
  REQUIRE_OK(uv_async_send(&message->receiver.async));
  increment_relaxed(&coalesced_send_count);
}

static void test_coalesced_sends() {
  uv_thread_t senders[THREAD_COUNT];
  uv_loop_t* loop = create_loop();
  start_threads(senders, send_coalesced_message, create_message(loop, THREAD_COUNT));
  wait_for_count(&coalesced_send_count, THREAD_COUNT);
  run_and_free_loop(loop);
  join_threads(senders);
}

static void receive_task(gyre_task_t* task) {
  message_t* message = task->data;
  free(task);
  if (++message->sender_count == THREAD_COUNT)
    receive_message(&message->receiver.async);
}

static void post_task(void* argument) {
  message_t* message = argument;
  gyre_task_t* task = allocate_zeroed(sizeof *task);
  task->data = message;
  message->values[atomic_fetch_add_explicit(&message->next_index, 1, memory_order_relaxed)] = 1;
  REQUIRE_OK(gyre_loop_post_task(message->receiver.handle.loop, task, receive_task));
}

// The tasks and the loop are freed while the senders may still be inside gyre_loop_post_task.
static void test_posted_tasks() {
  for (int i = 0; i < ROUND_COUNT / THREAD_COUNT; i++) {
    uv_thread_t senders[THREAD_COUNT];
    uv_loop_t* loop = create_loop();
    start_threads(senders, post_task, create_message(loop, 0));
    run_and_free_loop(loop);
    join_threads(senders);
  }
}

static void receive_signal(uv_signal_t* handle, int signum) {
  REQUIRE(((message_t*)handle)->values[0] == 1);
  uv_close((uv_handle_t*)handle, free_handle);
}

static void raise_signal(void* message) {
  ((message_t*)message)->values[0] = 1;
  REQUIRE_OK(raise(SIGUSR1));
}

static void test_signals() {
  for (int i = 0; i < ROUND_COUNT; i++) {
    uv_thread_t sender;
    uv_loop_t* loop = create_loop();
    message_t* message = allocate_zeroed(sizeof *message);
    REQUIRE_OK(uv_signal_init(loop, &message->receiver.signal));
    REQUIRE_OK(uv_signal_start(&message->receiver.signal, receive_signal, SIGUSR1));
    REQUIRE_OK(uv_thread_create(&sender, raise_signal, message));
    run_and_free_loop(loop);
    REQUIRE_OK(uv_thread_join(&sender));
  }
}

static atomic_int handled_signal_count;

static void count_signal(uv_signal_t* handle, int signum) {
  increment_relaxed(&handled_signal_count);
}

static void interrupt_thread(void* target) {
  for (int i = 1; i <= ROUND_COUNT; i++) {
    REQUIRE_OK(pthread_kill(*(uv_thread_t*)target, SIGUSR1));
    wait_for_count(&handled_signal_count, i);
  }
}

// Asynchronous signals interrupt a thread that is inside the library's ThreadSanitizer annotations.
// The signal handler is annotated too.
static void test_signals_during_annotations() {
  uv_signal_t handle;
  uv_async_t async;
  uv_thread_t sender;
  uv_thread_t self = uv_thread_self();
  uv_loop_t* loop = create_loop();
  REQUIRE_OK(uv_async_init(loop, &async, nullptr));
  REQUIRE_OK(uv_signal_init(loop, &handle));
  REQUIRE_OK(uv_signal_start(&handle, count_signal, SIGUSR1));
  REQUIRE_OK(uv_thread_create(&sender, interrupt_thread, &self));
  while (atomic_load_explicit(&handled_signal_count, memory_order_relaxed) < ROUND_COUNT) {
    REQUIRE_OK(uv_async_send(&async));
    uv_run(loop, UV_RUN_NOWAIT);
    sched_yield();
  }
  REQUIRE_OK(uv_thread_join(&sender));
  uv_close((uv_handle_t*)&async, nullptr);
  uv_close((uv_handle_t*)&handle, nullptr);
  run_and_free_loop(loop);
}

static void check_exit_status(uv_process_t* process, int64_t status, int signum) {
  REQUIRE(status == 7);
  uv_close((uv_handle_t*)process, free_handle);
}

static void test_spawn() {
  uv_loop_t* loop = create_loop();
  start_job(loop, nullptr, ROUND_COUNT);
  char* arguments[] = {"sh", "-c", "exit 7", nullptr};
  uv_process_options_t options = {.file = "sh", .args = arguments, .exit_cb = check_exit_status};
  REQUIRE_OK(uv_spawn(loop, allocate_zeroed(sizeof(uv_process_t)), &options));
  run_and_free_loop(loop);
}

// Synchronization primitives. Each protects a separate value, which no earlier operation orders.

static struct {
  uv_barrier_t barrier;
  uv_sem_t semaphore;
  uv_mutex_t mutex;
  uv_cond_t condition;
  long once_value, barrier_value, semaphore_value, condition_value;
} shared;

static void init_once_value() {
  shared.once_value = 1;
}

static void use_primitives(void* unused) {
  static uv_once_t guard = UV_ONCE_INIT;
  uv_once(&guard, init_once_value);
  REQUIRE(shared.once_value == 1);

  if (uv_barrier_wait(&shared.barrier))
    shared.barrier_value = 1;
  uv_barrier_wait(&shared.barrier);
  REQUIRE(shared.barrier_value == 1);

  uv_sem_wait(&shared.semaphore);
  shared.semaphore_value++;
  uv_sem_post(&shared.semaphore);

  uv_mutex_lock(&shared.mutex);
  shared.condition_value++;
  uv_cond_broadcast(&shared.condition);
  while (shared.condition_value < THREAD_COUNT) {
    if (shared.condition_value % 2)
      uv_cond_wait(&shared.condition, &shared.mutex);
    else
      uv_cond_timedwait(&shared.condition, &shared.mutex, NS_PER_SECOND);
  }
  uv_mutex_unlock(&shared.mutex);
}

static void test_primitives() {
  REQUIRE_OK(uv_barrier_init(&shared.barrier, THREAD_COUNT));
  REQUIRE_OK(uv_sem_init(&shared.semaphore, 1));
  REQUIRE_OK(uv_mutex_init(&shared.mutex));
  REQUIRE_OK(uv_cond_init(&shared.condition));
  run_threads(use_primitives, nullptr);
  REQUIRE(shared.semaphore_value == THREAD_COUNT);
}

// The watchdog and trace threads, and library shutdown.

static atomic_int stall_count;

static void record_stall(const gyre_stall_t* stall, void* value) {
  ++*(int*)value;
  increment_relaxed(&stall_count);
}

static void block_until_reported(gyre_task_t* task) {
  wait_for_count(&stall_count, 1);
}

static void test_watchdog() {
  int value = 0;
  gyre_task_t task = {};
  uv_loop_t* loop = create_loop();
  REQUIRE_OK(gyre_watchdog_start(loop, 1, record_stall, &value));
  value = 1;
  REQUIRE_OK(gyre_immediate(loop, &task, block_until_reported));
  run_and_free_loop(loop);
  REQUIRE(value == 2);
}

static void test_trace() {
  uv_thread_t threads[THREAD_COUNT];
  char path[] = "tsan_client.XXXXXX";
  REQUIRE_OK(close(mkstemp(path)));
  REQUIRE_OK(gyre_trace_start(path, 0));
  start_threads(threads, run_deep_queue, nullptr);
  for (int i = 0; i < 10; i++) {
    test_serial_jobs();
    REQUIRE_OK(gyre_trace_stop());
    REQUIRE_OK(gyre_trace_start(path, 0));
  }
  join_threads(threads);
  REQUIRE_OK(gyre_trace_stop());
  REQUIRE_OK(unlink(path));
}

// uv_library_shutdown waits for the jobs, so their output is readable without a callback.
static void test_library_shutdown() {
  uv_loop_t* loop = create_loop();
  job_t* jobs[ROUND_COUNT];
  for (int i = 0; i < ROUND_COUNT; i++)
    jobs[i] = start_job(loop, nullptr, 1);
  uv_library_shutdown();
  for (int i = 0; i < ROUND_COUNT; i++)
    REQUIRE(jobs[i]->output == 2);
  run_and_free_loop(loop);
}

// The control: a job and its loop's thread write one variable, and nothing orders the writes.

static volatile int racy_value;

static void write_racy_value(uv_work_t* request) {
  run_blocking_job(request);
  racy_value = 1;
}

static void test_data_race() {
  uv_work_t request;
  uv_loop_t* loop = create_loop();
  REQUIRE_OK(uv_queue_work(loop, &request, write_racy_value, nullptr));
  wait_for_count(&blocking_job_stage, 1);
  racy_value = 2;
  increment_relaxed(&blocking_job_stage);
  run_and_free_loop(loop);
}

#define SCENARIO(name) {#name, test_##name}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)();
  } scenarios[] = {
      SCENARIO(serial_jobs),     SCENARIO(deep_queue),       SCENARIO(several_loops),
      SCENARIO(cancel),          SCENARIO(custom_pool),      SCENARIO(file_requests),
      SCENARIO(getaddrinfo),     SCENARIO(random),           SCENARIO(free_after_send),
      SCENARIO(coalesced_sends), SCENARIO(signals),          SCENARIO(signals_during_annotations),
      SCENARIO(spawn),           SCENARIO(primitives),       SCENARIO(watchdog),
      SCENARIO(trace),           SCENARIO(library_shutdown), SCENARIO(data_race),
      SCENARIO(posted_tasks),
  };
  int run_count = 0;
  for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
    if (argc > 1 ? strcmp(argv[1], scenarios[i].name) == 0 : scenarios[i].run != test_data_race) {
      (void)fprintf(stderr, "%s\n", scenarios[i].name);
      scenarios[i].run();
      run_count++;
    }
  }
  REQUIRE(run_count > 0);
  return 0;
}
