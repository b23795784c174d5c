// Portable tests of uv_signal_t: delivery counts, delivery order, one-shot handles and multiple
// loops.
#include "os/signal.h"
#include "base/atomic.h"
#include "support/platform.h"

#ifdef _WIN32
// A real console control event would also reach the console's other processes, so these tests call
// the library's handler directly. unit/stream/win_console_test.c tests real events.
enum { SIGUSR1 = SIGINT, SIGUSR2 = SIGBREAK };
#define raise(signum) (gy_signal_on_delivery(signum), 0)
#endif

static uv_signal_t first_handle;
static uv_signal_t second_handle;
static unsigned delivery_counts[NSIG];

static void send_signal(int signum, unsigned signal_count) {
  for (unsigned i = 0; i < signal_count; i++)
    assert_ok(raise(signum));
}

static void count_delivery(uv_signal_t* handle, int signum) {
  assert_int_equal(handle->signum, signum);
  delivery_counts[signum]++;
}

static void log_handle_name(uv_signal_t* handle, int signum) {
  log_event("%s", (const char*)handle->data);
}

static void init_signal_handles(void) {
  memset(delivery_counts, 0, sizeof delivery_counts);
  first_handle.data = "first";
  second_handle.data = "second";
  assert_ok(uv_signal_init(loop, &first_handle));
  assert_ok(uv_signal_init(loop, &second_handle));
}

static void each_signal_is_delivered_to_each_active_handle(void** state) {
  init_signal_handles();
  int initial_fd_count = count_open_descriptors();
  assert_ok(uv_signal_start(&first_handle, log_handle_name, SIGUSR1));
  send_signal(SIGUSR1, 1);
  assert_ok(uv_signal_start(&second_handle, log_handle_name, SIGUSR1));
  send_signal(SIGUSR1, 2);
  assert_event_log("");
  assert_int_equal(uv_run(loop, UV_RUN_NOWAIT), 1);
  assert_event_log("first second first second first");
  assert_int_equal(count_open_descriptors(), initial_fd_count);
}

static void signals_are_delivered_in_the_order_raised(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&first_handle, log_handle_name, SIGUSR1));
  assert_ok(uv_signal_start(&second_handle, log_handle_name, HIGH_SIGNAL));
  send_signal(HIGH_SIGNAL, 1);
  send_signal(SIGUSR1, 1);
  uv_run(loop, UV_RUN_ONCE);
  assert_event_log("second first");
}

static void signal_burst_spans_iterations_and_starves_no_other_signal(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR1));
  assert_ok(uv_signal_start(&second_handle, count_delivery, SIGTERM));
  send_signal(SIGUSR1, 10000);
  send_signal(SIGTERM, 1);
  uv_run(loop, UV_RUN_ONCE);
  assert_int_equal(delivery_counts[SIGTERM], 1);
  assert_in_range(delivery_counts[SIGUSR1], 1, 9999);
  RUN_UNTIL(delivery_counts[SIGUSR1] >= 10000);
  run_loop_for(2);
  assert_int_equal(delivery_counts[SIGUSR1], 10000);
}

static void raise_again(uv_signal_t* handle, int signum) {
  count_delivery(handle, signum);
  send_signal(signum, 1);
}

static void signal_raised_in_a_callback_is_delivered_in_the_next_iteration(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&first_handle, raise_again, SIGUSR1));
  send_signal(SIGUSR1, 1);
  for (unsigned iteration = 1; iteration <= 3; iteration++) {
    uv_run(loop, UV_RUN_ONCE);
    assert_int_equal(delivery_counts[SIGUSR1], iteration);
  }
}

static void stop_discards_pending_signals(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR1));
  send_signal(SIGUSR1, 2);
  assert_ok(uv_signal_stop(&first_handle));
  assert_ok(uv_signal_stop(&first_handle));
  assert_int_equal(first_handle.signum, 0);
  assert_false(uv_loop_alive(loop));
  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR1));
  run_loop_for(1);
  assert_int_equal(delivery_counts[SIGUSR1], 0);
}

static void restart_replaces_the_callback_and_signal_number(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&first_handle, NULL, SIGUSR1));
  send_signal(SIGUSR1, 1);
  run_loop_for(1);
  send_signal(SIGUSR1, 1);
  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR1));
  run_loop_for(1);
  assert_int_equal(delivery_counts[SIGUSR1], 1);

  send_signal(SIGUSR1, 1);
  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR2));
  assert_true(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
  send_signal(SIGUSR2, 1);
  run_loop_for(1);
  assert_int_equal(delivery_counts[SIGUSR1], 1);
  assert_int_equal(delivery_counts[SIGUSR2], 1);
}

static void close_both_handles(uv_signal_t* handle, int signum) {
  log_handle_name(handle, signum);
  uv_close(HANDLE(&first_handle), NULL);
  uv_close(HANDLE(&second_handle), NULL);
}

static void callback_can_close_any_signal_handle(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&first_handle, close_both_handles, SIGUSR1));
  assert_ok(uv_signal_start(&second_handle, close_both_handles, SIGUSR1));
  send_signal(SIGUSR1, 3);
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("first");
}

static void one_shot_handle_receives_one_signal(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&second_handle, count_delivery, SIGUSR1));
  assert_ok(uv_signal_start_oneshot(&first_handle, log_handle_name, SIGUSR1));
  send_signal(SIGUSR1, 3);
  // An expired timer makes the loop defer the remaining deliveries to the next iteration.
  RUN_UNTIL(delivery_counts[SIGUSR1] >= 3);
  run_loop_for(1);
  assert_event_log("first");
  assert_int_equal(delivery_counts[SIGUSR1], 3);
  assert_false(uv_is_active(HANDLE(&first_handle)));
}

static void restart_one_shot(uv_signal_t* handle, int signum) {
  count_delivery(handle, signum);
  assert_ok(uv_signal_start_oneshot(handle, restart_one_shot, signum));
}

static void one_shot_callback_can_restart_its_handle(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start_oneshot(&first_handle, restart_one_shot, SIGUSR1));
  for (unsigned i = 1; i <= 3; i++) {
    send_signal(SIGUSR1, 1);
    RUN_UNTIL(delivery_counts[SIGUSR1] == i);
    assert_true(uv_is_active(HANDLE(&first_handle)));
  }
}

enum { THREAD_COUNT = 3, SIGNAL_COUNT = 200, LOOPS_PER_THREAD = 300 };

static int ready_thread_count;  // Atomic, as are the next two.
static int finished_thread_count;
static int thread_errors;

static void close_after_last_signal(uv_signal_t* handle, int signum) {
  if (++*(int*)handle->data == SIGNAL_COUNT)
    uv_close(HANDLE(handle), NULL);
}

// Creates a loop with a handle for SIGUSR1, runs it in `mode`, and closes it.
static void run_signal_loop(uv_run_mode mode) {
  uv_loop_t thread_loop = {0};
  int delivery_count = 0;
  uv_signal_t handle = {.data = &delivery_count};
  ATOMIC_OR(&thread_errors, uv_loop_init(&thread_loop));
  uv_signal_init(&thread_loop, &handle);
  ATOMIC_OR(&thread_errors, uv_signal_start(&handle, close_after_last_signal, SIGUSR1));
  ATOMIC_ADD(&ready_thread_count, 1);
  uv_run(&thread_loop, mode);
  close_all_handles(&thread_loop);
  ATOMIC_OR(&thread_errors, uv_loop_close(&thread_loop));
}

static void receive_all_signals(void* unused) {
  run_signal_loop(UV_RUN_DEFAULT);
  ATOMIC_ADD(&finished_thread_count, 1);
}

static void run_short_lived_loops(void* unused) {
  for (int i = 0; i < LOOPS_PER_THREAD; i++)
    run_signal_loop(UV_RUN_NOWAIT);
  ATOMIC_ADD(&finished_thread_count, 1);
}

static void start_threads(uv_thread_t threads[THREAD_COUNT], uv_thread_cb entry) {
  ready_thread_count = finished_thread_count = thread_errors = 0;
  for (int i = 0; i < THREAD_COUNT; i++)
    assert_ok(uv_thread_create(&threads[i], entry, NULL));
}

static void join_threads(uv_thread_t threads[THREAD_COUNT]) {
  RUN_UNTIL(ATOMIC_LOAD(&finished_thread_count) == THREAD_COUNT);
  for (int i = 0; i < THREAD_COUNT; i++)
    assert_ok(uv_thread_join(&threads[i]));
  assert_int_equal(thread_errors, 0);
}

static void every_loop_receives_every_signal(void** state) {
  uv_thread_t threads[THREAD_COUNT];
  start_threads(threads, receive_all_signals);
  RUN_UNTIL(ATOMIC_LOAD(&ready_thread_count) == THREAD_COUNT);
  send_signal(SIGUSR1, SIGNAL_COUNT);
  join_threads(threads);
  assert_true(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
}

static void loops_can_close_while_the_signal_handler_runs(void** state) {
  init_signal_handles();
  assert_ok(uv_signal_start(&first_handle, count_delivery, SIGUSR1));
  uv_thread_t threads[THREAD_COUNT];
  start_threads(threads, run_short_lived_loops);
  unsigned sent_count = 0;
  for (; ATOMIC_LOAD(&finished_thread_count) < THREAD_COUNT && sent_count < 50000; sent_count++)
    send_signal(SIGUSR1, 1);
  join_threads(threads);
  RUN_UNTIL(delivery_counts[SIGUSR1] == sent_count);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(each_signal_is_delivered_to_each_active_handle),
      TEST(signals_are_delivered_in_the_order_raised),
      TEST(signal_burst_spans_iterations_and_starves_no_other_signal),
      TEST(signal_raised_in_a_callback_is_delivered_in_the_next_iteration),
      TEST(stop_discards_pending_signals),
      TEST(restart_replaces_the_callback_and_signal_number),
      TEST(callback_can_close_any_signal_handle),
      TEST(one_shot_handle_receives_one_signal),
      TEST(one_shot_callback_can_restart_its_handle),
      TEST(every_loop_receives_every_signal),
      TEST(loops_can_close_while_the_signal_handler_runs),
  };
  return RUN_TESTS(tests, argc, argv);
}
