// An intrusive hash table. Entries may share a key, and are then found in insertion order.
// A table must not be moved, since it points into itself. One thread at a time.
#ifndef GY_BASE_HASH_TABLE_H
#define GY_BASE_HASH_TABLE_H

#include "base/list.h"

typedef struct {
  gy_link_t* buckets;
  size_t bucket_count;  // A power of two.
  size_t entry_count;
  gy_link_t* old_buckets;   // Half as many. Valid while `unsplit_count` is not 0.
  size_t unsplit_count;     // The first this many of `old_buckets` still hold their entries.
  gy_link_t inline_bucket;  // Used until the first growth, so an empty table owns no memory.
} gy_table_t;

void gy_table_init(gy_table_t* table);

// Returns a key for the pair of `owner` and `string`.
uint64_t gy_table_hash_string(const void* owner, const char* string);

// Returns a key that is unique to `address`.
uint64_t gy_table_hash_address(const void* address);

// The low bits of `key` select the bucket, so they must vary. Cannot fail: if the allocation for
// growth fails, the chains get longer.
void gy_table_add(gy_table_t* table, gy_table_entry_t* entry, uint64_t key);

void gy_table_remove(gy_table_t* table, gy_table_entry_t* entry);

// Returns the next entry with `key` after `previous`, or the first if `previous` is NULL. Returns
// NULL if there is none.
gy_table_entry_t* gy_table_find(const gy_table_t* table, uint64_t key,
                                const gy_table_entry_t* previous);

#endif
