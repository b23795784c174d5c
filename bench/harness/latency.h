/* Records latency samples while the meter's window is open. Meter's thread only. */
#ifndef BENCH_LATENCY_H
#define BENCH_LATENCY_H

#include <stdint.h>

constexpr int MAX_LATENCY_SAMPLES = 1 << 20;

/** Records `duration_ns`, which may be negative, as one sample. */
void latency_add_sample(int64_t duration_ns);

/** Starts timing a request, and returns the `token` for latency_end_sample. Only every seventh
 * request is sampled; the token of the others is 0. */
int64_t latency_begin_sample(void);

/** Records the time since the latency_begin_sample call that returned `token`, unless it is 0. */
void latency_end_sample(int64_t token);

/** Prints the minimum (key "least"), the median and the 99th percentile, if there is any sample. */
void latency_report_percentiles(void);

#endif
