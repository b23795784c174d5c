// Memory statistics, uptime, load averages and the executable's path on Linux. Any thread.
//
// Files in /proc take precedence, because containers override them with per-container values.
// System calls are the fallback if /proc is not mounted or no descriptor is available.
#include "unix/system/linux/system_stats.h"

#include <sys/sysinfo.h>
#include <unistd.h>

#include "os/system.h"
#include "unix/system/descriptor.h"
#include "unix/system/linux/cgroup.h"
#include "unix/system/posix/memory.h"
#include "unix/system/timespec.h"

bool gy_parse_meminfo(gy_string_view_t text, const char* name, uint64_t* bytes) {
  while (text.length > 0) {
    gy_string_view_t line = gy_view_take_until(&text, '\n');
    uint64_t kibibytes = 0;
    if (span_equals(gy_view_take_until(&line, ':'), name) &&
        gy_view_take_number(&line, &kibibytes) && span_equals(gy_view_take_word(&line), "kB")) {
      *bytes = multiply_saturating(kibibytes, 1024);
      return true;
    }
  }
  return false;
}

static bool read_meminfo(const char* name, uint64_t* bytes) {
  gy_kernel_file_t file;
  gy_kernel_file_read(&file, "/proc/meminfo");
  bool is_found = gy_parse_meminfo(file.text, name, bytes);
  gy_kernel_file_release(&file);
  return is_found;
}

static bool read_decimals(const char* path, double* numbers, size_t count) {
  gy_kernel_file_t file;
  gy_kernel_file_read(&file, path);
  size_t parsed_count = 0;
  while (parsed_count < count && gy_view_take_decimal(&file.text, &numbers[parsed_count]))
    parsed_count++;
  gy_kernel_file_release(&file);
  return parsed_count == count;
}

// Returns a zeroed struct if sysinfo fails.
static struct sysinfo get_sysinfo(void) {
  struct sysinfo info;
  return sysinfo(&info) == 0 ? info : (struct sysinfo){0};
}

uint64_t uv_get_total_memory(void) {
  uint64_t bytes = 0;
  if (read_meminfo("MemTotal", &bytes))
    return bytes;
  struct sysinfo info = get_sysinfo();
  return (uint64_t)info.totalram * info.mem_unit;
}

uint64_t uv_get_free_memory(void) {
  uint64_t bytes = 0;
  if (read_meminfo("MemAvailable", &bytes))
    return bytes;
  struct sysinfo info = get_sysinfo();
  return (uint64_t)info.freeram * info.mem_unit;
}

uint64_t uv_get_constrained_memory(void) {
  return gy_apply_memory_rlimits(gy_cgroup_get_memory_limit());
}

// Returns the minimum number of bytes that remain under RLIMIT_AS and RLIMIT_DATA, or NO_LIMIT.
static uint64_t get_rlimit_headroom(void) {
  gy_memory_rlimits_t limits = gy_get_memory_rlimits();
  if (limits.address_space == NO_LIMIT && limits.data == NO_LIMIT)
    return NO_LIMIT;
  uint64_t mapped_bytes = 0;
  uint64_t data_bytes = 0;
  gy_kernel_file_t file;
  gy_kernel_file_read(&file, "/proc/self/status");
  gy_parse_meminfo(file.text, "VmSize", &mapped_bytes);
  gy_parse_meminfo(file.text, "VmData", &data_bytes);
  gy_kernel_file_release(&file);
  return min_u64(subtract_saturating(limits.address_space, mapped_bytes),
                 subtract_saturating(limits.data, data_bytes));
}

uint64_t uv_get_available_memory(void) {
  return min_u64(uv_get_free_memory(),
                 min_u64(gy_cgroup_get_available_memory(), get_rlimit_headroom()));
}

int gy_os_get_uptime(double* seconds) {
  if (read_decimals("/proc/uptime", seconds, 1))
    return 0;
  struct timespec now;
  if (clock_gettime(CLOCK_BOOTTIME, &now) == -1)
    return gy_get_last_error();
  *seconds = (double)timespec_to_ns(now) / (double)NS_PER_SECOND;
  return 0;
}

void uv_loadavg(double averages[3]) {
  if (read_decimals("/proc/loadavg", averages, 3))
    return;
  struct sysinfo info = get_sysinfo();
  for (size_t i = 0; i < COUNT_OF(info.loads); i++)
    averages[i] = (double)info.loads[i] / (1 << SI_LOAD_SHIFT);
}

int gy_os_get_resident_memory(size_t* bytes) {
  gy_kernel_file_t file;
  int error = gy_kernel_file_read(&file, "/proc/self/statm");
  uint64_t page_count = 0;
  gy_view_take_word(&file.text);  // Skips the first field, the virtual size.
  if (gy_view_take_number(&file.text, &page_count))
    *bytes =
        (size_t)min_u64(multiply_saturating(page_count, (uint64_t)sysconf(_SC_PAGESIZE)), SIZE_MAX);
  else if (error == 0)
    error = UV_EIO;
  gy_kernel_file_release(&file);
  return error;
}

int gy_os_get_exepath(char* buffer, size_t* size) {
  return gy_read_link_truncated("/proc/self/exe", buffer, size);
}
