// GYRE_STATS: statistics of every loop and pool, which the process prints when it exits.
#ifndef GY_DIAGNOSTICS_EXIT_STATS_H
#define GY_DIAGNOSTICS_EXIT_STATS_H

#include "core/label.h"
#include "diagnostics/loop_stats.h"

enum { LONGEST_CALL_COUNT = 3, MAX_LISTED_LOOP_COUNT = 4 };

typedef struct {
  uintptr_t function;  // 0 for a span.
  char label[LABEL_SIZE];
  uint64_t duration_ns;  // 0 if the entry is unused.
} gy_long_call_t;

// The statistics of one loop, or the sum of several.
typedef struct {
  unsigned loop_number;  // From 1, in order of initialization.
  uint64_t loop_count;
  gy_loop_stats_t stats;
  uint64_t with_jobs_ns;  // Time during which the loop had jobs in flight.
  uint64_t saturated_ns;  // The part of that for which it waited while the pool was saturated.
  gy_long_call_t longest_calls[LONGEST_CALL_COUNT];  // Longest first; each name at most once.
} gy_loop_summary_t;

// A process's loops in bounded memory: the busiest ones, and the sum of the others.
typedef struct {
  gy_loop_summary_t busiest[MAX_LISTED_LOOP_COUNT];  // Busiest first.
  gy_loop_summary_t others;
} gy_process_summary_t;

// exit_stats.c. Includes the new loop of `core` in the report. Loop thread only.
int gy_exit_stats_start(gy_core_t* core);

// stats_summary.c. One thread at a time for each summary.

void gy_summary_add_call(gy_loop_summary_t* summary, uintptr_t function, const char* label,
                         uint64_t duration_ns);

void gy_summary_add_loop(gy_process_summary_t* process, const gy_loop_summary_t* loop);

// Prints `process` and the pools' statistics to stderr.
void gy_summary_print(const gy_process_summary_t* process);

#endif
