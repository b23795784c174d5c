// Loads the library `argv[1]` with dlopen, calls none of its functions, and prints how many threads
// and open descriptors the load added.
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static int count_entries(const char* path) {
  DIR* directory = opendir(path);
  if (directory == NULL)
    exit(EXIT_FAILURE);
  int count = 0;
  while (readdir(directory) != NULL)
    count++;
  closedir(directory);
  return count;
}

int main(int argc, char** argv) {
  int initial_thread_count = count_entries("/proc/self/task");
  int initial_fd_count = count_entries("/proc/self/fd");
  if (argc != 2 || dlopen(argv[1], RTLD_NOW) == NULL)
    return EXIT_FAILURE;
  printf("%d threads, %d descriptors\n", count_entries("/proc/self/task") - initial_thread_count,
         count_entries("/proc/self/fd") - initial_fd_count);
  return EXIT_SUCCESS;
}
