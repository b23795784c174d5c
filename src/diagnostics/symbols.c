// Resolves function addresses to names, and caches the results. Any thread, one at a time for each
// cache.
#include "diagnostics/symbols.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "diagnostics/text.h"
#include "fs/fs.h"

enum { MAX_CACHE_ENTRY_COUNT = 4096 };

typedef struct {
  gy_table_entry_t entry;
  gy_link_t link;
  char name[SYMBOL_NAME_SIZE];
} cached_symbol_t;

gy_label_t gy_get_job_label(const uv_req_t* request) {
  if (request->type == UV_WORK && ((const uv_work_t*)request)->work_cb == NULL)
    return (gy_label_t){.name = "gyre_pool_wait_for_space"};
  if (request->type == UV_WORK)
    return (gy_label_t){.function = (uintptr_t)((const uv_work_t*)request)->work_cb};
  if (request->type == UV_FS)
    return (gy_label_t){.name = gy_fs_get_operation_name(((const uv_fs_t*)request)->fs_type)};
  return (gy_label_t){.name = uv_req_type_name(request->type)};
}

void gy_get_function_name(uintptr_t function, char name[SYMBOL_NAME_SIZE]) {
  gy_symbol_location_t location = {.offset = 0};
  gy_os_locate_function(function, &location);
  if (location.name[0] != '\0')
    memcpy(name, location.name, SYMBOL_NAME_SIZE);
  else if (location.module[0] != '\0')
    (void)snprintf(name, SYMBOL_NAME_SIZE, "%.200s+0x%" PRIxPTR, gy_get_file_name(location.module),
                   location.offset);
  else
    (void)snprintf(name, SYMBOL_NAME_SIZE, "0x%" PRIxPTR, function);
  while (*name != '\0') {
    size_t length = gy_get_printable_length(name);
    if (length == 0)
      *name++ = '?';
    name += length;
  }
}

void gy_symbol_cache_init(gy_symbol_cache_t* cache) {
  gy_table_init(&cache->table);
  list_init(&cache->entries);
}

void gy_symbol_cache_clear(gy_symbol_cache_t* cache) {
  for (gy_link_t* link; (link = list_pop(&cache->entries)) != NULL;) {
    cached_symbol_t* symbol = CONTAINER_OF(link, cached_symbol_t, link);
    gy_table_remove(&cache->table, &symbol->entry);
    gy_free(symbol);
  }
}

const char* gy_symbol_cache_resolve(gy_symbol_cache_t* cache, gy_label_t label) {
  if (label.name != NULL)
    return label.name;
  // Function addresses are aligned, so rotate their constant low bits to the top of the key.
  uint64_t key = (uint64_t)label.function >> 4 | (uint64_t)label.function << 60;
  gy_table_entry_t* cached_entry = gy_table_find(&cache->table, key, NULL);
  if (cached_entry != NULL)
    return CONTAINER_OF(cached_entry, cached_symbol_t, entry)->name;

  if (cache->table.entry_count == MAX_CACHE_ENTRY_COUNT)
    gy_symbol_cache_clear(cache);
  cached_symbol_t* symbol = gy_malloc(sizeof *symbol);
  char* name = symbol != NULL ? symbol->name : cache->fallback_name;
  gy_os_prepare_symbol_lookup();
  gy_get_function_name(label.function, name);
  if (symbol != NULL) {
    gy_table_add(&cache->table, &symbol->entry, key);
    list_append(&cache->entries, &symbol->link);
  }
  return name;
}
