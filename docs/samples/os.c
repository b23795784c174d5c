/* Sets the process title, lowers the priority, and prints the memory usage. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

int main(int argc, char** argv) {
  argv = uv_setup_args(argc, argv); /* The title overwrites the original strings. */
  check_result(uv_set_process_title("worker"));
  check_result(uv_os_setpriority(0, UV_PRIORITY_LOW));

  char title[64];
  size_t resident_bytes;
  check_result(uv_get_process_title(title, sizeof title));
  check_result(uv_resident_set_memory(&resident_bytes));
  printf("%s runs as \"%s\" with pid %d and %zu KiB resident\n", argv[0], title,
         (int)uv_os_getpid(), resident_bytes / 1024);
  return 0;
}
