/* Child process workloads. An operation lasts from uv_spawn to the exit callback. */
#include <sys/mman.h>
#include <unistd.h>

#include "workloads/common.h"

enum { BYTES_PER_CHILD = 512 * KIB };

static size_t exit_count;

static void on_child_exit(uv_process_t* child, int64_t exit_status, int signal_number) {
  REQUIRE(exit_status == 0);
  REQUIRE(signal_number == 0);
  exit_count++;
  uv_close((uv_handle_t*)child, free_handle);
}

static void spawn_child(char* program, uv_stdio_container_t* stdin_container) {
  char* arguments[] = {program, NULL};
  uv_process_options_t options = {
      .file = program,
      .args = arguments,
      .exit_cb = on_child_exit,
      .stdio = stdin_container,
      .stdio_count = stdin_container != NULL,
  };
  REQUIRE_OK(uv_spawn(uv_default_loop(), allocate_array(1, sizeof(uv_process_t)), &options));
}

static void reap_children(size_t count) {
  exit_count = 0;
  REQUIRE(uv_run(uv_default_loop(), UV_RUN_DEFAULT) == 0);
  REQUIRE(exit_count == count);
}

void measure_spawn_serial(size_t unused) {
  meter_start();
  do {
    int64_t start_time_ns = get_time_ns();
    spawn_child("/bin/true", NULL);
    reap_children(1);
    latency_add_sample(get_time_ns() - start_time_ns);
  } while (meter_count_operations(1));
  run_and_close_loop(uv_default_loop());
}

void measure_spawn_from_large_parent(size_t size_mib) {
  size_t size = size_mib * MIB;
  require_memory(size);
  void* heap =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  REQUIRE_OS(heap != MAP_FAILED);
  REQUIRE(get_anonymous_memory_size() >= size);
  measure_spawn_serial(1);
  REQUIRE_OS(munmap(heap, size) == 0);
}

/* All children read one pipe as stdin, so all run until it is closed, and then exit together. */
void measure_spawn_concurrent(size_t count) {
  require_processes(count);
  require_memory(count * BYTES_PER_CHILD);
  // A library may keep one descriptor, such as a pidfd, open for each child.
  require_descriptors(count);
  meter_start_without_warmup();
  do {
    uv_file pipe_fds[2];
    REQUIRE_OK(uv_pipe(pipe_fds, 0, 0));
    for (size_t i = 0; i < count; i++) {
      spawn_child("/bin/cat",
                  &(uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = pipe_fds[0]});
    }
    REQUIRE_OS(close(pipe_fds[0]) == 0);
    REQUIRE_OS(close(pipe_fds[1]) == 0);
    reap_children(count);
  } while (meter_count_operations((int64_t)count));
  run_and_close_loop(uv_default_loop());
}
