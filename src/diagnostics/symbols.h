// Resolves the names of functions and jobs, for reports and traces. Any thread.
#ifndef GY_DIAGNOSTICS_SYMBOLS_H
#define GY_DIAGNOSTICS_SYMBOLS_H

#include "base/hash_table.h"
#include "os/observe.h"
#include "uv.h"

// The name of an event: a string with static lifetime or, if that is NULL, the address of a
// function whose name is resolved later.
typedef struct {
  const char* name;
  uintptr_t function;
} gy_label_t;

// Returns the label of the operation that `request` runs on a worker thread.
gy_label_t gy_get_job_label(const uv_req_t* request);

// Stores the symbol name of `function` in `name`, or "module+offset" if it has none. Unprintable
// bytes become `?`. This is slow, because it reads the module's file. C++ names are demangled only
// after gy_os_prepare_symbol_lookup.
void gy_get_function_name(uintptr_t function, char name[SYMBOL_NAME_SIZE]);

// A cache of function names with a bounded number of entries. It contains self-referential
// pointers, so it must not be moved. One thread at a time.
typedef struct {
  gy_table_t table;
  gy_link_t entries;
  char fallback_name[SYMBOL_NAME_SIZE];  // Used if an entry cannot be allocated.
} gy_symbol_cache_t;

void gy_symbol_cache_init(gy_symbol_cache_t* cache);

// Returns the name for `label`. The string is valid until the next call with `cache`.
const char* gy_symbol_cache_resolve(gy_symbol_cache_t* cache, gy_label_t label);

void gy_symbol_cache_clear(gy_symbol_cache_t* cache);

#endif
