// Merges and prints the statistics of GYRE_STATS. One thread at a time for each summary.
#include <inttypes.h>
#include <string.h>

#include "diagnostics/exit_stats.h"
#include "diagnostics/pool_stats.h"
#include "diagnostics/symbols.h"
#include "diagnostics/text.h"

// The pool was the bottleneck if loops waited for a saturated pool for at least this long, and for
// at least this share of the time during which they had jobs in flight.
#define MIN_BOTTLENECK_NS (50 * NS_PER_MS)
enum { MIN_BOTTLENECK_PERCENT = 25 };

// Runtimes have helper loops that are nearly idle. Each of those gets one line.
#define MIN_DETAILED_BUSY_NS (10 * NS_PER_MS)

// Merging.

void gy_summary_add_call(gy_loop_summary_t* summary, uintptr_t function, const char* label,
                         uint64_t duration_ns) {
  gy_long_call_t* calls = summary->longest_calls;
  size_t index = LONGEST_CALL_COUNT - 1;
  for (size_t i = 0; i < index && duration_ns > calls[index].duration_ns; i++) {
    if (calls[i].function == function && strcmp(calls[i].label, label) == 0)
      index = i;
  }
  if (duration_ns <= calls[index].duration_ns)
    return;
  for (; index > 0 && calls[index - 1].duration_ns < duration_ns; index--)
    calls[index] = calls[index - 1];
  calls[index].function = function;
  calls[index].duration_ns = duration_ns;
  memcpy(calls[index].label, label, strlen(label) + 1);
}

static void merge_summary(gy_loop_summary_t* sum, const gy_loop_summary_t* loop) {
  sum->loop_count += loop->loop_count;
  sum->with_jobs_ns += loop->with_jobs_ns;
  sum->saturated_ns += loop->saturated_ns;
  sum->stats.callback_count += loop->stats.callback_count;
  for (int phase = 0; phase < GYRE_PHASE_COUNT; phase++)
    sum->stats.phase_ns[phase] += loop->stats.phase_ns[phase];
  for (unsigned i = 0; i < BUCKET_COUNT; i++)
    sum->stats.lags.counts[i] += loop->stats.lags.counts[i];
  sum->stats.lags.max_ns = max_u64(sum->stats.lags.max_ns, loop->stats.lags.max_ns);
  for (size_t i = 0; i < LONGEST_CALL_COUNT; i++) {
    const gy_long_call_t* call = &loop->longest_calls[i];
    gy_summary_add_call(sum, call->function, call->label, call->duration_ns);
  }
}

static uint64_t get_total_time(const gy_loop_summary_t* loop) {
  uint64_t total_ns = 0;
  for (int phase = 0; phase < GYRE_PHASE_COUNT; phase++)
    total_ns += loop->stats.phase_ns[phase];
  return total_ns;
}

static uint64_t get_busy_time(const gy_loop_summary_t* loop) {
  return get_total_time(loop) - loop->stats.phase_ns[GYRE_PHASE_WAIT] -
         loop->stats.phase_ns[GYRE_PHASE_OUTSIDE];
}

void gy_summary_add_loop(gy_process_summary_t* process, const gy_loop_summary_t* loop) {
  gy_loop_summary_t* busiest = process->busiest;
  size_t index = MAX_LISTED_LOOP_COUNT;
  while (index > 0 && (busiest[index - 1].loop_count == 0 ||
                       get_busy_time(&busiest[index - 1]) < get_busy_time(loop)))
    index--;
  if (index == MAX_LISTED_LOOP_COUNT) {
    merge_summary(&process->others, loop);
    return;
  }
  merge_summary(&process->others, &busiest[MAX_LISTED_LOOP_COUNT - 1]);
  memmove(&busiest[index + 1], &busiest[index], (MAX_LISTED_LOOP_COUNT - 1 - index) * sizeof *loop);
  busiest[index] = *loop;
}

// Printing.

typedef struct {
  char text[32];
} duration_text_t;

// Avoids %f, whose decimal separator depends on the locale.
static const char* format_duration(duration_text_t* buffer, uint64_t duration_ns) {
  bool is_seconds = duration_ns >= 10 * NS_PER_SECOND;
  uint64_t unit_ns = is_seconds ? NS_PER_SECOND : duration_ns >= NS_PER_MS ? NS_PER_MS : NS_PER_US;
  const char* unit = is_seconds ? "s" : unit_ns == NS_PER_MS ? "ms" : "us";
  (void)snprintf(buffer->text, sizeof buffer->text, "%" PRIu64 ".%u %s", duration_ns / unit_ns,
                 (unsigned)(duration_ns % unit_ns * 10 / unit_ns), unit);
  return buffer->text;
}

// The string is valid until the end of the enclosing block.
#define FORMAT_DURATION(duration_ns) format_duration(&(duration_text_t){""}, duration_ns)
#define FORMAT_PERCENTILE(histogram, percent) \
  FORMAT_DURATION(histogram_get_percentile(histogram, percent))

static uint64_t get_percentage(uint64_t part_ns, uint64_t total_ns) {
  return (part_ns / NS_PER_US * 100 + total_ns / NS_PER_US / 2) / max_u64(total_ns / NS_PER_US, 1);
}

static void print_longest_calls(const gy_long_call_t* calls) {
  for (size_t i = 0; i < LONGEST_CALL_COUNT && calls[i].duration_ns > 0; i++) {
    char name[SYMBOL_NAME_SIZE] = "span";
    char label[QUOTED_LABEL_SIZE] = "";
    if (calls[i].function != 0)
      gy_get_function_name(calls[i].function, name);
    if (calls[i].label[0] != '\0')
      gy_quote_text(calls[i].label, label, sizeof label);
    (void)fprintf(stderr, "    %-8s %10s  %s%s\n", i == 0 ? "longest" : "",
                  FORMAT_DURATION(calls[i].duration_ns), name, label);
  }
}

static void print_loop(const gy_loop_summary_t* loop, bool is_busiest) {
  const gy_histogram_t* lags = &loop->stats.lags;
  char title[64];
  if (loop->loop_number > 0)
    (void)snprintf(title, sizeof title, "loop %u", loop->loop_number);
  else
    (void)snprintf(title, sizeof title, "other loops (%" PRIu64 ")", loop->loop_count);
  uint64_t total_ns = get_total_time(loop);
  (void)fprintf(stderr, "  %s: %" PRIu64 " iterations and %" PRIu64 " callbacks in %s\n", title,
                histogram_get_count(lags), loop->stats.callback_count, FORMAT_DURATION(total_ns));
  if (!is_busiest && get_busy_time(loop) < MIN_DETAILED_BUSY_NS)
    return;
  (void)fprintf(stderr, "    lag: p50 %s, p90 %s, p99 %s, max %s\n", FORMAT_PERCENTILE(lags, 50),
                FORMAT_PERCENTILE(lags, 90), FORMAT_PERCENTILE(lags, 99),
                FORMAT_DURATION(lags->max_ns));
  for (int phase = 0; phase < GYRE_PHASE_COUNT; phase++) {
    uint64_t phase_ns = loop->stats.phase_ns[phase];
    if (phase_ns > 0)
      (void)fprintf(stderr, "    %-8s %10s %4" PRIu64 "%%\n", gyre_phase_name((gyre_phase_t)phase),
                    FORMAT_DURATION(phase_ns), get_percentage(phase_ns, total_ns));
  }
  print_longest_calls(loop->longest_calls);
}

static void print_pools(void) {
  static const char* const row_names[POOL_ROW_COUNT] = {
      [JOB_CLASS_HIGH] = "high priority", [JOB_CLASS_USER] = "work",
      [JOB_CLASS_FILE] = "file",          [JOB_CLASS_LOOKUP] = "name lookup",
      [JOB_CLASS_LOW] = "low priority",   [OTHER_POOLS_ROW] = "other pools"};
  bool has_heading = false;
  for (unsigned row = 0; row < POOL_ROW_COUNT; row++) {
    gy_job_stats_t stats;
    gy_pool_stats_copy_row(row, &stats);
    if (stats.max_queued_count == 0)
      continue;
    if (!has_heading)
      (void)fprintf(stderr, "  %-15s %8s %10s %10s %10s %10s %10s\n", "thread pool", "jobs",
                    "max queued", "wait p50", "wait p99", "wait max", "run total");
    has_heading = true;
    (void)fprintf(stderr, "    %-13s %8" PRIu64 " %10" PRIu64 " %10s %10s %10s %10s\n",
                  row_names[row], histogram_get_count(&stats.waits), stats.max_queued_count,
                  FORMAT_PERCENTILE(&stats.waits, 50), FORMAT_PERCENTILE(&stats.waits, 99),
                  FORMAT_DURATION(stats.waits.max_ns), FORMAT_DURATION(stats.run_ns));
  }
}

static void print_bottleneck(uint64_t saturated_ns, uint64_t with_jobs_ns) {
  uint64_t percentage = get_percentage(saturated_ns, with_jobs_ns);
  if (saturated_ns < MIN_BOTTLENECK_NS || percentage < MIN_BOTTLENECK_PERCENT)
    return;
  (void)fprintf(stderr,
                "  The thread pool was the bottleneck: for %s, %" PRIu64
                "%% of the time with jobs in flight,\n"
                "  a loop was idle while jobs waited for a worker. Set UV_THREADPOOL_SIZE above "
                "%u.\n  Jobs that only compute gain nothing from more workers than CPUs (%u).\n",
                FORMAT_DURATION(saturated_ns), percentage, gy_pool_stats_get_size(),
                uv_available_parallelism());
}

void gy_summary_print(const gy_process_summary_t* process) {
  gy_os_prepare_symbol_lookup();
  gy_print_process_heading("statistics");
  uint64_t saturated_ns = 0;
  uint64_t with_jobs_ns = 0;
  for (size_t i = 0; i <= MAX_LISTED_LOOP_COUNT; i++) {
    const gy_loop_summary_t* loop =
        i < MAX_LISTED_LOOP_COUNT ? &process->busiest[i] : &process->others;
    if (loop->loop_count > 0)
      print_loop(loop, i == 0);
    saturated_ns += loop->saturated_ns;
    with_jobs_ns += loop->with_jobs_ns;
  }
  print_pools();
  print_bottleneck(saturated_ns, with_jobs_ns);
}
