/* Implements the measurement window. To keep clock_gettime out of the measured cost, the clock is
 * read only once per `stride` operations. The stride adapts so that it lasts 100 us to 1 ms. */
#include "harness/meter.h"

#include <sys/resource.h>
#include <time.h>

#include "harness/report.h"
#include "harness/require.h"

int64_t meter_countdown;

static struct {
  enum { METER_NOT_STARTED, METER_WARMING_UP, METER_OPEN, METER_CLOSED } state;
  int64_t duration_ns;
  int64_t stride;
  int64_t operation_count;
  int64_t start_time_ns;
  int64_t last_check_time_ns;
  int64_t start_cpu_time_ns;
  bool has_other_process;
  bool excludes_own_process;
  clockid_t other_process_clock;
} meter;

static int64_t read_clock_ns(clockid_t clock) {
  struct timespec time;
  REQUIRE_OS(clock_gettime(clock, &time) == 0);
  return (int64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static int64_t convert_timeval_to_ns(struct timeval time) {
  return (int64_t)time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

static int64_t get_cpu_time_ns(void) {
  if (meter.excludes_own_process) {
    return read_clock_ns(meter.other_process_clock);
  }
  struct rusage children_usage;
  REQUIRE_OS(getrusage(RUSAGE_CHILDREN, &children_usage) == 0);
  return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) + convert_timeval_to_ns(children_usage.ru_utime) +
         convert_timeval_to_ns(children_usage.ru_stime) +
         (meter.has_other_process ? read_clock_ns(meter.other_process_clock) : 0);
}

int64_t get_time_ns(void) {
  return read_clock_ns(CLOCK_MONOTONIC);
}

void meter_set_duration_ns(int64_t duration_ns) {
  meter.duration_ns = duration_ns;
}

int64_t meter_get_duration_ns(void) {
  return meter.duration_ns;
}

void meter_include_process(pid_t pid) {
  REQUIRE_OK(-clock_getcpuclockid(pid, &meter.other_process_clock));
  meter.has_other_process = true;
}

void meter_measure_only_process(pid_t pid) {
  meter_include_process(pid);
  meter.excludes_own_process = true;
}

void meter_start_without_warmup(void) {
  meter.state = METER_OPEN;
  meter.operation_count = 0;
  meter.stride = meter_countdown = 1;
  meter.start_cpu_time_ns = get_cpu_time_ns();
  meter.start_time_ns = meter.last_check_time_ns = get_time_ns();
}

void meter_start(void) {
  meter_start_without_warmup();
  meter.state = METER_WARMING_UP;
}

bool meter_is_open(void) {
  return meter.state == METER_OPEN;
}

void meter_add_operations(int64_t operation_count) {
  meter.operation_count += operation_count;
}

void meter_stop(void) {
  if (meter.state != METER_OPEN) {
    return;
  }
  int64_t elapsed_ns = get_time_ns() - meter.start_time_ns;
  int64_t cpu_time_ns = get_cpu_time_ns() - meter.start_cpu_time_ns;
  report_number("operations", (double)(meter.operation_count + meter.stride - meter_countdown));
  report_number("seconds", (double)elapsed_ns / NS_PER_SECOND);
  report_number("cpu_seconds", (double)cpu_time_ns / NS_PER_SECOND);
  meter.state = METER_CLOSED;
  meter_countdown = 0;
}

static void start_stride(int64_t time_ns) {
  meter.operation_count += meter.stride - meter_countdown;
  if (time_ns - meter.last_check_time_ns < 100 * NS_PER_US) {
    meter.stride *= 2;
  } else if (time_ns - meter.last_check_time_ns > NS_PER_MS) {
    meter.stride = (meter.stride + 1) / 2;
  }
  meter_countdown = meter.stride;
  meter.last_check_time_ns = time_ns;
}

bool meter_check_clock(void) {
  REQUIRE(meter.state != METER_NOT_STARTED);
  if (meter.state == METER_CLOSED) {
    return false;
  }
  int64_t time_ns = get_time_ns();
  start_stride(time_ns);
  if (meter.state == METER_WARMING_UP && time_ns - meter.start_time_ns >= meter.duration_ns / 10) {
    meter_start_without_warmup();
  } else if (time_ns - meter.start_time_ns >= meter.duration_ns) {
    meter_stop();
  }
  return meter.state != METER_CLOSED;
}
