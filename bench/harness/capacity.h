/* Checks that the machine has the resources for a workload. If not, the process prints the
 * requirement and the limit, and exits with status 77, which the driver reports. A workload's size
 * is never reduced to fit a limit. */
#ifndef BENCH_CAPACITY_H
#define BENCH_CAPACITY_H

#include <stddef.h>

enum { KIB = 1024, MIB = 1024 * KIB };

/** Exits with status 77 if `required` exceeds `available`. `resource_name` is for the message. */
void require_capacity(size_t required, size_t available, const char* resource_name);

/** Raises RLIMIT_NOFILE to its hard limit, which must allow `count` additional descriptors. */
void require_descriptors(size_t count);

/** Each of these exits with status 77 if its argument exceeds half of the available amount, so that
 * the remainder is left for other processes. */
void require_processes(size_t count);
void require_inotify_watches(size_t count);
void require_memory(size_t byte_count);
void require_disk_space(size_t byte_count);

/** Returns the size in bytes of this process's resident anonymous memory. */
size_t get_anonymous_memory_size(void);

#endif
