// Tests that the watchdog captures the stack of a blocked thread without disturbing it.
#include <link.h>
#include <poll.h>
#include <unistd.h>

#include "base/atomic.h"
#include "support/symbols.h"

static uv_timer_t timer;
static int report_pipe[2];
static int is_reported;
static int stack_error;
static char stack[16384];
static void (*block_thread)(void);

static void record_stall(const gyre_stall_t* stall, void* unused) {
  stack_error = stall->stack_error;
  (void)snprintf(stack, sizeof stack, "%s", stall->stack);
  ATOMIC_STORE(&is_reported, 1);
  assert_int_equal(write(report_pipe[1], "", 1), 1);
}

// The last statement of each blocking function prevents a tail call.
static void on_blocking_timer(uv_timer_t* handle) {
  block_thread();
  assert_true(ATOMIC_LOAD(&is_reported));
}

static void assert_stack_has(void (*function)(void), const char* name) {
  block_thread = function;
  assert_ok(pipe(report_pipe));
  assert_ok(uv_timer_init(loop, &timer));
  assert_ok(gyre_watchdog_start(loop, 10, record_stall, NULL));
  // On a slow machine the stack may be captured before `function` blocks.
  stack[0] = '\0';
  stack_error = 0;
  for (int i = 0; i < 20 && strstr(stack, name) == NULL && stack_error == 0; i++) {
    ATOMIC_STORE(&is_reported, 0);
    assert_ok(uv_timer_start(&timer, on_blocking_timer, 0, 0));
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
    assert_int_equal(read(report_pipe[0], &(char){0}, 1), 1);
  }
  gyre_watchdog_stop(loop);
  assert_ok(close(report_pipe[0]));
  assert_ok(close(report_pipe[1]));
  if (stack_error < 0) {
    print_message("The system gives no stack: %s\n", uv_strerror(stack_error));
    skip();
  }
  assert_contains(stack, name);
#ifdef __GLIBC__  // musl has no call frame information.
  assert_contains(strstr(stack, name), "at on_blocking_timer\n");
  assert_contains(strstr(stack, name), "at uv_run\n");
#endif
}

// poll is never restarted after a signal.
static void sleep_in_poll(void) {
  assert_int_equal(poll(&(struct pollfd){.fd = report_pipe[0], .events = POLLIN}, 1, -1), 1);
}

static void spin_until_reported(void) {
  while (!ATOMIC_LOAD_RELAXED(&is_reported))
    cpu_relax();
}

static int sleep_in_loader_callback(struct dl_phdr_info*, size_t, void*) {
  poll(&(struct pollfd){.fd = report_pipe[0], .events = POLLIN}, 1, -1);
  return 1;
}

static void sleep_with_loader_lock(void) {
  assert_int_equal(dl_iterate_phdr(sleep_in_loader_callback, NULL), 1);
}

static void skip_unless_sleeping_stack_is_available(void) {
#if !defined(__x86_64__) || !defined(__GLIBC__) || defined(GY_GENERIC)
  skip();
#endif
}

static void sleeping_thread_is_unwound_and_not_interrupted(void** state) {
  skip_unless_sleeping_stack_is_available();
  assert_stack_has(sleep_in_poll, "at sleep_in_poll\n");
}

static void running_thread_is_unwound(void** state) {
#ifdef __GLIBC__
  assert_stack_has(spin_until_reported, "at spin_until_reported\n");
#else  // The musl toolchain links no .eh_frame_hdr, so frames are printed as offsets.
  assert_stack_has(spin_until_reported, "at linux_stack_test+0x");
#endif
}

static void thread_that_holds_the_loader_lock_is_reported(void** state) {
  skip_unless_sleeping_stack_is_available();
  assert_stack_has(sleep_with_loader_lock, "at sleep_with_loader_lock\n");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(sleeping_thread_is_unwound_and_not_interrupted),
      TEST(running_thread_is_unwound),
      TEST(thread_that_holds_the_loader_lock_is_reported),
  };
  return RUN_TESTS(tests, argc, argv);
}
