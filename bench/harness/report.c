/* Writes results to stdout with dprintf, which leaves no buffered output for _Exit to discard. */
#include "harness/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/require.h"

void report_number(const char* name, double value) {
  REQUIRE_OS(dprintf(STDOUT_FILENO, "%s %.12g\n", name, value) > 0);
}

void report_string(const char* name, const char* value) {
  REQUIRE_OS(dprintf(STDOUT_FILENO, "%s %s\n", name, value) > 0);
}

void report_mapped_files(void) {
  FILE* maps = fopen("/proc/self/maps", "re");
  REQUIRE_OS(maps != NULL);
  char* line = NULL;
  size_t capacity = 0;
  while (getline(&line, &capacity, maps) > 0) {
    char* path = strchr(line, '/');
    if (path != NULL && strstr(line, " r-xp ") != NULL) {
      path[strcspn(path, "\n")] = '\0';
      report_string("mapped", path);
    }
  }
  free(line);
  REQUIRE_OS(fclose(maps) == 0);
}
