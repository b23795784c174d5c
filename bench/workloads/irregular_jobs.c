/* Jobs of unequal duration, and jobs in bursts. Each submission selects a pseudorandom entry of
 * `profiles`, in the same sequence for every library. */
#include <math.h>
#include <time.h>

#include "harness/random.h"
#include "workloads/common.h"

static constexpr size_t SHORT_STEP_COUNT = 700;    // About 2 us.
static constexpr size_t MAX_STEP_COUNT = 350'000;  // About 1 ms.
static constexpr double PARETO_SHAPE = 1.1;
static constexpr uint32_t QUANTILE_COUNT = 1024;
static constexpr uint32_t JOBS_PER_BLOCKING_JOB = 100;

typedef struct {
  size_t step_count;
  long sleep_ns;
  uint64_t expected_result;
} JobProfile;

typedef struct {
  uv_work_t request;
  const JobProfile* profile;
  uint64_t result;
} Job;

static JobProfile profiles[QUANTILE_COUNT];
static uint32_t profile_count;
static Job* jobs;
static size_t job_count;
static size_t in_flight_count;

static uint64_t compute_result(size_t step_count) {
  uint64_t state = 1;
  for (size_t i = 0; i < step_count; i++) {
    uint32_t value = generate_random(&state, UINT32_MAX);
    state ^= value;
  }
  return state;
}

static void add_profile(size_t step_count, long sleep_ns) {
  profiles[profile_count++] = (JobProfile){step_count, sleep_ns, compute_result(step_count)};
}

static void run_job(uv_work_t* request) {
  Job* job = (Job*)request;
  if (job->profile->sleep_ns > 0) {
    REQUIRE_OS(nanosleep(&(struct timespec){.tv_nsec = job->profile->sleep_ns}, nullptr) == 0);
  }
  job->result += compute_result(job->profile->step_count);
}

static void submit_job(Job* job, uv_after_work_cb callback) {
  static uint64_t random_state = 1;
  job->profile = &profiles[generate_random(&random_state, profile_count)];
  job->result = 0;
  in_flight_count++;
  REQUIRE_OK(uv_queue_work(uv_default_loop(), &job->request, run_job, callback));
}

static void submit_all_jobs(uv_after_work_cb callback) {
  for (size_t i = 0; i < job_count; i++) {
    submit_job(&jobs[i], callback);
  }
}

static void complete_job(const Job* job, int status) {
  REQUIRE_OK(status);
  REQUIRE(job->result == job->profile->expected_result);
  in_flight_count--;
}

static void resubmit_job(uv_work_t* request, int status) {
  complete_job((Job*)request, status);
  if (meter_count_operations(1)) {
    submit_job((Job*)request, resubmit_job);
  }
}

static void on_burst_job_completed(uv_work_t* request, int status) {
  complete_job((Job*)request, status);
  if (in_flight_count == 0 && meter_count_operations((int64_t)job_count)) {
    submit_all_jobs(on_burst_job_completed);
  }
}

static void run_jobs(size_t count, uv_after_work_cb callback) {
  jobs = allocate_array(count, sizeof *jobs);
  job_count = count;
  meter_start();
  submit_all_jobs(callback);
  run_and_close_loop(uv_default_loop());
  REQUIRE(in_flight_count == 0);
  free(jobs);
}

void measure_jobs_blocking(size_t concurrency) {
  add_profile(0, 200 * NS_PER_US);
  while (profile_count < JOBS_PER_BLOCKING_JOB) {
    add_profile(0, 0);
  }
  run_jobs(concurrency, resubmit_job);
}

void measure_jobs_heavy_tailed(size_t concurrency) {
  for (uint32_t i = 0; i < QUANTILE_COUNT; i++) {
    double step_count = SHORT_STEP_COUNT * pow((i + 0.5) / QUANTILE_COUNT, -1 / PARETO_SHAPE);
    add_profile((size_t)fmin(step_count, MAX_STEP_COUNT), 0);
  }
  run_jobs(concurrency, resubmit_job);
}

void measure_jobs_bursts(size_t burst_size) {
  add_profile(SHORT_STEP_COUNT, 0);
  run_jobs(burst_size, on_burst_job_completed);
}
