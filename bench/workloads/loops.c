/* The cost of a loop iteration, of an idle loop, and of creating and closing a loop. */
#include <sys/resource.h>

#include "workloads/common.h"

enum { WARMUP_JOB_COUNT = 1000, SETTLING_TIME_MS = 100 };

static void on_unexpected_connection(uv_stream_t* listener, int status) {
  exit_with_error(__FILE__, __LINE__, "the idle listener received a connection", 0);
}

static void count_iteration(uv_idle_t* idle) {
  if (!meter_count_operations(1)) {
    close_handles(idle->loop);
  }
}

void measure_loop_iterations(size_t unused) {
  uv_tcp_t listener;
  uv_idle_t idle;
  listen_on_loopback(uv_default_loop(), &listener, on_unexpected_connection);
  REQUIRE_OK(uv_idle_init(uv_default_loop(), &idle));
  REQUIRE_OK(uv_idle_start(&idle, count_iteration));
  meter_start();
  run_and_close_loop(uv_default_loop());
}

static uv_sem_t warmup_semaphore;

static void run_empty_job(uv_work_t* request) {
}

static void on_job_completed(uv_work_t* request, int status) {
  static int completed_count;
  REQUIRE_OK(status);
  if (++completed_count < WARMUP_JOB_COUNT) {
    REQUIRE_OK(uv_queue_work(request->loop, request, run_empty_job, on_job_completed));
  } else {
    uv_sem_post(&warmup_semaphore);
  }
}

static void on_stop(uv_async_t* stop_async) {
  close_handles(stop_async->loop);
}

static void run_loop(void* loop) {
  run_and_close_loop(loop);
}

static long count_other_thread_switches(void) {
  struct rusage process_usage;
  struct rusage thread_usage;
  long thread_switch_count;
  do {  // Retry if this thread had a context switch between the getrusage calls.
    REQUIRE_OS(getrusage(RUSAGE_THREAD, &thread_usage) == 0);
    thread_switch_count = thread_usage.ru_nvcsw + thread_usage.ru_nivcsw;
    REQUIRE_OS(getrusage(RUSAGE_SELF, &process_usage) == 0);
    REQUIRE_OS(getrusage(RUSAGE_THREAD, &thread_usage) == 0);
  } while (thread_usage.ru_nvcsw + thread_usage.ru_nivcsw != thread_switch_count);
  return process_usage.ru_nvcsw + process_usage.ru_nivcsw - thread_switch_count;
}

/* Counts the context switches of an idle loop thread and an idle pool for at least one second,
 * starting SETTLING_TIME_MS after their last job. */
void measure_idle_loop(size_t unused) {
  uv_loop_t* loop = uv_default_loop();
  uv_tcp_t listener;
  uv_async_t stop_async;
  uv_work_t job;
  uv_thread_t thread;
  listen_on_loopback(loop, &listener, on_unexpected_connection);
  REQUIRE_OK(uv_sem_init(&warmup_semaphore, 0));
  REQUIRE_OK(uv_async_init(loop, &stop_async, on_stop));
  REQUIRE_OK(uv_queue_work(loop, &job, run_empty_job, on_job_completed));
  REQUIRE_OK(uv_thread_create(&thread, run_loop, loop));
  uv_sem_wait(&warmup_semaphore);
  uv_sleep(SETTLING_TIME_MS);

  long initial_switch_count = count_other_thread_switches();
  meter_start_without_warmup();
  uv_sleep((unsigned)((meter_get_duration_ns() > NS_PER_SECOND ? meter_get_duration_ns()
                                                               : NS_PER_SECOND) /
                      NS_PER_MS));
  meter_count_operations(1);
  meter_stop();
  report_number("wakeups", (double)(count_other_thread_switches() - initial_switch_count));

  REQUIRE_OK(uv_async_send(&stop_async));
  REQUIRE_OK(uv_thread_join(&thread));
  uv_sem_destroy(&warmup_semaphore);
}

static void count_expiration(uv_timer_t* timer) {
  ++*(size_t*)timer->data;
}

/* An operation is the lifetime of one loop: uv_loop_init, one timer callback, uv_loop_close. */
void measure_loop_creation(size_t loop_count) {
  uv_loop_t* loops = allocate_array(loop_count, sizeof *loops);
  require_descriptors(loop_count * DESCRIPTORS_PER_LOOP);
  meter_start();
  do {
    size_t expiration_count = 0;
    for (size_t i = 0; i < loop_count; i++) {
      REQUIRE_OK(uv_loop_init(&loops[i]));
    }
    for (size_t i = 0; i < loop_count; i++) {
      uv_timer_t timer = {.data = &expiration_count};
      REQUIRE_OK(uv_timer_init(&loops[i], &timer));
      REQUIRE_OK(uv_timer_start(&timer, count_expiration, 0, 0));
      run_and_close_loop(&loops[i]);
    }
    REQUIRE(expiration_count == loop_count);
  } while (meter_count_operations((int64_t)loop_count));
  free(loops);
}
