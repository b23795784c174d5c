// Tests memory, load average, CPU and cgroup statistics against mock /proc and /sys trees.
// WRAPS: gy_kernel_file_read gy_kernel_file_read_number access getrlimit getrlimit64
#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/fs_fixture.h"
#include "unix/system/linux/cgroup.h"

// Strips the leading slash, so that `path` resolves inside the test's working directory.
static const char* redirect_path(const char* path) {
  return path + (path[0] == '/');
}

int __real_gy_kernel_file_read(gy_kernel_file_t* file, const char* path);
int __wrap_gy_kernel_file_read(gy_kernel_file_t* file, const char* path);
int __wrap_gy_kernel_file_read(gy_kernel_file_t* file, const char* path) {
  return __real_gy_kernel_file_read(file, redirect_path(path));
}

bool __real_gy_kernel_file_read_number(const char* path, uint64_t* number);
bool __wrap_gy_kernel_file_read_number(const char* path, uint64_t* number);
bool __wrap_gy_kernel_file_read_number(const char* path, uint64_t* number) {
  return __real_gy_kernel_file_read_number(redirect_path(path), number);
}

int __real_access(const char* path, int mode);
int __wrap_access(const char* path, int mode);
int __wrap_access(const char* path, int mode) {
  return __real_access(strncmp(path, "/sys/", 5) == 0 ? redirect_path(path) : path, mode);
}

static rlim_t mock_address_space_limit = RLIM_INFINITY;
static rlim_t mock_data_limit = RLIM_INFINITY;

#ifdef __GLIBC__
#define __real_getrlimit __real_getrlimit64
#define __wrap_getrlimit __wrap_getrlimit64
#endif
int __real_getrlimit(int resource, struct rlimit* limit);
int __wrap_getrlimit(int resource, struct rlimit* limit);
int __wrap_getrlimit(int resource, struct rlimit* limit) {
  int result = __real_getrlimit(resource, limit);
  if (resource == RLIMIT_AS || resource == RLIMIT_DATA)
    limit->rlim_cur = resource == RLIMIT_AS ? mock_address_space_limit : mock_data_limit;
  return result;
}

static void integer_parser_accepts_only_digits(void** state) {
  gy_string_view_t remaining =
      span_from_string(" 007\t18446744073709551615\n99999999999999999999999 -1 +1 1x 1.0 ");
  for (int i = 0; i < 8; i++) {
    uint64_t number = 0;
    if (gy_view_take_number(&remaining, &number))
      log_event("%" PRIx64, number);
    else
      log_event("no");
  }
  assert_event_log("7 ffffffffffffffff ffffffffffffffff no no no no no");
}

static void decimal_parser_accepts_only_fixed_point_notation(void** state) {
  gy_string_view_t remaining = span_from_string("1.14 7 3. 0.1234567891234 .5 1,5 1.-5 1e3 -1.0");
  for (int i = 0; i < 10; i++) {
    double number = 0;
    if (gy_view_take_decimal(&remaining, &number))
      log_event("%.12g", number);
    else
      log_event("no");
  }
  assert_event_log("1.14 7 3 0.123456789 no no no no no no");
}

static void large_file_is_read_completely_or_fails(void** state) {
  const size_t sizes[] = {SAMPLE_SIZE, 2049, 2048, 2047, 0};
  gy_kernel_file_t file;
  write_sample("file");
  for (unsigned allocation_limit = 0; allocation_limit < 2; allocation_limit++) {
    fail_allocations_after(allocation_limit);
    assert_status(gy_kernel_file_read(&file, "file"), UV_ENOMEM);
    assert_int_equal(file.text.length, 0);
    gy_kernel_file_release(&file);
  }
  allow_allocations();
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    assert_ok(truncate("file", (off_t)sizes[i]));
    assert_ok(gy_kernel_file_read(&file, "file"));
    assert_int_equal(file.text.length, sizes[i]);
    assert_true(memcmp(file.text.start, get_sample_bytes(), sizes[i]) == 0);
    gy_kernel_file_release(&file);
  }
  assert_status(gy_kernel_file_read(&file, "."), UV_EISDIR);
  gy_kernel_file_release(&file);
}

static void stats_are_read_from_procfs(void** state) {
  write_file("proc/meminfo",
             "HighMemTotal: 1 kB\nMemTotal:   8388608 kB\nMemFree: 5 kB\nMemAvailable:\t10 kB");
  write_file("proc/uptime", "1234.56 99.00\n");
  write_file("proc/loadavg", "0.25 1.14 12.00 1/100 42\n");
  write_file("proc/self/statm", "900 30 7 1 0 20 0\n");
  double uptime = 0;
  double load[3];
  size_t resident_size = 0;
  assert_ok(uv_uptime(&uptime));
  assert_ok(uv_resident_set_memory(&resident_size));
  uv_loadavg(load);
  log_event("%g %g %g %g", uptime, load[0], load[1], load[2]);
  assert_event_log("1234.56 0.25 1.14 12");
  assert_int_equal(resident_size, 30 * sysconf(_SC_PAGESIZE));
  assert_int_equal(uv_get_total_memory(), UINT64_C(8) << 30);
  assert_int_equal(uv_get_free_memory(), 10240);
  assert_int_equal(uv_get_available_memory(), 10240);
}

static void assert_stats_come_from_system_calls(void) {
  uint64_t total = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  assert_in_range(uv_get_total_memory(), total / 2, total * 2);
  assert_in_range(uv_get_free_memory(), 1 << 16, total * 2);
  double uptime = 0;
  double load[] = {-1, -1, -1};
  assert_ok(uv_uptime(&uptime));
  uv_loadavg(load);
  assert_true(uptime > 0);
  assert_true(load[0] >= 0);
  assert_true(load[0] < 99999);
  assert_true(load[2] >= 0);
}

static void missing_or_malformed_files_fall_back_to_system_calls(void** state) {
  assert_stats_come_from_system_calls();
  assert_status(uv_resident_set_memory(&(size_t){0}), UV_ENOENT);
  write_file("proc/meminfo", "MemTotal: 1 MB\nMemAvailable: -1 kB\n");
  write_file("proc/uptime", "");
  write_file("proc/loadavg", "99999.00 99999.00\n");
  write_file("proc/self/statm", "900\n");
  assert_stats_come_from_system_calls();
  assert_status(uv_resident_set_memory(&(size_t){0}), UV_EIO);
}

// Writes `cpuinfo` to the mock /proc/cpuinfo unless it is NULL, then logs "model@speed" for each
// CPU.
static void log_cpus(const char* cpuinfo) {
  uv_cpu_info_t* cpus = NULL;
  int count = 0;
  if (cpuinfo != NULL)
    write_file("proc/cpuinfo", cpuinfo);
  assert_ok(uv_cpu_info(&cpus, &count));
  for (int i = 0; i < count; i++)
    log_event("%s@%d", cpus[i].model, cpus[i].speed);
  uv_free_cpu_info(cpus, count);
}

static void cpu_times_are_milliseconds(void** state) {
  uv_cpu_info_t* cpus = NULL;
  int count = 0;
  uint64_t tick_ms = 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
  assert_status(uv_cpu_info(&cpus, &count), UV_ENOENT);
  write_file("proc/stat", "cpu  9 9 9 9\nintr 5\n");
  assert_status(uv_cpu_info(&cpus, &count), UV_EIO);
  assert_null(cpus);
  assert_int_equal(count, 0);

  write_file("proc/stat", "cpu  9 9 9 9\ncpu0 1 2 3 4 5 6 7\ncpu1 50000000000 2\ncpufreq 1\n");
  assert_ok(uv_cpu_info(&cpus, &count));
  assert_int_equal(count, 2);
  struct uv_cpu_times_s expected[] = {
      {1 * tick_ms, 2 * tick_ms, 3 * tick_ms, 4 * tick_ms, 6 * tick_ms},
      {50000000000 * tick_ms, 2 * tick_ms, 0, 0, 0}};
  assert_memory_equal(&cpus[0].cpu_times, &expected[0], sizeof expected[0]);
  assert_memory_equal(&cpus[1].cpu_times, &expected[1], sizeof expected[1]);
  uv_free_cpu_info(cpus, count);
}

static void cpu_records_are_matched_by_cpu_number(void** state) {
  write_file("proc/stat", "cpu0 1\ncpu10 1\ncpu2 1\n");
  write_file("sys/devices/system/cpu/cpu10/cpufreq/scaling_max_freq", "800999\n");
  write_file("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "400000\n");
  log_cpus(
      "processor\t: 0\nvendor_id\t: Maker\nmodel name\t: A: 1 GHz \ncpu MHz\t\t: 1000.9\n\n"
      "processor\t: 1\nmodel name\t: offline\ncpu MHz\t\t: 1\n\n"
      "processor\t: 10\nmodel name\t: C\ncpu MHz\t\t: 3000.0\n");
  assert_event_log("A: 1 GHz@1000 unknown@0 C@800");
}

static void cpu_model_is_parsed_for_each_architecture(void** state) {
  write_file("proc/stat", "cpu0 1\n");
  log_cpus(NULL);
  log_cpus("processor : 0\nCPU implementer : 0x41\nCPU part : 0xd0c\n");
  log_cpus("processor : 0\nCPU implementer : 0x51\nCPU part : 0xd0c\n");
  log_cpus("processor : 0\nmodel name : ARMv7\nCPU implementer : 0x41\nCPU part : 0xc07\n");
  log_cpus("Processor : ARMv6\nprocessor : 0\n");
  log_cpus("processor : 0\ncpu : POWER9\nclock : 2166.000000MHz\n");
  log_cpus("processor : 0\nisa : rv64gc\nuarch : core\n");
  log_cpus("vendor_id : S390\nprocessor 0: version = 00\ncpu number : 0\ncpu MHz dynamic : 5200");
  log_cpus("processor : 0\ncpu MHz : 99999999999999999999999\n::\nprocessor : x\ncpu : stray");
  assert_event_log(
      "unknown@0 Neoverse-N1@0 unknown@0 ARMv7@0 ARMv6@0 POWER9@2166 core@0 S390@5200 "
      "unknown@2147483647");
}

#define CGROUP_ROOT "sys/fs/cgroup/"

static void assert_memory_stats(uint64_t limit, uint64_t available) {
  write_file("proc/meminfo", "MemAvailable: 1000 kB\n");
  assert_int_equal(uv_get_constrained_memory(), limit);
  assert_int_equal(uv_get_available_memory(), min_u64(available, 1024000));
}

static void missing_or_invalid_cgroup_sets_no_limit(void** state) {
  const char* const memberships[] = {"", "junk", "0::", "1:name=init:/", "0::/../outside"};
  write_file(CGROUP_ROOT "memory.max", "5000\n");
  write_file(CGROUP_ROOT "cpu.max", "100 100\n");
  assert_memory_stats(0, NO_LIMIT);
  for (size_t i = 0; i < COUNT_OF(memberships); i++) {
    write_file("proc/self/cgroup", memberships[i]);
    assert_memory_stats(0, NO_LIMIT);
    assert_int_equal(gy_cgroup_get_cpu_quota(), NO_LIMIT);
  }
}

static void cgroup_v2_memory_is_minimum_over_ancestors(void** state) {
  write_file("proc/self/cgroup", "0::/outer/in:ner\n");
  write_file(CGROUP_ROOT "outer/in:ner/memory.max", "max\n");
  write_file(CGROUP_ROOT "outer/in:ner/memory.high", "max\n");
  write_file(CGROUP_ROOT "outer/in:ner/memory.current", "1000\n");
  assert_memory_stats(NO_LIMIT, NO_LIMIT);
  write_file(CGROUP_ROOT "outer/in:ner/memory.max", "9000\n");
  assert_memory_stats(9000, 8000);
  write_file(CGROUP_ROOT "outer/in:ner/memory.high", "7000\n");
  assert_memory_stats(7000, 6000);
  write_file(CGROUP_ROOT "outer/memory.max", "20000\n");
  write_file(CGROUP_ROOT "outer/memory.current", "19000\n");
  assert_memory_stats(7000, 1000);
  write_file(CGROUP_ROOT "memory.max", "3000\n");
  write_file(CGROUP_ROOT "memory.current", "3500\n");
  assert_memory_stats(3000, 0);
}

static void cgroup_v1_memory_uses_v1_files_and_numeric_unlimited(void** state) {
  write_file("proc/self/cgroup", "0::/\n5:cpuset:/\n4:memory:/job\n");
  write_file(CGROUP_ROOT "memory.max", "1\n");
  assert_memory_stats(0, NO_LIMIT);
  write_file(CGROUP_ROOT "memory/job/memory.limit_in_bytes", "9223372036854771712\n");
  write_file(CGROUP_ROOT "memory/job/memory.soft_limit_in_bytes", "0\n");
  write_file(CGROUP_ROOT "memory/job/memory.usage_in_bytes", "100\n");
  assert_memory_stats(NO_LIMIT, NO_LIMIT);
  write_file(CGROUP_ROOT "memory/job/memory.limit_in_bytes", "5000\n");
  assert_memory_stats(5000, 4900);
  write_file(CGROUP_ROOT "memory/job/memory.soft_limit_in_bytes", "4000\n");
  assert_memory_stats(5000, 4900);
}

static void page_cache_counts_as_available(void** state) {
  write_file("proc/self/cgroup", "0::/\n");
  write_file(CGROUP_ROOT "memory.max", "9000\n");
  write_file(CGROUP_ROOT "memory.current", "8000\n");
  write_file(CGROUP_ROOT "memory.stat",
             "file 7000\nshmem 1000\ninactive_file 4000\nactive_file 2000\n");
  assert_memory_stats(9000, 7000);
  write_file(CGROUP_ROOT "memory.current", "5000\n");
  assert_memory_stats(9000, 9000);

  write_file("proc/self/cgroup", "4:memory:/\n");
  write_file(CGROUP_ROOT "memory/memory.limit_in_bytes", "5000\n");
  write_file(CGROUP_ROOT "memory/memory.usage_in_bytes", "4000\n");
  write_file(CGROUP_ROOT "memory/memory.stat",
             "inactive_file 1\nactive_file 2\ntotal_inactive_file 300\ntotal_active_file 40\n");
  assert_memory_stats(5000, 1340);
}

static void resource_limits_constrain_memory(void** state) {
  write_file("proc/self/status", "Name:\ttest\nVmSize:\t     8 kB\nVmData:\t     1 kB\n");
  mock_data_limit = 20000;
  assert_memory_stats(20000, 20000 - 1024);
  mock_address_space_limit = 25000;
  assert_memory_stats(20000, 25000 - 8192);
  mock_address_space_limit = 8000;
  assert_memory_stats(8000, 0);

  mock_address_space_limit = RLIM_INFINITY;
  write_file("proc/self/cgroup", "0::/\n");
  write_file(CGROUP_ROOT "memory.max", "max\n");
  assert_memory_stats(20000, 20000 - 1024);
  write_file(CGROUP_ROOT "memory.max", "5000\n");
  assert_memory_stats(5000, 5000);
  mock_data_limit = 0;
  assert_memory_stats(5000, 5000);
  mock_data_limit = RLIM_INFINITY;
}

static void container_cgroup_is_found_by_path_suffix(void** state) {
  write_file("proc/self/cgroup", "4:memory:/containers/ours/job\n");
  write_file(CGROUP_ROOT "memory/memory.limit_in_bytes", "9000\n");
  assert_memory_stats(9000, 9000);
  write_file(CGROUP_ROOT "memory/job/memory.limit_in_bytes", "5000\n");
  assert_memory_stats(5000, 5000);
}

static void cgroup_v2_is_found_in_hybrid_hierarchy(void** state) {
  write_file("proc/self/cgroup", "2:cpu:/\n0::/job\n");
  write_file(CGROUP_ROOT "unified/cgroup.controllers", "memory\n");
  write_file(CGROUP_ROOT "unified/job/memory.max", "5000\n");
  assert_memory_stats(5000, 5000);
}

static void oversized_cgroup_path_uses_root_limit(void** state) {
  static char membership[6000] = "0::";
  for (size_t i = 3; i < sizeof membership - 1; i++)
    membership[i] = i % 100 == 3 ? '/' : 'g';
  write_file("proc/self/cgroup", membership);
  write_file(CGROUP_ROOT "memory.max", "5000\n");
  assert_memory_stats(5000, 5000);
}

static void assert_cpu_quota(uint64_t expected) {
  cpu_set_t affinity_mask[16];
  assert_ok(sched_getaffinity(0, sizeof affinity_mask, affinity_mask));
  uint64_t cpu_count = (uint64_t)CPU_COUNT_S(sizeof affinity_mask, affinity_mask);
  assert_int_equal(gy_cgroup_get_cpu_quota(), expected);
  assert_int_equal(uv_available_parallelism(), expected == 0 ? 1 : min_u64(cpu_count, expected));
}

static void cpu_quota_is_rounded_down(void** state) {
  const struct {
    const char* contents;
    uint64_t cpu_count;
  } quotas[] = {{"max 100000\n", NO_LIMIT}, {"100000 0\n", NO_LIMIT}, {"100000\n", NO_LIMIT},
                {"junk 1\n", NO_LIMIT},     {"50000 100000\n", 0},    {"199999 100000\n", 1},
                {"6400000 100000\n", 64}};
  write_file("proc/self/cgroup", "0::/outer/inner\n");
  for (size_t i = 0; i < COUNT_OF(quotas); i++) {
    write_file(CGROUP_ROOT "outer/inner/cpu.max", quotas[i].contents);
    assert_cpu_quota(quotas[i].cpu_count);
  }
  write_file(CGROUP_ROOT "outer/cpu.max", "3000 1000\n");
  assert_cpu_quota(3);
}

static void cgroup_v1_cpu_quota_is_found_in_combined_mount(void** state) {
  write_file("proc/self/cgroup", "3:cpuset:/other\n2:cpuacct,cpu:/job\n");
  write_file(CGROUP_ROOT "cpuacct,cpu/job/cpu.cfs_period_us", "100000\n");
  write_file(CGROUP_ROOT "cpuacct,cpu/job/cpu.cfs_quota_us", "-1\n");
  assert_cpu_quota(NO_LIMIT);
  write_file(CGROUP_ROOT "cpuacct,cpu/job/cpu.cfs_quota_us", "150000\n");
  assert_cpu_quota(1);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(integer_parser_accepts_only_digits),
      TEST(decimal_parser_accepts_only_fixed_point_notation),
      TEST(large_file_is_read_completely_or_fails),
      TEST(stats_are_read_from_procfs),
      TEST(missing_or_malformed_files_fall_back_to_system_calls),
      TEST(cpu_times_are_milliseconds),
      TEST(cpu_records_are_matched_by_cpu_number),
      TEST(cpu_model_is_parsed_for_each_architecture),
      TEST(missing_or_invalid_cgroup_sets_no_limit),
      TEST(cgroup_v2_memory_is_minimum_over_ancestors),
      TEST(cgroup_v1_memory_uses_v1_files_and_numeric_unlimited),
      TEST(page_cache_counts_as_available),
      TEST(resource_limits_constrain_memory),
      TEST(container_cgroup_is_found_by_path_suffix),
      TEST(cgroup_v2_is_found_in_hybrid_hierarchy),
      TEST(oversized_cgroup_path_uses_root_limit),
      TEST(cpu_quota_is_rounded_down),
      TEST(cgroup_v1_cpu_quota_is_found_in_combined_mount),
  };
  return RUN_TESTS(tests, argc, argv);
}
