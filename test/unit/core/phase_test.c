// Tests of idle, prepare and check handles.
#include "support/harness.h"

static uv_idle_t idle_handles[3];

static void log_index(uv_idle_t* idle) {
  log_event("%d", (int)(idle - idle_handles));
}

static void init_idle_handles(void) {
  for (size_t i = 0; i < COUNT_OF(idle_handles); i++)
    assert_ok(uv_idle_init(loop, &idle_handles[i]));
}

static void handles_run_in_lifo_order_in_every_iteration(void** state) {
  init_idle_handles();
  for (size_t i = 0; i < COUNT_OF(idle_handles); i++)
    assert_ok(uv_idle_start(&idle_handles[i], log_index));
  uv_run(loop, UV_RUN_ONCE);
  uv_run(loop, UV_RUN_ONCE);
  assert_event_log("2 1 0 2 1 0");
}

static void close_second_and_start_third(uv_idle_t* idle) {
  log_index(idle);
  uv_close(HANDLE(&idle_handles[1]), NULL);
  assert_ok(uv_idle_start(&idle_handles[2], log_index));
  assert_ok(uv_idle_stop(idle));
}

static void callback_can_modify_handles_of_the_current_phase(void** state) {
  init_idle_handles();
  assert_ok(uv_idle_start(&idle_handles[1], log_index));
  assert_ok(uv_idle_start(&idle_handles[0], close_second_and_start_third));
  uv_run(loop, UV_RUN_ONCE);
  assert_event_log("0");
  uv_run(loop, UV_RUN_ONCE);
  assert_event_log("0 2");
}

static void start_has_no_effect_on_an_active_handle(void** state) {
  init_idle_handles();
  assert_ok(uv_idle_start(&idle_handles[0], log_index));
  assert_ok(uv_idle_start(&idle_handles[0], close_second_and_start_third));
  assert_int_equal(loop->active_handles, 1);
  uv_run(loop, UV_RUN_ONCE);
  assert_false(uv_is_closing(HANDLE(&idle_handles[1])));
}

static void stop_prepare(uv_prepare_t* prepare) {
  log_event("prepare");
  assert_ok(uv_prepare_stop(prepare));
}

static void stop_check(uv_check_t* check) {
  log_event("check");
  assert_ok(uv_check_stop(check));
}

static void prepare_and_check_callbacks_can_stop_their_handles(void** state) {
  static uv_prepare_t prepare;
  static uv_check_t check;
  assert_ok(uv_check_init(loop, &check));
  assert_ok(uv_check_start(&check, stop_check));
  assert_ok(uv_prepare_init(loop, &prepare));
  assert_ok(uv_prepare_start(&prepare, stop_prepare));
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  assert_event_log("prepare check");
  assert_status(uv_prepare_start(&prepare, NULL), UV_EINVAL);
  assert_status(uv_check_start(&check, NULL), UV_EINVAL);
}

static void start_rejects_null_callback_and_closing_handle(void** state) {
  init_idle_handles();
  assert_status(uv_idle_start(&idle_handles[0], NULL), UV_EINVAL);
  uv_close(HANDLE(&idle_handles[0]), NULL);
  assert_status(uv_idle_start(&idle_handles[0], log_index), UV_EINVAL);
  assert_ok(uv_idle_stop(&idle_handles[0]));
  assert_int_equal(loop->active_handles, 0);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(handles_run_in_lifo_order_in_every_iteration),
      TEST(callback_can_modify_handles_of_the_current_phase),
      TEST(start_has_no_effect_on_an_active_handle),
      TEST(prepare_and_check_callbacks_can_stop_their_handles),
      TEST(start_rejects_null_callback_and_closing_handle),
  };
  return RUN_TESTS(tests, argc, argv);
}
