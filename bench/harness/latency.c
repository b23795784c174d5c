/* Stores latency samples in a static array, and sorts them to compute percentiles. */
#include "harness/latency.h"

#include <stdlib.h>

#include "harness/meter.h"
#include "harness/report.h"

enum {
  SAMPLING_INTERVAL = 7,  // Prime, so that round-robin requests are sampled on every connection.
};

static int64_t samples_ns[MAX_LATENCY_SAMPLES];
static size_t sample_count;

void latency_add_sample(int64_t duration_ns) {
  if (sample_count < MAX_LATENCY_SAMPLES && meter_is_open()) {
    samples_ns[sample_count++] = duration_ns;
  }
}

int64_t latency_begin_sample(void) {
  static unsigned request_count;
  return request_count++ % SAMPLING_INTERVAL == 0 ? get_time_ns() : 0;
}

void latency_end_sample(int64_t token) {
  if (token != 0) {
    latency_add_sample(get_time_ns() - token);
  }
}

static int compare_samples(const void* left, const void* right) {
  int64_t difference = *(const int64_t*)left - *(const int64_t*)right;
  return (difference > 0) - (difference < 0);
}

static double get_percentile_seconds(size_t percent) {
  size_t rank = sample_count * percent / 100;
  return (double)samples_ns[rank] / NS_PER_SECOND;
}

void latency_report_percentiles(void) {
  if (sample_count == 0) {
    return;
  }
  qsort(samples_ns, sample_count, sizeof samples_ns[0], compare_samples);
  report_number("least", get_percentile_seconds(0));
  report_number("p50", get_percentile_seconds(50));
  report_number("p99", get_percentile_seconds(99));
}
