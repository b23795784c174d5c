// Finds this process's control groups under /sys/fs/cgroup, and reads their limits. Any thread.
//
// /proc/self/mountinfo is not read, because its cost grows with the number of mounts.
#include "unix/system/linux/cgroup.h"

#include <limits.h>
#include <unistd.h>

#include "unix/system/descriptor.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

// The directory of one cgroup, during a walk from the process's cgroup up to the mount point.
typedef struct {
  bool is_version_2;
  size_t mount_length;
  size_t length;
  char path[PATH_MAX];  // A file name may follow the `length` bytes of the directory.
} cgroup_t;

static bool list_contains(gy_string_view_t list, char separator, const char* item) {
  while (list.length > 0) {
    if (span_equals(gy_view_take_until(&list, separator), item))
      return true;
  }
  return false;
}

bool gy_cgroup_parse_membership(gy_string_view_t text, const char* controller,
                                gy_cgroup_membership_t* membership) {
  gy_cgroup_membership_t match = {span_from_string(""), span_from_string("")};
  // A controller belongs to cgroup v2 only if no v1 hierarchy lists it.
  while (text.length > 0 && match.controllers.length == 0) {
    gy_string_view_t line = gy_view_take_until(&text, '\n');
    gy_string_view_t hierarchy = gy_view_take_until(&line, ':');
    gy_string_view_t controllers = gy_view_take_until(&line, ':');
    if (controllers.length > 0 ? list_contains(controllers, ',', controller)
                               : span_equals(hierarchy, "0"))
      match = (gy_cgroup_membership_t){controllers, line};
  }
  *membership = match;
  return match.path.length > 0 && match.path.start[0] == '/' &&
         !list_contains(match.path, '/', "..");
}

bool gy_cgroup_take_limit(gy_string_view_t* remaining, uint64_t* limit) {
  gy_string_view_t word = gy_view_take_word(remaining);
  if (span_equals(word, "max") || span_equals(word, "-1"))
    *limit = NO_LIMIT;
  else if (!gy_view_take_number(&word, limit))
    return false;
  // cgroup v1 has no keyword for unlimited memory: it reports INT64_MAX, rounded down to a multiple
  // of the page size.
  if (*limit > INT64_MAX / 2)
    *limit = NO_LIMIT;
  return true;
}

// Writes `suffix` after the first `length` bytes of `cgroup->path`. Returns false if it does not
// fit.
static bool set_path_suffix(cgroup_t* cgroup, size_t length, gy_string_view_t suffix) {
  if (suffix.length >= sizeof cgroup->path - length)
    return false;
  memcpy(cgroup->path + length, suffix.start, suffix.length);
  cgroup->path[length + suffix.length] = '\0';
  return true;
}

// Like set_path_suffix, and also sets `cgroup->length`. Returns whether the new path exists.
static bool select_if_exists(cgroup_t* cgroup, size_t length, gy_string_view_t suffix) {
  cgroup->length = length + suffix.length;
  int result = -1;
  if (set_path_suffix(cgroup, length, suffix))
    RETRY_ON_EINTR(result, access(cgroup->path, F_OK));
  return result == 0;
}

static bool select_mount_point(cgroup_t* cgroup, const char* controller,
                               gy_string_view_t controllers) {
  size_t length = strlen(CGROUP_ROOT);
  memcpy(cgroup->path, CGROUP_ROOT "/", length + 1);
  // A v1 mount point is named after one controller, or after the list of controllers that share it.
  // If v1 is mounted too, v2 is mounted at "unified".
  if (!cgroup->is_version_2)
    return select_if_exists(cgroup, length + 1, span_from_string(controller)) ||
           select_if_exists(cgroup, length + 1, controllers);
  if (!select_if_exists(cgroup, length, span_from_string("/unified/cgroup.controllers")))
    return select_if_exists(cgroup, length, span_from_string(""));
  cgroup->length = length + strlen("/unified");
  return true;
}

// In a container without a cgroup namespace, `path` is the host's full path, but only a subtree
// that starts somewhere along `path` is mounted. Leading components are therefore removed until the
// remaining path exists.
static void select_process_cgroup(cgroup_t* cgroup, gy_string_view_t path) {
  while (path.length > 1 && !select_if_exists(cgroup, cgroup->mount_length, path)) {
    const char* next = memchr(path.start + 1, '/', path.length - 1);
    path = next == NULL ? span_from_string("")
                        : (gy_string_view_t){next, path.length - (size_t)(next - path.start)};
  }
  if (path.length <= 1)
    cgroup->length = cgroup->mount_length;
}

static bool find_process_cgroup(cgroup_t* cgroup, const char* controller) {
  gy_kernel_file_t file;
  gy_cgroup_membership_t membership;
  gy_kernel_file_read(&file, "/proc/self/cgroup");
  bool is_found = gy_cgroup_parse_membership(file.text, controller, &membership);
  cgroup->is_version_2 = membership.controllers.length == 0;
  is_found = is_found && select_mount_point(cgroup, controller, membership.controllers);
  if (is_found) {
    cgroup->mount_length = cgroup->length;
    select_process_cgroup(cgroup, membership.path);
  }
  gy_kernel_file_release(&file);
  return is_found;
}

static bool move_to_parent(cgroup_t* cgroup) {
  if (cgroup->length == cgroup->mount_length)
    return false;
  do {
    cgroup->length--;
  } while (cgroup->path[cgroup->length] != '/');
  return true;
}

// Reads the first `count` limits from the file `name` of `cgroup`. `name` starts with a slash.
static bool read_limits(cgroup_t* cgroup, const char* name, uint64_t* limits, size_t count) {
  if (!set_path_suffix(cgroup, cgroup->length, span_from_string(name)))
    return false;
  gy_kernel_file_t file;
  gy_kernel_file_read(&file, cgroup->path);
  size_t parsed_count = 0;
  while (parsed_count < count && gy_cgroup_take_limit(&file.text, &limits[parsed_count]))
    parsed_count++;
  gy_kernel_file_release(&file);
  return parsed_count == count;
}

// Reads one value of `cgroup`. Returns false if the cgroup does not define it.
typedef bool (*value_reader_t)(cgroup_t* cgroup, uint64_t* value);

static bool read_cpu_quota(cgroup_t* cgroup, uint64_t* cpu_count) {
  enum { QUOTA, PERIOD };
  uint64_t bandwidth_us[] = {NO_LIMIT, 0};
  if (cgroup->is_version_2)
    read_limits(cgroup, "/cpu.max", bandwidth_us, COUNT_OF(bandwidth_us));
  else if (read_limits(cgroup, "/cpu.cfs_quota_us", &bandwidth_us[QUOTA], 1) &&
           bandwidth_us[QUOTA] != NO_LIMIT)
    read_limits(cgroup, "/cpu.cfs_period_us", &bandwidth_us[PERIOD], 1);
  if (bandwidth_us[QUOTA] == NO_LIMIT || bandwidth_us[PERIOD] == 0 ||
      bandwidth_us[PERIOD] == NO_LIMIT)
    return false;
  *cpu_count = bandwidth_us[QUOTA] / bandwidth_us[PERIOD];
  return true;
}

// The kernel throttles a group that exceeds memory.high. It does not enforce version 1's
// memory.soft_limit_in_bytes, which only orders reclaim, so that is not a limit.
static bool read_memory_limit(cgroup_t* cgroup, uint64_t* bytes) {
  if (!cgroup->is_version_2)
    return read_limits(cgroup, "/memory.limit_in_bytes", bytes, 1);
  uint64_t high_limit = NO_LIMIT;
  if (!read_limits(cgroup, "/memory.max", bytes, 1))
    return false;
  if (read_limits(cgroup, "/memory.high", &high_limit, 1) && high_limit != 0)
    *bytes = min_u64(*bytes, high_limit);
  return true;
}

// Returns the size of the reclaimable page cache of the group and its descendants. The kernel's
// lists of file pages exclude tmpfs and locked pages, which its "cache" and "file" totals include.
static uint64_t read_page_cache_size(cgroup_t* cgroup) {
  if (!set_path_suffix(cgroup, cgroup->length, span_from_string("/memory.stat")))
    return 0;
  gy_kernel_file_t file;
  gy_kernel_file_read(&file, cgroup->path);
  uint64_t total = 0;
  while (file.text.length > 0) {
    gy_string_view_t line = gy_view_take_until(&file.text, '\n');
    gy_string_view_t key = gy_view_take_word(&line);
    uint64_t bytes = 0;
    if ((cgroup->is_version_2 || gy_view_skip(&key, "total_")) &&
        (span_equals(key, "inactive_file") || span_equals(key, "active_file")) &&
        gy_view_take_number(&line, &bytes))
      total = add_saturating(total, bytes);
  }
  gy_kernel_file_release(&file);
  return total;
}

static bool read_available_memory(cgroup_t* cgroup, uint64_t* bytes) {
  uint64_t limit = NO_LIMIT;
  uint64_t used_bytes = 0;
  if (!read_memory_limit(cgroup, &limit) || limit == NO_LIMIT)
    return false;
  read_limits(cgroup, cgroup->is_version_2 ? "/memory.current" : "/memory.usage_in_bytes",
              &used_bytes, 1);
  *bytes =
      subtract_saturating(limit, subtract_saturating(used_bytes, read_page_cache_size(cgroup)));
  return true;
}

// Returns the minimum of `read_value` over the process's cgroup and its ancestors, or
// `default_value` if none defines it. The limits of ancestors apply to a cgroup, but do not appear
// in its own files.
static uint64_t get_hierarchy_minimum(const char* controller, value_reader_t read_value,
                                      uint64_t default_value) {
  cgroup_t cgroup;
  bool is_known = false;
  uint64_t minimum = NO_LIMIT;
  for (bool has_cgroup = find_process_cgroup(&cgroup, controller); has_cgroup;
       has_cgroup = move_to_parent(&cgroup)) {
    uint64_t value = NO_LIMIT;
    if (read_value(&cgroup, &value)) {
      is_known = true;
      minimum = min_u64(minimum, value);
    }
  }
  return is_known ? minimum : default_value;
}

uint64_t gy_cgroup_get_cpu_quota(void) {
  return get_hierarchy_minimum("cpu", read_cpu_quota, NO_LIMIT);
}

uint64_t gy_cgroup_get_memory_limit(void) {
  return get_hierarchy_minimum("memory", read_memory_limit, 0);
}

uint64_t gy_cgroup_get_available_memory(void) {
  return get_hierarchy_minimum("memory", read_available_memory, NO_LIMIT);
}
