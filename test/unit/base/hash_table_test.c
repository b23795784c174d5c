// The hash table, at every stage of its incremental rehashing.
#include "base/hash_table.h"

#include "support/harness.h"

enum { ENTRY_COUNT = 300, KEY_COUNT = 101 };

static gy_table_t table;
static gy_table_entry_t entries[ENTRY_COUNT];

static uint64_t get_key(size_t index) {
  return gy_table_hash_address(&entries[index % KEY_COUNT]);
}

// Asserts that the table has exactly `entries[begin]` to `entries[end - 1]`, in insertion order.
static void assert_entries(size_t begin, size_t end) {
  for (size_t key_index = 0; key_index < KEY_COUNT; key_index++) {
    const gy_table_entry_t* entry = NULL;
    for (size_t i = key_index; i < end; i += KEY_COUNT) {
      if (i < begin)
        continue;
      entry = gy_table_find(&table, get_key(i), entry);
      assert_ptr_equal(entry, &entries[i]);
    }
    assert_null(gy_table_find(&table, get_key(key_index), entry));
  }
}

static void remove_entries(size_t count) {
  for (size_t i = 0; i < count; i++)
    gy_table_remove(&table, &entries[i]);
}

// The harness reports a bucket array that the empty table has not freed.
static void table_of_any_size_finds_and_removes_its_entries(void** state) {
  gy_table_init(&table);
  for (size_t count = 1; count <= ENTRY_COUNT; count++) {
    for (size_t i = 0; i < count; i++)
      gy_table_add(&table, &entries[i], get_key(i));
    assert_entries(0, count);
    remove_entries(count / 2);
    assert_entries(count / 2, count);
    for (size_t i = count / 2; i < count; i++)
      gy_table_remove(&table, &entries[i]);
  }
}

static void insertion_splits_one_bucket(void** state) {
  gy_table_init(&table);
  for (size_t i = 0; i <= 256; i++)
    gy_table_add(&table, &entries[i], get_key(i));
  assert_int_equal(table.bucket_count, 512);
  assert_int_equal(table.unsplit_count, 255);
  remove_entries(257);
}

static void table_grows_after_allocation_failures(void** state) {
  gy_table_init(&table);
  fail_allocations_after(2);
  for (size_t i = 0; i < ENTRY_COUNT; i++) {
    if (i == ENTRY_COUNT / 2)
      allow_allocations();
    gy_table_add(&table, &entries[i], get_key(i));
    assert_entries(0, i + 1);
  }
  assert_true(table.bucket_count > ENTRY_COUNT / 2);
  remove_entries(ENTRY_COUNT);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(table_of_any_size_finds_and_removes_its_entries),
      TEST(insertion_splits_one_bucket),
      TEST(table_grows_after_allocation_failures),
  };
  return RUN_TESTS(tests, argc, argv);
}
