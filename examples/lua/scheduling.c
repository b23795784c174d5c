// The Lua functions nextTick, setImmediate, clearImmediate, setTimeout and clearTimeout. Loop
// thread only.
//
// Each task or timer is a userdata whose user value is its callback. It stays in the registry while
// the loop references it.
#include "runtime.h"

#define NS_PER_MS 1e6
#define MAX_DELAY_MS 1e12

static void invoke_callback(const void* object) {
  registry_push(main_state, object);
  lua_getuservalue(main_state, -1);
  start_coroutine(0);
  lua_pop(main_state, 1);
}

static void* push_callback_object(lua_State* lua, size_t size, const char* class_name) {
  luaL_checktype(lua, 1, LUA_TFUNCTION);
  void* object = push_object(lua, size, class_name, 1);
  lua_pushvalue(lua, -1);
  registry_store(lua, object);
  return object;
}

static void on_task(gyre_task_t* task) {
  invoke_callback(task);
  registry_remove(main_state, task);
}

static int queue_next_tick(lua_State* lua) {
  gyre_next_tick(uv_default_loop(), push_callback_object(lua, sizeof(gyre_task_t), "tick"),
                 on_task);
  return 0;
}

static int set_immediate(lua_State* lua) {
  gyre_immediate(uv_default_loop(), push_callback_object(lua, sizeof(gyre_task_t), "immediate"),
                 on_task);
  return 1;
}

static int clear_immediate(lua_State* lua) {
  gyre_task_t* task = luaL_checkudata(lua, 1, "immediate");
  if (gyre_task_cancel(task) == 0)
    registry_remove(lua, task);
  return 0;
}

static void on_timer_closed(uv_handle_t* timer) {
  registry_remove(main_state, timer);
}

static void close_timer(uv_timer_t* timer) {
  if (!uv_is_closing((uv_handle_t*)timer))
    uv_close((uv_handle_t*)timer, on_timer_closed);
}

static void on_timeout(uv_timer_t* timer) {
  close_timer(timer);
  invoke_callback(timer);
}

// setTimeout(callback, delay_ms). The delay may be fractional.
static int set_timeout(lua_State* lua) {
  lua_Number delay_ms = luaL_optnumber(lua, 2, 0);
  luaL_argcheck(lua, delay_ms >= 0 && delay_ms <= MAX_DELAY_MS, 2, "delay out of range");
  uv_timer_t* timer = push_callback_object(lua, sizeof *timer, "timeout");
  uv_timer_init(uv_default_loop(), timer);
  gyre_handle_set_label((uv_handle_t*)timer, push_label(lua, "setTimeout"));
  lua_pop(lua, 1);
  gyre_timer_start(timer, on_timeout, (uint64_t)(delay_ms * NS_PER_MS), 0);
  return 1;
}

static int clear_timeout(lua_State* lua) {
  close_timer(luaL_checkudata(lua, 1, "timeout"));
  return 0;
}

void register_scheduling_functions(lua_State* lua) {
  lua_register(lua, "nextTick", queue_next_tick);
  lua_register(lua, "setImmediate", set_immediate);
  lua_register(lua, "clearImmediate", clear_immediate);
  lua_register(lua, "setTimeout", set_timeout);
  lua_register(lua, "clearTimeout", clear_timeout);
}
