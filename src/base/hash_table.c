// A hash table of chained buckets, which doubles as it fills. One thread at a time.
//
// Rehashing is incremental, since doing it at once takes tens of milliseconds for 100,000 entries.
// Each insertion splits one old bucket, so none is left when the table next doubles.
#include "base/hash_table.h"

#include "base/memory.h"

void gy_table_init(gy_table_t* table) {
  *table = (gy_table_t){.buckets = &table->inline_bucket, .bucket_count = 1};
  list_init(&table->inline_bucket);
}

// FNV-1a, seeded with the address `owner`. The high half is XORed in, since the low bits mix
// poorly.
uint64_t gy_table_hash_string(const void* owner, const char* string) {
  uint64_t hash = (uintptr_t)owner;
  for (; *string != '\0'; string++)
    hash = (hash ^ (unsigned char)*string) * UINT64_C(0x100000001b3);
  return hash ^ hash >> 32;
}

// Both steps are bijective, so no two addresses collide.
uint64_t gy_table_hash_address(const void* address) {
  uint64_t product = (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15);
  return product ^ product >> 32;
}

static gy_link_t* get_bucket(const gy_table_t* table, uint64_t key) {
  size_t old_index = key & (table->bucket_count / 2 - 1);
  return old_index < table->unsplit_count ? &table->old_buckets[old_index]
                                          : &table->buckets[key & (table->bucket_count - 1)];
}

static void free_buckets(const gy_table_t* table, gy_link_t* buckets) {
  if (buckets != &table->inline_bucket)
    gy_free(buckets);
}

// split_bucket initializes the new buckets.
static void start_rehash(gy_table_t* table) {
  gy_link_t* buckets = gy_malloc(2 * table->bucket_count * sizeof *buckets);
  if (buckets == NULL)
    return;
  table->old_buckets = table->buckets;
  table->unsplit_count = table->bucket_count;
  table->buckets = buckets;
  table->bucket_count *= 2;
}

static void split_bucket(gy_table_t* table) {
  size_t index = --table->unsplit_count;
  list_init(&table->buckets[index]);
  list_init(&table->buckets[index + table->bucket_count / 2]);
  for (gy_link_t* link; (link = list_pop(&table->old_buckets[index])) != NULL;)
    list_append(get_bucket(table, CONTAINER_OF(link, gy_table_entry_t, link)->key), link);
  if (index == 0)
    free_buckets(table, table->old_buckets);
}

void gy_table_add(gy_table_t* table, gy_table_entry_t* entry, uint64_t key) {
  if (++table->entry_count > table->bucket_count && table->unsplit_count == 0)
    start_rehash(table);
  if (table->unsplit_count > 0)
    split_bucket(table);
  entry->key = key;
  list_append(get_bucket(table, key), &entry->link);
}

void gy_table_remove(gy_table_t* table, gy_table_entry_t* entry) {
  list_remove(&entry->link);
  if (--table->entry_count > 0)
    return;
  if (table->unsplit_count > 0)
    free_buckets(table, table->old_buckets);
  free_buckets(table, table->buckets);
  gy_table_init(table);
}

gy_table_entry_t* gy_table_find(const gy_table_t* table, uint64_t key,
                                const gy_table_entry_t* previous) {
  gy_link_t* bucket = get_bucket(table, key);
  gy_link_t* link = previous != NULL ? previous->link.next : bucket->next;
  for (; link != bucket; link = link->next) {
    gy_table_entry_t* entry = CONTAINER_OF(link, gy_table_entry_t, link);
    if (entry->key == key)
      return entry;
  }
  return NULL;
}
