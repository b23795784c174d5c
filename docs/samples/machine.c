/* Prints the system's name, and the CPUs and memory that this process may use. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

int main(void) {
  uv_utsname_t names;
  check_result(uv_os_uname(&names));
  printf("%s %s on %s\n", names.sysname, names.release, names.machine);

  uv_cpu_info_t* cpus;
  int cpu_count;
  check_result(uv_cpu_info(&cpus, &cpu_count));
  printf("%u of %d CPUs are usable\n", uv_available_parallelism(), cpu_count);
  uv_free_cpu_info(cpus, cpu_count);

  const double bytes_per_mib = 1024 * 1024;
  printf("%.0f of %.0f MiB are available\n", (double)uv_get_available_memory() / bytes_per_mib,
         (double)uv_get_total_memory() / bytes_per_mib);
  return 0;
}
