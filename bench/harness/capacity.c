/* Compares a workload's resource requirements with the limits from getrlimit, statvfs and /proc. */
#include "harness/capacity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "harness/require.h"

enum { EXIT_TOO_LARGE = 77, RESERVED_DESCRIPTOR_COUNT = 64 };

/* Returns the decimal number after `prefix` in the first line of `path` that starts with it. */
static size_t read_number(const char* path, const char* prefix) {
  FILE* file = fopen(path, "re");
  REQUIRE_OS(file != NULL);
  char line[256];
  do {
    REQUIRE(fgets(line, sizeof line, file) != NULL);
  } while (strncmp(line, prefix, strlen(prefix)) != 0);
  REQUIRE_OS(fclose(file) == 0);
  return strtoul(line + strlen(prefix), NULL, 10);
}

void require_capacity(size_t required, size_t available, const char* resource_name) {
  if (required > available) {
    (void)fprintf(stderr, "requires %zu %s, but the limit is %zu\n", required, resource_name,
                  available);
    _Exit(EXIT_TOO_LARGE);
  }
}

void require_descriptors(size_t count) {
  struct rlimit limit;
  REQUIRE_OS(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  require_capacity(count + RESERVED_DESCRIPTOR_COUNT, (size_t)limit.rlim_max, "descriptors");
  limit.rlim_cur = limit.rlim_max;
  REQUIRE_OS(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

void require_processes(size_t count) {
  struct rlimit limit;
  REQUIRE_OS(getrlimit(RLIMIT_NPROC, &limit) == 0);
  require_capacity(count, (size_t)limit.rlim_cur / 2, "processes");
  require_capacity(count, read_number("/proc/sys/kernel/pid_max", "") / 2, "process ids");
}

void require_inotify_watches(size_t count) {
  require_capacity(count, read_number("/proc/sys/fs/inotify/max_user_watches", "") / 2,
                   "inotify watches");
}

void require_memory(size_t byte_count) {
  require_capacity(byte_count / MIB, read_number("/proc/meminfo", "MemAvailable:") / KIB / 2,
                   "MiB of memory");
}

void require_disk_space(size_t byte_count) {
  struct statvfs fs_info;
  REQUIRE_OS(statvfs(".", &fs_info) == 0);
  require_capacity(byte_count / MIB, (size_t)(fs_info.f_bavail * fs_info.f_frsize / MIB / 2),
                   "MiB of disk space");
}

size_t get_anonymous_memory_size(void) {
  return read_number("/proc/self/smaps_rollup", "Anonymous:") * KIB;
}
