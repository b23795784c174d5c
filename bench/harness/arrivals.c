/* Generates the arrival times of open-loop workloads, and records their completions.
 *
 * The measurement window is bounded by a count of operations. A time limit would exclude the
 * backlog of a slow library from its percentiles. */
#include "harness/arrivals.h"

#include <math.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <time.h>

#include "harness/capacity.h"
#include "harness/latency.h"
#include "harness/meter.h"
#include "harness/random.h"
#include "harness/require.h"

ArrivalSchedule create_arrival_schedule(ArrivalDistribution distribution, size_t rate) {
  size_t measured_count =
      (size_t)ceil((double)rate * (double)meter_get_duration_ns() / NS_PER_SECOND);
  size_t warmup_count = measured_count / 10;
  require_capacity(measured_count, MAX_LATENCY_SAMPLES, "latency samples");
  if (warmup_count == 0) {
    meter_start_without_warmup();
  }
  return (ArrivalSchedule){
      .next_time_ns = get_time_ns(),
      .remaining_count = warmup_count + measured_count,
      .warmup_count = warmup_count,
      .total_count = warmup_count + measured_count,
      .mean_interval_ns = (double)NS_PER_SECOND / (double)rate,
      .distribution = distribution,
      .random_state = 1,
  };
}

int64_t pop_arrival(ArrivalSchedule* schedule) {
  REQUIRE(schedule->remaining_count > 0);
  int64_t time_ns = schedule->next_time_ns;
  double interval_ns = schedule->mean_interval_ns;
  if (schedule->distribution == ARRIVALS_POISSON) {
    interval_ns *= -log((generate_random(&schedule->random_state, UINT32_MAX) + 0.5) / UINT32_MAX);
  }
  schedule->next_time_ns += llround(interval_ns);
  schedule->remaining_count--;
  return time_ns;
}

static struct timespec get_next_arrival_time(const ArrivalSchedule* schedule) {
  return (struct timespec){.tv_sec = (time_t)(schedule->next_time_ns / NS_PER_SECOND),
                           .tv_nsec = (long)(schedule->next_time_ns % NS_PER_SECOND)};
}

bool wait_for_arrival(ArrivalSchedule* schedule) {
  if (schedule->remaining_count == 0) {
    return false;
  }
  if (schedule->remaining_count == schedule->total_count) {
    REQUIRE_OS(prctl(PR_SET_TIMERSLACK, 1UL) == 0);  // The default adds up to 50 us to each sleep.
  }
  struct timespec deadline = get_next_arrival_time(schedule);
  if (pop_arrival(schedule) > get_time_ns()) {
    REQUIRE(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr) == 0);
  }
  return true;
}

void arm_arrival_timer(int timer_fd, const ArrivalSchedule* schedule) {
  struct itimerspec timer_spec = {};
  if (schedule->remaining_count > 0) {
    timer_spec.it_value = get_next_arrival_time(schedule);
  }
  REQUIRE_OS(timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &timer_spec, nullptr) == 0);
}

bool record_completion(const ArrivalSchedule* schedule, int64_t intended_time_ns) {
  static size_t completed_count;
  int64_t latency_ns = get_time_ns() - intended_time_ns;
  REQUIRE(latency_ns >= 0);
  REQUIRE(completed_count < schedule->total_count);
  latency_add_sample(latency_ns);
  completed_count++;
  if (completed_count == schedule->warmup_count) {
    meter_start_without_warmup();
  } else if (completed_count == schedule->total_count) {
    meter_add_operations((int64_t)(schedule->total_count - schedule->warmup_count));
    meter_stop();
  }
  return completed_count < schedule->total_count;
}
