/* Counts a workload's operations, and the CPU time that they use, during one measurement window.
 *
 * The window opens and closes at the end of an operation, so that it excludes setup and teardown. A
 * process has one meter, used by one thread. */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include <stdint.h>
#include <sys/types.h>

constexpr int NS_PER_US = 1000;
constexpr int NS_PER_MS = 1000 * NS_PER_US;
constexpr int NS_PER_SECOND = 1000 * NS_PER_MS;

/** Returns CLOCK_MONOTONIC in nanoseconds. Any thread. */
int64_t get_time_ns(void);

/** Sets the duration of the window. */
void meter_set_duration_ns(int64_t duration_ns);

/** Returns the duration of the window. */
int64_t meter_get_duration_ns(void);

/** Counts the CPU time of process `pid` in addition to this process's and its reaped children's. */
void meter_include_process(pid_t pid);

/** Counts the CPU time of process `pid` instead of this process's and its children's. */
void meter_measure_only_process(pid_t pid);

/** Starts a warm-up of a tenth of the duration, and at least one operation. The window opens when
 * the warm-up ends. */
void meter_start(void);

/** Opens the window immediately, for workloads whose rounds are too long to discard one. */
void meter_start_without_warmup(void);

/** Returns whether the window is open. */
bool meter_is_open(void);

/** Adds completed operations without reading the clock, so only meter_stop closes the window. */
void meter_add_operations(int64_t operation_count);

/** If the window is open, closes it and prints the operation count, elapsed time and CPU time. */
void meter_stop(void);

/* Private: declared only so that meter_count_operations can be inlined. */
extern int64_t meter_countdown;
bool meter_check_clock(void);

/** Adds completed operations, and closes the window if its duration has elapsed. Returns whether
 * the caller should start more operations. After one false result, all later results are false. */
static inline bool meter_count_operations(int64_t operation_count) {
  meter_countdown -= operation_count;
  return meter_countdown > 0 || meter_check_clock();
}

#endif
