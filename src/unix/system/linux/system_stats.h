// Parses the memory statistics of Linux. Any thread.
#ifndef GY_UNIX_SYSTEM_LINUX_SYSTEM_STATS_H
#define GY_UNIX_SYSTEM_LINUX_SYSTEM_STATS_H

#include "unix/system/linux/procfs.h"

// Finds the field `name`, such as "MemTotal", in `text`, the content of /proc/meminfo or
// /proc/self/status. Stores its value in `*bytes`, or returns false.
bool gy_parse_meminfo(gy_string_view_t text, const char* name, uint64_t* bytes);

#endif
