// Runs one scenario in a dedicated process, then checks for leaks and changed signal state.

#include "faults/scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/atomic.h"

enum { TIMEOUT_SECONDS = 30, FD_SCAN_LIMIT = 128 };

uv_loop_t* loop;
char pattern[PATTERN_SIZE];

static fault_plan_t* plan;
static bool is_aborted;
static unsigned fault_count_before_call;
static unsigned handled_fault_count;
static unsigned pending_request_count;
static bool is_tracked[FD_SCAN_LIMIT];
static long allocated_bytes;  // Atomic.

static void* track_allocation(void* block) {
  ATOMIC_ADD(&allocated_bytes, (long)malloc_usable_size(block));
  return block;
}

static void* counting_malloc(size_t size) {
  return track_allocation(malloc(size));
}

static void* counting_calloc(size_t count, size_t size) {
  return track_allocation(calloc(count, size));
}

static void* counting_realloc(void* block, size_t size) {
  ATOMIC_SUBTRACT(&allocated_bytes, (long)malloc_usable_size(block));
  return track_allocation(realloc(block, size));
}

static void counting_free(void* block) {
  ATOMIC_SUBTRACT(&allocated_bytes, (long)malloc_usable_size(block));
  free(block);
}

static unsigned get_reportable_fault_count(void) {
  return ATOMIC_LOAD(&plan->reportable_fault_count);
}

bool is_scenario_aborted(void) {
  return is_aborted;
}

bool scenario_check_result(long result, const char* file, int line) {
  if (result < 0 && !is_aborted && get_reportable_fault_count() == handled_fault_count) {
    fail_run("%s:%d: %s, %s", file, line, uv_err_name((int)result),
             handled_fault_count > 0 ? "after the injected fault was handled"
                                     : "without an injected fault");
  }
  is_aborted |= result < 0;
  return !is_aborted;
}

bool scenario_begin_call(void) {
  fault_count_before_call = get_reportable_fault_count();
  return !is_aborted;
}

bool scenario_should_retry(long result, const char* file, int line) {
  if (result >= 0 || !plan->should_retry ||
      get_reportable_fault_count() == fault_count_before_call) {
    scenario_check_result(result, file, line);
    return false;
  }
  handled_fault_count++;
  plan->has_retried = true;
  return true;
}

void scenario_run_iteration(const char* condition_string) {
  if (!uv_loop_alive(loop))
    fail_run("the loop is not alive while waiting for: %s", condition_string);
  uv_run(loop, UV_RUN_ONCE);
}

void* scenario_allocate(size_t size) {
  void* block = malloc(size);
  REQUIRE(block != NULL);
  return memset(block, 0xA5, size);
}

static void free_handle(uv_handle_t* handle) {
  free(handle);
}

void close_and_free(void* handle) {
  if (!uv_is_closing(handle))
    uv_close(handle, free_handle);
}

void scenario_track_request(void* request) {
  if (is_aborted)
    free(request);
  else
    pending_request_count++;
}

void scenario_end_request(void* request) {
  REQUIRE(pending_request_count-- > 0);
  free(request);
}

unsigned get_pending_request_count(void) {
  return pending_request_count;
}

int track_fd(int fd) {
  EXPECT(fd >= 0 && fd < FD_SCAN_LIMIT);
  if (!is_aborted)
    is_tracked[fd] = true;
  return fd;
}

void untrack_fd(int fd) {
  if (!is_aborted)
    is_tracked[fd] = false;
}

void create_pattern_file(const char* path, size_t size) {
  int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0640);
  REQUIRE(write(fd, pattern, size) == (ssize_t)size);
  REQUIRE(close(fd) == 0);
}

bool file_matches_pattern(const char* path, size_t size) {
  static char contents[PATTERN_SIZE + 1];
  int fd = open(path, O_RDONLY);
  ssize_t count = read(fd, contents, sizeof contents);
  close(fd);
  return count == (ssize_t)size && memcmp(contents, pattern, size) == 0;
}

bool get_ipv6_loopback(struct sockaddr_in6* address) {
  uv_ip6_addr("::1", 0, address);
  int probe_fd = socket(AF_INET6, SOCK_DGRAM, 0);
  bool is_available = bind(probe_fd, ADDRESS(address), sizeof *address) == 0;
  close(probe_fd);
  return is_available;
}

static void close_walked_handle(uv_handle_t* handle, void* unused) {
  close_and_free(handle);
}

static void run_and_clean_up(const scenario_t* scenario, const char* directory) {
  REQUIRE(mkdir(directory, 0700) == 0);
  REQUIRE(chdir(directory) == 0);
  scenario->run();
  do {
    uv_walk(loop, close_walked_handle, NULL);
  } while (uv_run(loop, UV_RUN_DEFAULT));
  if (pending_request_count > 0)
    fail_run("%u requests did not receive a callback", pending_request_count);
  for (int fd = 0; fd < FD_SCAN_LIMIT; fd++) {
    if (is_tracked[fd] && close(fd) == -1)
      fail_run("the library closed descriptor %d, which it does not own", fd);
    is_tracked[fd] = false;
  }
}

// Process state that must be the same before and after a scenario.
typedef struct {
  int fd_count;
  bool is_blocked[NSIG];
  void (*handlers[NSIG])(int);
} process_state_t;

static void capture_process_state(process_state_t* state) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  for (int signum = 1; signum <= SIGSYS; signum++) {
    struct sigaction action;
    sigaction(signum, NULL, &action);
    state->handlers[signum] = action.sa_handler;
    state->is_blocked[signum] = sigismember(&mask, signum);
  }
  state->fd_count = 0;
  for (int fd = 0; fd < FD_SCAN_LIMIT; fd++)
    state->fd_count += fcntl(fd, F_GETFD) != -1;
}

static void check_process_state(const process_state_t* before) {
  process_state_t after;
  capture_process_state(&after);
  if (after.fd_count != before->fd_count)
    fail_run("%d descriptors leaked", after.fd_count - before->fd_count);
  if (ATOMIC_LOAD(&allocated_bytes) != 0 || get_libc_object_count() != 0)
    fail_run("%ld bytes and %d libc objects leaked", allocated_bytes, get_libc_object_count());
  if (waitpid(-1, NULL, WNOHANG) != -1)
    fail_run("a child process was not reaped");
  for (int signum = 1; signum <= SIGSYS; signum++) {
    if (after.handlers[signum] != before->handlers[signum] ||
        after.is_blocked[signum] != before->is_blocked[signum])
      fail_run("the handler or mask of signal %d was not restored", signum);
  }
}

void scenario_run(const scenario_t* scenario, fault_plan_t* fault_plan) {
  alarm(TIMEOUT_SECONDS);
  process_state_t before;
  capture_process_state(&before);
  uv_replace_allocator(counting_malloc, counting_realloc, counting_calloc, counting_free);
  injector_disable_syscalls(scenario->disabled_syscalls);
  loop = NEW(uv_loop_t);
  REQUIRE(uv_loop_init(loop) == 0);

  plan = fault_plan;
  injector_set_plan(plan);
  run_and_clean_up(scenario, "first");
  if (is_aborted) {
    // With injection disabled, the scenario must succeed on the same loop in the same process.
    injector_set_plan(NULL);
    is_aborted = false;
    handled_fault_count = get_reportable_fault_count();
    run_and_clean_up(scenario, "second");
  }
  REQUIRE(uv_loop_close(loop) == 0);
  uv_library_shutdown();
  check_process_state(&before);
  _exit(EXIT_SUCCESS);
}
