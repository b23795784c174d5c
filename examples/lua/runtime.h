// Declarations shared by the modules of the Lua runtime. Loop thread only.
//
// Every Lua function that the loop calls runs as a coroutine. A function such as readFile starts a
// request and yields, and the request's callback resumes the coroutine with the results.
#ifndef EXAMPLES_LUA_RUNTIME_H
#define EXAMPLES_LUA_RUNTIME_H

#include <gyre.h>
#include <lauxlib.h>

// The main Lua thread. Callbacks use its stack, and restore the stack's height before they return.
extern lua_State* main_state;

// registry_store pops a value and stores it in the Lua registry under `key`, so that it is not
// garbage-collected while the loop references it. registry_push pushes that value, and
// registry_remove deletes the entry.
void registry_store(lua_State* lua, const void* key);
void registry_push(lua_State* lua, const void* key);
void registry_remove(lua_State* lua, const void* key);

// Pushes and returns a zeroed userdata of `size` bytes with the metatable `class_name`. Unless
// `index` is 0, the stack value at `index` becomes its user value.
void* push_object(lua_State* lua, size_t size, const char* class_name, int index);

// Pops a function and its `argument_count` arguments from `main_state`, and calls it in a new
// coroutine. An uncaught error in the function terminates the process.
void start_coroutine(int argument_count);

// Raises a Lua error unless the runtime can suspend `lua`. Call it before starting a request.
void check_can_suspend(lua_State* lua);

// Suspends the coroutine `lua` until wake_coroutine is called with `key`. A lua_CFunction must call
// this in its return statement.
int suspend_coroutine(lua_State* lua, const void* key);

// Pops `result_count` values from `main_state`, and resumes the coroutine that is suspended on
// `key` with them.
void wake_coroutine(const void* key, int result_count);

// Pushes and returns a label for Gyre's diagnostics, such as "setTimeout at demo.lua:17": `action`,
// and the position in the script that has called the current C function.
const char* push_label(lua_State* lua, const char* action);

// Pushes nil and uv_err_name(`error`), which are the results of a failed call, and returns 2.
int push_error(lua_State* lua, int error);

// Each of these registers the functions of one module as Lua globals.
void register_scheduling_functions(lua_State* lua);
void register_file_functions(lua_State* lua);
void register_socket_functions(lua_State* lua);

#endif
