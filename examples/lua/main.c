// A small single-threaded Lua 5.4 runtime with the task queues of Node.js, and with coroutines
// instead of I/O callbacks. demo.lua uses every feature.
//
//   lua_runtime SCRIPT [ARGUMENT...]
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { EXIT_USAGE = 2 };

lua_State* main_state;

// The coroutine that the runtime has resumed, or NULL. Only it may wait for I/O: a coroutine that
// the script creates would yield to the script instead of to the loop.
static lua_State* current_coroutine;

void registry_store(lua_State* lua, const void* key) {
  lua_rawsetp(lua, LUA_REGISTRYINDEX, key);
}

void registry_push(lua_State* lua, const void* key) {
  lua_rawgetp(lua, LUA_REGISTRYINDEX, key);
}

void registry_remove(lua_State* lua, const void* key) {
  lua_pushnil(lua);
  registry_store(lua, key);
}

void* push_object(lua_State* lua, size_t size, const char* class_name, int index) {
  void* object = memset(lua_newuserdata(lua, size), 0, size);
  luaL_newmetatable(lua, class_name);
  lua_setmetatable(lua, -2);
  if (index != 0) {
    lua_pushvalue(lua, index);
    lua_setuservalue(lua, -2);
  }
  return object;
}

const char* push_label(lua_State* lua, const char* action) {
  lua_Debug caller;
  if (!lua_getstack(lua, 1, &caller) || !lua_getinfo(lua, "Sl", &caller))
    return lua_pushstring(lua, action);
  return lua_pushfstring(lua, "%s at %s:%d", action, caller.short_src, caller.currentline);
}

int push_error(lua_State* lua, int error) {
  lua_pushnil(lua);
  lua_pushstring(lua, uv_err_name(error));
  return 2;
}

static void exit_with_error(const char* message) {
  (void)fprintf(stderr, "lua_runtime: %s\n", message);
  exit(EXIT_FAILURE);
}

// Resumes the coroutine at the top of the stack of `main_state`, after moving the `value_count`
// values below it to the coroutine's stack. The last `argument_count` of them are the arguments of
// lua_resume. Pops the coroutine and the values.
static void resume_coroutine(int value_count, int argument_count) {
  lua_State* coroutine = lua_tothread(main_state, -1);
  lua_insert(main_state, -value_count - 1);
  if (!lua_checkstack(coroutine, value_count))
    exit_with_error("too many arguments");
  lua_xmove(main_state, coroutine, value_count);
  int result_count = 0;
  current_coroutine = coroutine;
  int status = lua_resume(coroutine, main_state, argument_count, &result_count);
  if (status == LUA_YIELD && current_coroutine != NULL)
    exit_with_error("attempt to yield from outside a coroutine that the script created");
  current_coroutine = NULL;
  if (status != LUA_OK && status != LUA_YIELD) {
    luaL_traceback(main_state, coroutine, lua_tostring(coroutine, -1), 0);
    exit_with_error(lua_tostring(main_state, -1));
  }
  lua_pop(coroutine, result_count);
  lua_pop(main_state, 1);
}

void start_coroutine(int argument_count) {
  lua_newthread(main_state);
  resume_coroutine(argument_count + 1, argument_count);
}

void check_can_suspend(lua_State* lua) {
  if (lua != current_coroutine || !lua_isyieldable(lua))
    luaL_error(lua, "cannot wait here: I/O is allowed only in the main chunk or in a callback");
}

int suspend_coroutine(lua_State* lua, const void* key) {
  lua_pushthread(lua);
  registry_store(lua, key);
  current_coroutine = NULL;
  return lua_yield(lua, 0);
}

void wake_coroutine(const void* key, int result_count) {
  registry_push(main_state, key);
  registry_remove(main_state, key);
  resume_coroutine(result_count, result_count);
}

static void close_handle(uv_handle_t* handle, void* unused) {
  (void)unused;
  if (!uv_is_closing(handle))
    uv_close(handle, NULL);
}

int main(int argc, char** argv) {
  if (argc < 2) {
    (void)fputs("usage: lua_runtime SCRIPT [ARGUMENT...]\n", stderr);
    return EXIT_USAGE;
  }
  uv_loop_t* loop = uv_default_loop();
  main_state = luaL_newstate();
  if (loop == NULL || main_state == NULL || !lua_checkstack(main_state, argc + LUA_MINSTACK))
    exit_with_error("not enough memory");
  luaL_openlibs(main_state);
  register_scheduling_functions(main_state);
  register_file_functions(main_state);
  register_socket_functions(main_state);

  if (luaL_loadfilex(main_state, argv[1], "t") != LUA_OK)
    exit_with_error(lua_tostring(main_state, -1));
  for (int i = 2; i < argc; i++)
    lua_pushstring(main_state, argv[i]);
  gyre_trace_begin_span(loop, argv[1]);
  start_coroutine(argc - 2);
  gyre_trace_end_span(loop);
  uv_run(loop, UV_RUN_DEFAULT);

  // The handles of sockets that the script left open are in Lua userdata, so they must be closed
  // before lua_close frees them.
  uv_walk(loop, close_handle, NULL);
  uv_run(loop, UV_RUN_DEFAULT);
  lua_close(main_state);
  return uv_loop_close(loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
