/* The intended arrival times of an open-loop workload: the same sequence for every library. */
#ifndef BENCH_ARRIVALS_H
#define BENCH_ARRIVALS_H

#include <stddef.h>
#include <stdint.h>

typedef enum { ARRIVALS_FIXED, ARRIVALS_POISSON } ArrivalDistribution;

/** An iterator over the schedule. A copy yields the same times as its original. */
typedef struct {
  int64_t next_time_ns;  // CLOCK_MONOTONIC; valid while remaining_count > 0.
  size_t remaining_count;
  size_t warmup_count;  // Operations that precede the meter's window.
  size_t total_count;
  double mean_interval_ns;
  ArrivalDistribution distribution;
  uint64_t random_state;
} ArrivalSchedule;

/** Returns a schedule that starts now, with `rate` arrivals per second. It covers the meter's
 * duration (at least one arrival), after a warm-up of a tenth as many arrivals. */
ArrivalSchedule create_arrival_schedule(ArrivalDistribution distribution, size_t rate);

/** Returns `next_time_ns` and advances the schedule. */
int64_t pop_arrival(ArrivalSchedule* schedule);

/** Sleeps until `next_time_ns` and advances the schedule. Returns false at its end. */
bool wait_for_arrival(ArrivalSchedule* schedule);

/** Sets `timer_fd` to expire at `next_time_ns`, or disarms it at the end of the schedule. Either
 * clears an unread expiration. */
void arm_arrival_timer(int timer_fd, const ArrivalSchedule* schedule);

/** Counts one completed operation, and records its latency from `intended_time_ns`. Opens the
 * meter's window after the warm-up. Closes it and returns false after the last operation. */
bool record_completion(const ArrivalSchedule* schedule, int64_t intended_time_ns);

#endif
