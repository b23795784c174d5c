// uv_cpu_info on Linux: the times, model and frequency of each CPU. Any thread.
//
// Offline CPUs leave gaps in the numbering, so the entries of /proc/stat and /proc/cpuinfo are
// matched by CPU number, never by position.
#include "unix/system/linux/cpu_info.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/packed_strings.h"
#include "os/system.h"

typedef struct {
  uint64_t number;
  struct uv_cpu_times_s times;
  gy_string_view_t model;
  size_t model_rank;  // 1 + the index in `model_keys` of the source of `model`, or 0.
  double megahertz;
  bool is_arm_implementer;
} cpu_t;

// The /proc/cpuinfo keys that hold the model, from the least to the most specific.
static const char* const model_keys[] = {
    "vendor_id",   // s390
    "isa",         // RISC-V
    "uarch",       // RISC-V
    "Processor",   // ARM, in old kernels
    "cpu",         // POWER, SPARC
    "cpu model",   // MIPS
    "Model Name",  // LoongArch
    "model name",  // x86, 32-bit ARM
    "CPU part",    // ARM, if arm_cores has it
};

// 64-bit ARM kernels report no model name, only the fields of the Main ID Register.
static const struct {
  const char* part_number;
  const char* name;
} arm_cores[] = {
    {"0xd03", "Cortex-A53"},   {"0xd04", "Cortex-A35"},  {"0xd05", "Cortex-A55"},
    {"0xd07", "Cortex-A57"},   {"0xd08", "Cortex-A72"},  {"0xd09", "Cortex-A73"},
    {"0xd0a", "Cortex-A75"},   {"0xd0b", "Cortex-A76"},  {"0xd0c", "Neoverse-N1"},
    {"0xd0d", "Cortex-A77"},   {"0xd40", "Neoverse-V1"}, {"0xd41", "Cortex-A78"},
    {"0xd42", "Cortex-A78AE"}, {"0xd44", "Cortex-X1"},   {"0xd46", "Cortex-A510"},
    {"0xd47", "Cortex-A710"},  {"0xd48", "Cortex-X2"},   {"0xd49", "Neoverse-N2"},
    {"0xd4d", "Cortex-A715"},  {"0xd4e", "Cortex-X3"},   {"0xd4f", "Neoverse-V2"},
    {"0xd80", "Cortex-A520"},  {"0xd81", "Cortex-A720"}, {"0xd82", "Cortex-X4"},
    {"0xd84", "Neoverse-V3"},  {"0xd8e", "Neoverse-N3"},
};

// Parses a line such as "cpu3 10 0 5 900 1 0". Times that are missing count as 0.
static bool parse_times(gy_string_view_t line, uint64_t ticks_per_second, cpu_t* cpu) {
  enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, COLUMN_COUNT };
  gy_string_view_t name = gy_view_take_word(&line);
  uint64_t number = 0;
  if (!gy_view_skip(&name, "cpu") || !gy_view_take_number(&name, &number))
    return false;
  uint64_t times_ms[COLUMN_COUNT] = {0};
  for (size_t i = 0; i < COLUMN_COUNT && gy_view_take_number(&line, &times_ms[i]); i++)
    times_ms[i] = multiply_saturating(times_ms[i], 1000) / ticks_per_second;
  *cpu = (cpu_t){
      .number = number,
      .times = {times_ms[USER], times_ms[NICE], times_ms[SYSTEM], times_ms[IDLE], times_ms[IRQ]}};
  return true;
}

// Returns the number of CPUs, and stores them unless `cpus` is NULL.
static size_t parse_stat(const gy_cpu_sources_t* sources, cpu_t* cpus) {
  size_t count = 0;
  for (gy_string_view_t remaining = sources->stat; remaining.length > 0 && count < INT_MAX;) {
    cpu_t discarded;
    gy_string_view_t line = gy_view_take_until(&remaining, '\n');
    count += parse_times(line, sources->ticks_per_second, cpus ? &cpus[count] : &discarded);
  }
  return count;
}

static gy_string_view_t get_arm_core_name(gy_string_view_t part_number) {
  for (size_t i = 0; i < COUNT_OF(arm_cores); i++) {
    if (span_equals(part_number, arm_cores[i].part_number))
      return span_from_string(arm_cores[i].name);
  }
  return span_from_string("");
}

static void apply_cpuinfo_field(cpu_t* cpu, gy_string_view_t key, gy_string_view_t value) {
  if (span_equals(key, "CPU implementer"))
    cpu->is_arm_implementer = span_equals(value, "0x41");
  if (span_equals(key, "CPU part"))
    value = cpu->is_arm_implementer ? get_arm_core_name(value) : span_from_string("");
  if (span_equals(key, "cpu MHz") || span_equals(key, "CPU MHz") ||
      span_equals(key, "cpu MHz dynamic") || span_equals(key, "clock")) {
    gy_string_view_t frequency = gy_view_take_until(&value, 'M');  // POWER adds "MHz".
    gy_view_take_decimal(&frequency, &cpu->megahertz);
  }
  for (size_t i = cpu->model_rank; i < COUNT_OF(model_keys) && value.length > 0; i++) {
    if (span_equals(key, model_keys[i])) {
      cpu->model = value;
      cpu->model_rank = i + 1;
    }
  }
}

static int compare_cpu_numbers(const void* first, const void* second) {
  uint64_t a = ((const cpu_t*)first)->number;
  uint64_t b = ((const cpu_t*)second)->number;
  return (a > b) - (a < b);
}

// Fields that precede the first CPU number apply to all CPUs.
static void parse_cpuinfo(gy_string_view_t text, cpu_t* cpus, size_t count) {
  cpu_t common = {.model = span_from_string("unknown")};
  cpu_t* current = &common;
  while (text.length > 0) {
    gy_string_view_t line = gy_view_take_until(&text, '\n');
    gy_string_view_t key = gy_view_take_until(&line, ':');
    gy_string_view_t value = gy_view_take_until(&line, '\n');
    if (span_equals(key, "processor") || span_equals(key, "cpu number")) {
      cpu_t search_key = {.number = 0};
      bool has_number = gy_view_take_number(&value, &search_key.number);
      current =
          has_number ? bsearch(&search_key, cpus, count, sizeof *cpus, compare_cpu_numbers) : NULL;
    } else if (current != NULL) {
      apply_cpuinfo_field(current, key, value);
    }
  }
  for (size_t i = 0; i < count; i++) {
    if (cpus[i].model_rank == 0 || cpus[i].model_rank < common.model_rank)
      cpus[i].model = common.model;
  }
}

static int get_speed_mhz(const cpu_t* cpu, const gy_cpu_sources_t* sources) {
  uint64_t kilohertz = 0;
  if (sources->read_kilohertz(cpu->number, &kilohertz))
    return (int)min_u64(kilohertz / 1000, INT_MAX);
  return cpu->megahertz < INT_MAX ? (int)cpu->megahertz : INT_MAX;
}

// Returns a single allocation in which the model strings follow the array, or NULL.
static uv_cpu_info_t* build_cpu_info(const cpu_t* cpus, size_t count,
                                     const gy_cpu_sources_t* sources) {
  size_t size = count * sizeof(uv_cpu_info_t);
  for (size_t i = 0; i < count; i++)
    size = (size_t)min_u64(add_saturating(size, cpus[i].model.length + 1), SIZE_MAX);
  uv_cpu_info_t* result = gy_malloc(size);
  if (result == NULL)
    return NULL;
  char* next = (char*)(result + count);
  for (size_t i = 0; i < count; i++) {
    const char* model = pack_bytes(&next, cpus[i].model.start, cpus[i].model.length);
    result[i] = (uv_cpu_info_t){model, get_speed_mhz(&cpus[i], sources), cpus[i].times};
  }
  return result;
}

int gy_parse_cpu_info(const gy_cpu_sources_t* sources, uv_cpu_info_t** cpus, int* count) {
  size_t online_count = parse_stat(sources, NULL);
  if (online_count == 0)
    return UV_EIO;
  cpu_t* parsed = gy_calloc(online_count, sizeof *parsed);
  if (parsed == NULL)
    return UV_ENOMEM;
  parse_stat(sources, parsed);
  qsort(parsed, online_count, sizeof *parsed, compare_cpu_numbers);
  parse_cpuinfo(sources->cpuinfo, parsed, online_count);
  uv_cpu_info_t* result = build_cpu_info(parsed, online_count, sources);
  gy_free(parsed);
  if (result == NULL)
    return UV_ENOMEM;
  *cpus = result;
  *count = (int)online_count;
  return 0;
}

// Reading scaling_cur_freq instead can take 20 ms for each CPU, since the kernel samples counters.
static bool read_max_kilohertz(uint64_t cpu, uint64_t* kilohertz) {
  char path[96];
  (void)snprintf(path, sizeof path,
                 "/sys/devices/system/cpu/cpu%" PRIu64 "/cpufreq/scaling_max_freq", cpu);
  return gy_kernel_file_read_number(path, kilohertz);
}

static int read_cpu_info(gy_string_view_t stat, uv_cpu_info_t** cpus, int* count) {
  gy_kernel_file_t cpuinfo;
  int error = gy_kernel_file_read(&cpuinfo, "/proc/cpuinfo");
  // If /proc/cpuinfo is missing or inaccessible, the times from /proc/stat are still returned.
  if (error == 0 || error == UV_ENOENT || error == UV_EACCES || error == UV_EPERM) {
    gy_cpu_sources_t sources = {stat, cpuinfo.text, (uint64_t)sysconf(_SC_CLK_TCK),
                                read_max_kilohertz};
    error = gy_parse_cpu_info(&sources, cpus, count);
  }
  gy_kernel_file_release(&cpuinfo);
  return error;
}

int gy_os_get_cpu_info(uv_cpu_info_t** cpus, int* count) {
  gy_kernel_file_t stat;
  int error = gy_kernel_file_read(&stat, "/proc/stat");
  if (error == 0)
    error = read_cpu_info(stat.text, cpus, count);
  gy_kernel_file_release(&stat);
  return error;
}
