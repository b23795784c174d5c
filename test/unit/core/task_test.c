// Tests of ticks, microtasks, immediates and the drain hook.
#include "support/harness.h"

static gyre_task_t tasks[8];
static uv_timer_t timers[2];

static int set_up(void** state) {
  memset(tasks, 0, sizeof tasks);
  return harness_setup(state);
}

#define TASK_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, harness_teardown)

static gyre_task_t* label_task(int index, const char* name) {
  tasks[index].data = (void*)name;
  return &tasks[index];
}

static void log_task(gyre_task_t* task) {
  assert_ptr_equal(task->loop, loop);
  log_event("%s", (const char*)task->data);
}

static void log_timer(uv_timer_t* timer) {
  log_event("timer");
}

static void start_timer(int index, uv_timer_cb callback) {
  assert_ok(uv_timer_init(loop, &timers[index]));
  assert_ok(uv_timer_start(&timers[index], callback, 0, 0));
}

static void queue_each_task_type(uv_fs_t* request) {
  uv_fs_req_cleanup(request);
  start_timer(0, log_timer);
  assert_ok(gyre_immediate(loop, label_task(0, "immediate"), log_task));
  assert_ok(gyre_microtask(loop, label_task(1, "microtask"), log_task));
  assert_ok(gyre_next_tick(loop, label_task(2, "tick"), log_task));
  log_event("io");
}

static void tasks_queued_from_io_run_in_nodejs_order(void** state) {
  uv_fs_t request;
  assert_ok(uv_fs_stat(loop, &request, ".", queue_each_task_type));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("io tick microtask immediate timer");
}

static void queue_tick_then_microtask(gyre_task_t* task) {
  log_task(task);
  assert_ok(gyre_next_tick(loop, label_task(4, "nested-tick"), log_task));
  assert_ok(gyre_microtask(loop, label_task(5, "nested-microtask"), log_task));
}

static void queue_inner_tick(gyre_task_t* task) {
  log_task(task);
  assert_ok(gyre_next_tick(loop, label_task(3, "inner-tick"), log_task));
}

static void tick_and_microtask_queues_drain_alternately(void** state) {
  assert_ok(gyre_microtask(loop, label_task(0, "microtask"), queue_tick_then_microtask));
  assert_ok(gyre_next_tick(loop, label_task(1, "tick"), queue_inner_tick));
  start_timer(0, log_timer);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("tick inner-tick microtask nested-microtask nested-tick timer");
}

static void queue_tick_from_timer(uv_timer_t* timer) {
  log_event("timer");
  assert_ok(gyre_next_tick(loop, label_task(0, "tick"), log_task));
}

static void queue_tick_from_close(uv_handle_t* handle) {
  log_event("closed");
  assert_ok(gyre_next_tick(loop, label_task(0, "tick"), log_task));
}

static void ticks_run_between_the_callbacks_of_one_phase(void** state) {
  start_timer(0, queue_tick_from_timer);
  start_timer(1, queue_tick_from_timer);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  uv_close(HANDLE(&timers[0]), queue_tick_from_close);
  uv_close(HANDLE(&timers[1]), queue_tick_from_close);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("timer tick timer tick closed tick closed tick");
}

static void requeue_and_queue_tick(gyre_task_t* task) {
  log_task(task);
  assert_ok(gyre_immediate(loop, task, log_task));
  assert_ok(gyre_next_tick(loop, label_task(2, "tick"), log_task));
}

static void nested_immediate_runs_in_the_next_iteration_without_blocking(void** state) {
  assert_ok(uv_timer_init(loop, timers));
  assert_ok(uv_timer_start(timers, log_timer, 3600000, 0));
  assert_ok(gyre_immediate(loop, label_task(0, "first"), requeue_and_queue_tick));
  assert_ok(gyre_immediate(loop, label_task(1, "second"), log_task));
  assert_int_equal(uv_backend_timeout(loop), 0);
  assert_true(uv_run(loop, UV_RUN_ONCE));
  assert_event_log("first tick second");
  assert_true(uv_run(loop, UV_RUN_ONCE));
  assert_event_log("first tick second first");
  assert_int_not_equal(uv_backend_timeout(loop), 0);
}

static void cancel_second_task(gyre_task_t* task) {
  assert_status(gyre_task_cancel(task), UV_ENOENT);
  assert_ok(gyre_task_cancel(&tasks[1]));
}

static void task_can_be_cancelled_until_it_runs(void** state) {
  int (*const queue_functions[])(uv_loop_t*, gyre_task_t*, gyre_task_cb) = {
      gyre_next_tick, gyre_microtask, gyre_immediate};
  for (size_t i = 0; i < COUNT_OF(queue_functions); i++) {
    assert_ok(queue_functions[i](loop, &tasks[0], cancel_second_task));
    assert_ok(queue_functions[i](loop, label_task(1, "cancelled"), log_task));
    assert_ok(queue_functions[i](loop, label_task(2, "ran"), log_task));
    assert_false(uv_run(loop, UV_RUN_DEFAULT));

    assert_ok(queue_functions[i](loop, &tasks[1], log_task));
    assert_true(uv_loop_alive(loop));
    assert_status(uv_loop_close(loop), UV_EBUSY);
    assert_ok(gyre_task_cancel(&tasks[1]));
    assert_false(uv_loop_alive(loop));
  }
  assert_event_log("ran ran ran");
}

static void free_task(gyre_task_t* task) {
  log_event("freed");
  free(task);
}

static void queueing_does_not_allocate_and_callback_can_free_the_task(void** state) {
  fail_allocations_after(0);
  assert_ok(gyre_next_tick(loop, calloc(1, sizeof(gyre_task_t)), free_task));
  assert_ok(gyre_immediate(loop, calloc(1, sizeof(gyre_task_t)), free_task));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("freed freed");
}

static void queue_tick_from_hook_once(uv_loop_t* drained_loop) {
  log_event("hook");
  if (tasks[7].data == NULL)
    assert_ok(gyre_next_tick(drained_loop, label_task(7, "from-hook"), log_task));
}

static void drain_hook_runs_last_and_repeats_if_it_queues_a_task(void** state) {
  gyre_loop_set_drain_hook(loop, queue_tick_from_hook_once);
  start_timer(0, queue_tick_from_timer);
  start_timer(1, log_timer);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  gyre_loop_set_drain_hook(loop, NULL);
  assert_ok(uv_timer_start(&timers[1], log_timer, 0, 0));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("hook from-hook hook timer tick hook timer hook timer");
}

static void log_hook(uv_loop_t* drained_loop) {
  log_event("hook");
}

static void drain_hook_runs_once_at_the_start_of_each_run(void** state) {
  gyre_loop_set_drain_hook(loop, log_hook);
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  assert_ok(gyre_next_tick(loop, label_task(0, "tick"), log_task));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("hook tick hook");
  gyre_loop_set_drain_hook(loop, NULL);
}

static void pending_tick_makes_the_backend_timeout_zero(void** state) {
  assert_ok(uv_timer_init(loop, timers));
  assert_ok(uv_timer_start(timers, log_timer, 3600000, 0));
  assert_ok(gyre_next_tick(loop, label_task(0, "tick"), log_task));
  assert_int_equal(uv_backend_timeout(loop), 0);
  assert_true(uv_run(loop, UV_RUN_NOWAIT));
  assert_event_log("tick");
  assert_int_not_equal(uv_backend_timeout(loop), 0);
}

static void task_functions_reject_invalid_arguments(void** state) {
  assert_status(gyre_next_tick(NULL, tasks, log_task), UV_EINVAL);
  assert_status(gyre_microtask(loop, NULL, log_task), UV_EINVAL);
  assert_status(gyre_immediate(loop, tasks, NULL), UV_EINVAL);
  assert_status(gyre_task_cancel(NULL), UV_EINVAL);
  assert_status(gyre_task_cancel(tasks), UV_ENOENT);
  assert_ok(gyre_immediate(loop, label_task(0, "once"), log_task));
  assert_status(gyre_next_tick(loop, tasks, log_task), UV_EALREADY);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("once");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TASK_TEST(tasks_queued_from_io_run_in_nodejs_order),
      TASK_TEST(tick_and_microtask_queues_drain_alternately),
      TASK_TEST(ticks_run_between_the_callbacks_of_one_phase),
      TASK_TEST(nested_immediate_runs_in_the_next_iteration_without_blocking),
      TASK_TEST(task_can_be_cancelled_until_it_runs),
      TASK_TEST(queueing_does_not_allocate_and_callback_can_free_the_task),
      TASK_TEST(drain_hook_runs_last_and_repeats_if_it_queues_a_task),
      TASK_TEST(drain_hook_runs_once_at_the_start_of_each_run),
      TASK_TEST(pending_tick_makes_the_backend_timeout_zero),
      TASK_TEST(task_functions_reject_invalid_arguments),
  };
  return RUN_TESTS(tests, argc, argv);
}
