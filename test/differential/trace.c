// Prints the traces of seeded scenarios, using the libuv.so.1 that the dynamic linker loads.
// usage: differential_trace FIRST_SEED COUNT
#include <dlfcn.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "scenario.h"
#include "support/random.h"

enum { TOP_LEVEL_STEP_COUNT = 60, MAX_CALLBACK_ACTIONS = 150, MAX_CALLBACKS_PER_RUN = 40 };
enum { RUN_TIMEOUT_MS = 90, MAX_ACTION_COUNT = 64 };

uv_loop_t* loop;
action_context_t current_context;
bool has_timer_actions;

static bool has_stream_actions;
static prng_t generator;
static action_t actions[MAX_ACTION_COUNT];
static size_t action_count;
static int indent_level;
static int remaining_action_count;
static int remaining_callback_count;

unsigned random_below(size_t limit) {
  return (unsigned)prng_next_below(&generator, limit);
}

void print_trace(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("%*s", 2 * indent_level, "");
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
}

const char* format_result(long result) {
  static char number[24];
  (void)snprintf(number, sizeof number, "%ld", result);
  return result < 0 ? uv_err_name((int)result) : number;
}

void check_condition(bool condition, const char* condition_string) {
  if (condition)
    return;
  (void)fflush(stdout);
  (void)fprintf(stderr, "differential_trace: assertion failed: %s\n", condition_string);
  _Exit(1);
}

void* allocate_zeroed(size_t size) {
  void* memory = calloc(1, size);
  REQUIRE(memory != NULL);
  return memory;
}

static void run_random_action(void) {
  if (action_count > 0)
    actions[random_below(action_count)]();
}

void run_callback_actions(action_context_t context) {
  current_context = context;
  indent_level++;
  for (unsigned count = random_below(4); count > 0 && remaining_action_count > 0;
       count--, remaining_action_count--)
    run_random_action();
  indent_level--;
  current_context = BETWEEN_RUNS;
  if (--remaining_callback_count <= 0)
    uv_stop(loop);
}

// Randomly disables `group`, or single actions in it. A scenario with few kinds of action reaches
// states that a uniform mix of all actions rarely does. Returns true if `group` is enabled.
static bool maybe_enable_group(const action_t* group) {
  if (random_below(5) < 2)
    return false;
  for (; *group != NULL; group++) {
    REQUIRE(action_count < MAX_ACTION_COUNT);
    if (random_below(5) > 0)
      actions[action_count++] = *group;
  }
  return true;
}

static void select_actions(void) {
  action_count = 0;
  has_timer_actions = maybe_enable_group(timer_actions);
  maybe_enable_group(handle_actions);
  maybe_enable_group(phase_actions);
  maybe_enable_group(async_actions);
  maybe_enable_group(work_actions);
  has_stream_actions = maybe_enable_group(stream_actions);
  if (has_stream_actions)
    maybe_enable_group(listener_actions);
}

static void on_run_timeout(uv_timer_t* timeout_timer) {
  print_trace("run timed out");
  uv_stop(timeout_timer->loop);
}

static void run_loop(uv_timer_t* timeout_timer) {
  static const char* const mode_names[] = {
      [UV_RUN_DEFAULT] = "DEFAULT", [UV_RUN_ONCE] = "ONCE", [UV_RUN_NOWAIT] = "NOWAIT"};
  uv_run_mode mode = (uv_run_mode)random_below(COUNT_OF(mode_names));
  print_trace("run %s", mode_names[mode]);
  remaining_callback_count = MAX_CALLBACKS_PER_RUN;
  if (mode == UV_RUN_ONCE)
    uv_update_time(loop);  // See advance_clock in handles.c.
  uv_timer_start(timeout_timer, on_run_timeout, RUN_TIMEOUT_MS, 0);
  indent_level++;
  int result = uv_run(loop, mode);
  indent_level--;
  uv_timer_stop(timeout_timer);

  uv_metrics_t metrics;
  REQUIRE(uv_metrics_info(loop, &metrics) == 0);
  print_trace("= %d, alive %d, now %" PRIu64 ", iterations %" PRIu64, result != 0,
              uv_loop_alive(loop) != 0, uv_now(loop), metrics.loop_count);
  // uv_backend_timeout also returns 0 while epoll registration changes are pending, which is
  // implementation-specific. It is therefore compared only in scenarios without streams.
  if (!has_stream_actions && metrics.loop_count > 0)
    print_trace("timeout %d", uv_backend_timeout(loop));
}

static void close_if_open(uv_handle_t* handle, void* timeout_timer) {
  if (handle == timeout_timer)
    uv_close(handle, NULL);
  else if (!uv_is_closing(handle))
    close_handle(handle);
}

static void run_scenario(uint64_t seed) {
  print_trace("seed %" PRIu64, seed);
  generator = prng_create(seed);
  reset_virtual_clock();
  advance_time(random_below(1 << 20));
  loop = allocate_zeroed(sizeof *loop);
  REQUIRE(uv_loop_init(loop) == 0);
  uv_timer_t timeout_timer = {0};
  uv_timer_init(loop, &timeout_timer);
  uv_unref((uv_handle_t*)&timeout_timer);

  select_actions();
  remaining_action_count = MAX_CALLBACK_ACTIONS;
  for (int step = 0; step < TOP_LEVEL_STEP_COUNT; step++) {
    if (random_below(4) == 0)
      run_loop(&timeout_timer);
    else
      run_random_action();
  }

  remaining_action_count = 0;
  print_trace("loop_close = %s", format_result(uv_loop_close(loop)));
  uv_walk(loop, close_if_open, &timeout_timer);
  finish_all_jobs();
  while (uv_run(loop, UV_RUN_DEFAULT) != 0)
    remaining_callback_count = MAX_CALLBACKS_PER_RUN;
  REQUIRE(uv_loop_close(loop) == 0);
  free(loop);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3 && "usage: differential_trace FIRST_SEED COUNT");
  uint64_t first_seed = strtoull(argv[1], NULL, 10);
  uint64_t count = strtoull(argv[2], NULL, 10);
  if (count == 1)
    REQUIRE(setvbuf(stdout, NULL, _IOLBF, 0) == 0);
  REQUIRE(signal(SIGPIPE, SIG_IGN) != SIG_ERR);

  Dl_info library;
  REQUIRE(dladdr(dlsym(RTLD_NEXT, "uv_run"), &library) != 0);
  print_trace("%s\n%s", library.dli_fname, uv_version_string());

  pin_to_one_cpu();
  start_worker();
  for (uint64_t seed = first_seed; seed < first_seed + count; seed++)
    run_scenario(seed);
  stop_worker();
  return 0;
}
