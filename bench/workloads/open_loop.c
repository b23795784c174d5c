/* Open-loop load: operations arrive at `rate` per second, whether or not earlier ones completed. */
#include <stdatomic.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "harness/arrivals.h"
#include "workloads/common.h"

typedef struct {
  uv_work_t request;
  int64_t intended_time_ns;
  int run_count;
} Job;

static ArrivalSchedule schedule;
static int timer_fd;
static void (*start_operation)(int64_t intended_time_ns);

static void complete_operation(int64_t intended_time_ns) {
  if (!record_completion(&schedule, intended_time_ns)) {
    close_handles(uv_default_loop());
  }
}

static void run_empty_job(uv_work_t* request) {
  ((Job*)request)->run_count++;
}

static void on_job_completed(uv_work_t* request, int status) {
  Job* job = (Job*)request;
  REQUIRE_OK(status);
  REQUIRE(job->run_count == 1);
  complete_operation(job->intended_time_ns);
  free(job);
}

static void submit_job(int64_t intended_time_ns) {
  Job* job = allocate_array(1, sizeof *job);
  job->intended_time_ns = intended_time_ns;
  REQUIRE_OK(uv_queue_work(uv_default_loop(), &job->request, run_empty_job, on_job_completed));
}

static void on_timer_readable(uv_poll_t* poll, int status, int events) {
  int64_t time_ns = get_time_ns();
  REQUIRE_OK(status);
  REQUIRE(events == UV_READABLE);
  while (schedule.remaining_count > 0 && schedule.next_time_ns <= time_ns) {
    start_operation(pop_arrival(&schedule));
  }
  arm_arrival_timer(timer_fd, &schedule);
}

static void run_timer_arrivals(ArrivalDistribution distribution, size_t rate,
                               void (*operation)(int64_t intended_time_ns)) {
  uv_poll_t poll;
  start_operation = operation;
  timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
  REQUIRE_OS(timer_fd >= 0);
  REQUIRE_OK(uv_poll_init(uv_default_loop(), &poll, timer_fd));
  REQUIRE_OK(uv_poll_start(&poll, UV_READABLE, on_timer_readable));
  schedule = create_arrival_schedule(distribution, rate);
  arm_arrival_timer(timer_fd, &schedule);
  run_and_close_loop(uv_default_loop());
  REQUIRE_OS(close(timer_fd) == 0);
}

void measure_open_loop_events_fixed(size_t rate) {
  run_timer_arrivals(ARRIVALS_FIXED, rate, complete_operation);
}

void measure_open_loop_events_poisson(size_t rate) {
  run_timer_arrivals(ARRIVALS_POISSON, rate, complete_operation);
}

void measure_open_loop_jobs_fixed(size_t rate) {
  run_timer_arrivals(ARRIVALS_FIXED, rate, submit_job);
}

void measure_open_loop_jobs_poisson(size_t rate) {
  run_timer_arrivals(ARRIVALS_POISSON, rate, submit_job);
}

/* Sends coalesce, so the producer counts them, and each thread iterates its own schedule. */
static ArrivalSchedule producer_schedule;
static atomic_size_t pending_count;
static uv_thread_t producer_thread;

static void run_producer(void* async) {
  while (wait_for_arrival(&producer_schedule)) {
    atomic_fetch_add(&pending_count, 1);
    REQUIRE_OK(uv_async_send(async));
  }
}

static void on_async(uv_async_t* async) {
  for (size_t count = atomic_exchange(&pending_count, 0); count > 0; count--) {
    if (!record_completion(&schedule, pop_arrival(&schedule))) {
      REQUIRE_OK(uv_thread_join(&producer_thread));  // Its last send must precede uv_close.
      close_handles(async->loop);
    }
  }
}

void measure_open_loop_async_poisson(size_t rate) {
  uv_async_t async;
  REQUIRE_OK(uv_async_init(uv_default_loop(), &async, on_async));
  producer_schedule = schedule = create_arrival_schedule(ARRIVALS_POISSON, rate);
  REQUIRE_OK(uv_thread_create(&producer_thread, run_producer, &async));
  run_and_close_loop(uv_default_loop());
}
