// Actions on any handle, on timers, and on idle, prepare and check handles.
#include <inttypes.h>
#include <stdlib.h>

#include "scenario.h"

enum { MAX_HANDLE_COUNT = 32 };

static slot_t timers[] = {{.name = "timer0"}, {.name = "timer1"}, {.name = "timer2"},
                          {.name = "timer3"}, {.name = "timer4"}, {.name = "timer5"}};
static slot_t phases[] = {{.name = "idle0"}, {.name = "prepare0"}, {.name = "check0"},
                          {.name = "idle1"}, {.name = "prepare1"}, {.name = "check1"},
                          {.name = "idle2"}, {.name = "prepare2"}, {.name = "check2"}};

void* allocate_handle(slot_t* slot) {
  slot->handle = allocate_zeroed(sizeof(union uv_any_handle));
  slot->handle->data = slot;
  return slot->handle;
}

const char* get_handle_name(const void* handle) {
  return ((const slot_t*)((const uv_handle_t*)handle)->data)->name;
}

static void on_close(uv_handle_t* handle) {
  print_trace("%s closed, active %d, ref %d", get_handle_name(handle), uv_is_active(handle),
              uv_has_ref(handle));
  ((slot_t*)handle->data)->handle = NULL;
  free(handle);
  run_callback_actions(AFTER_POLL);
}

void close_handle(uv_handle_t* handle) {
  const slot_t* slot = handle->data;
  if (slot->before_close != NULL && !slot->before_close(handle))
    return;
  print_trace("close %s", slot->name);
  uv_close(handle, on_close);
}

// Intentional difference: Gyre keeps a due timer active until its own callback. libuv deactivates
// it before the first callback of its batch, although it will still fire. Both are traced as "due".
static const char* get_activity_name(const uv_handle_t* handle) {
  if (current_context == IN_TIMER_CALLBACK && handle->type == UV_TIMER &&
      uv_timer_get_due_in((const uv_timer_t*)handle) == 0)
    return "due";
  return uv_is_active(handle) ? "active" : "inactive";
}

typedef struct {
  uv_handle_t* handles[MAX_HANDLE_COUNT];
  size_t count;
} handle_list_t;

static void append_handle(uv_handle_t* handle, void* argument) {
  handle_list_t* list = argument;
  REQUIRE(list->count < MAX_HANDLE_COUNT);
  if (handle->data != NULL)
    list->handles[list->count++] = handle;
}

// Selects a handle by its index in uv_walk order, so that order is compared too.
static void modify_random_handle(void) {
  handle_list_t list = {.count = 0};
  uv_walk(loop, append_handle, &list);
  if (list.count == 0)
    return;
  uv_handle_t* handle = list.handles[random_below(list.count)];
  unsigned choice = random_below(4);
  if (choice == 0)
    uv_ref(handle);
  else if (choice == 1)
    uv_unref(handle);
  else if (!uv_is_closing(handle))
    close_handle(handle);
  print_trace("%s: %s, ref %d, closing %d", get_handle_name(handle), get_activity_name(handle),
              uv_has_ref(handle), uv_is_closing(handle));
  if (current_context != IN_TIMER_CALLBACK)
    print_trace("loop alive %d", uv_loop_alive(loop) != 0);
}

static void maybe_stop_loop(void) {
  if (random_below(4) > 0)
    return;
  print_trace("stop loop");
  uv_stop(loop);
}

const action_t handle_actions[] = {modify_random_handle, modify_random_handle, modify_random_handle,
                                   maybe_stop_loop, NULL};

// Timers.

static uv_timer_t* select_timer(void) {
  slot_t* slot = &timers[random_below(COUNT_OF(timers))];
  if (slot->handle == NULL)
    uv_timer_init(loop, allocate_handle(slot));
  return (uv_timer_t*)slot->handle;
}

static uint64_t select_timeout_ms(void) {
  static const uint64_t timeouts_ms[] = {0, 0, 0, 1, 1, 2, 3, 5, 17, 64, 65, 300, 5000, UINT64_MAX};
  return timeouts_ms[random_below(COUNT_OF(timeouts_ms))];
}

static void trace_timer(const char* event, uv_timer_t* timer, int result) {
  print_trace("%s %s = %s, %s, due in %" PRIu64 ", repeat %" PRIu64 ", now %" PRIu64,
              get_handle_name(timer), event, format_result(result),
              get_activity_name((uv_handle_t*)timer), uv_timer_get_due_in(timer),
              uv_timer_get_repeat(timer), uv_now(loop));
}

static void on_timer(uv_timer_t* timer) {
  trace_timer("fired", timer, 0);
  run_callback_actions(IN_TIMER_CALLBACK);
}

static void start_timer(void) {
  uv_timer_t* timer = select_timer();
  uint64_t timeout_ms = select_timeout_ms();
  uint64_t repeat_ms = random_below(3) == 0 ? select_timeout_ms() : 0;
  trace_timer("start", timer,
              uv_timer_start(timer, random_below(20) ? on_timer : NULL, timeout_ms, repeat_ms));
}

static void stop_timer(void) {
  uv_timer_t* timer = select_timer();
  trace_timer("stop", timer, uv_timer_stop(timer));
}

static void repeat_timer(void) {
  uv_timer_t* timer = select_timer();
  if (random_below(2))
    uv_timer_set_repeat(timer, select_timeout_ms());
  // For a closing timer Gyre returns UV_EINVAL, as libuv does only after 1.53.0.
  if (!uv_is_closing((uv_handle_t*)timer))
    trace_timer("again", timer, uv_timer_again(timer));
}

// Intentional difference: Gyre reads the clock before it blocks, whereas libuv blocks too long by
// the time already spent in the iteration. This action therefore always calls uv_update_time if the
// poll phase can be next.
static void advance_clock(void) {
  unsigned duration_ms = 1 + random_below(3);
  bool can_be_stale = current_context == BETWEEN_RUNS || current_context == IN_WAKEUP_CALLBACK ||
                      current_context == AFTER_POLL;
  bool should_update = random_below(2) || !can_be_stale;
  print_trace("advance %u ms%s", duration_ms, should_update ? " and update" : "");
  advance_time(duration_ms);
  if (should_update)
    uv_update_time(loop);
}

const action_t timer_actions[] = {start_timer,  start_timer,   start_timer, stop_timer,
                                  repeat_timer, advance_clock, NULL};

// Phase handles.

static void on_phase(uv_handle_t* handle) {
  print_trace("%s ran, now %" PRIu64, get_handle_name(handle), uv_now(loop));
  run_callback_actions(handle->type == UV_CHECK ? AFTER_POLL : BEFORE_POLL);
}

static void on_idle(uv_idle_t* idle) {
  on_phase((uv_handle_t*)idle);
}

static void on_prepare(uv_prepare_t* prepare) {
  on_phase((uv_handle_t*)prepare);
}

static void on_check(uv_check_t* check) {
  on_phase((uv_handle_t*)check);
}

static union uv_any_handle* select_phase_handle(void) {
  unsigned index = random_below(COUNT_OF(phases));
  slot_t* slot = &phases[index];
  if (slot->handle == NULL && index % 3 == 0)
    uv_idle_init(loop, allocate_handle(slot));
  else if (slot->handle == NULL && index % 3 == 1)
    uv_prepare_init(loop, allocate_handle(slot));
  else if (slot->handle == NULL)
    uv_check_init(loop, allocate_handle(slot));
  return (union uv_any_handle*)slot->handle;
}

static void start_phase_handle(void) {
  union uv_any_handle* any = select_phase_handle();
  if (uv_is_closing(&any->handle))
    return;  // Gyre rejects a closing handle, and libuv would later use it after it is freed.
  int result = any->handle.type == UV_IDLE      ? uv_idle_start(&any->idle, on_idle)
               : any->handle.type == UV_PREPARE ? uv_prepare_start(&any->prepare, on_prepare)
                                                : uv_check_start(&any->check, on_check);
  print_trace("%s start = %s", get_handle_name(any), format_result(result));
}

static void stop_phase_handle(void) {
  union uv_any_handle* any = select_phase_handle();
  int result = any->handle.type == UV_IDLE      ? uv_idle_stop(&any->idle)
               : any->handle.type == UV_PREPARE ? uv_prepare_stop(&any->prepare)
                                                : uv_check_stop(&any->check);
  print_trace("%s stop = %s", get_handle_name(any), format_result(result));
}

const action_t phase_actions[] = {start_phase_handle, stop_phase_handle, stop_phase_handle, NULL};
