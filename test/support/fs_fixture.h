// File system test fixture: runs an operation in synchronous and asynchronous mode, and creates and
// inspects files.
#ifndef TEST_SUPPORT_FS_FIXTURE_H
#define TEST_SUPPORT_FS_FIXTURE_H

#include "support/harness.h"

// Registers `function` twice: FS passes a NULL callback in the first run, and a callback in the
// second.
#define FS_TEST(function)                              \
  FS_TEST_VARIANT(function, " (sync)", fs_setup_sync), \
      FS_TEST_VARIANT(function, " (async)", fs_setup_async)
#define FS_TEST_VARIANT(function, suffix, setup) \
  {.name = #function suffix,                     \
   .test_func = (function),                      \
   .setup_func = (setup),                        \
   .teardown_func = fs_teardown}
int fs_setup_sync(void** state);
int fs_setup_async(void** state);
int fs_teardown(void** state);

// Calls uv_fs_`operation` with the global request `fs` and waits for completion. Returns
// `fs.result`, which is the error code if submission failed. `fs` stays valid until the next FS,
// which cleans it up, so the arguments must not point into it.
#define FS(operation, ...) \
  fs_wait_for_result(uv_fs_##operation(loop, fs_reset_request(), __VA_ARGS__, fs_callback))
uv_fs_t* fs_reset_request(void);
ssize_t fs_wait_for_result(int submit_result);

extern uv_fs_t fs;
extern uv_fs_cb fs_callback;  // NULL in synchronous mode.

// These functions are synchronous, do not modify `fs`, and fail the test on an error.
uv_file open_file(const char* path, int flags);
void close_file(uv_file file);
void write_bytes(uv_file file, const char* bytes, size_t size);
void create_directory(const char* path);
uv_stat_t lstat_path(const char* path);
bool path_exists(const char* path);

// Creates or overwrites the file at `path`, and creates its missing parent directories.
void write_file(const char* path, const char* string);

// Creates a symbolic link at `path`. Skips the test if the system cannot create one.
void create_symlink(const char* target, const char* path);

// Returns up to 4095 bytes of the file as a string, which is valid until the next call.
const char* read_file(const char* path);
#define assert_contents(path, expected) assert_string_equal(read_file(path), expected)

// Sample data with no short period, so that a lost, duplicated or reordered range is detected.
enum { SAMPLE_SIZE = 300 * 1000 };
char* get_sample_bytes(void);
void write_sample(const char* path);
void assert_file_matches_sample(const char* path, size_t offset, size_t size);

// Expands to the `bufs, nbufs` arguments for a string literal, excluding its NUL terminator.
#define LITERAL_BUFFER(string) &(uv_buf_t){.base = (string), .len = sizeof(string) - 1}, 1

#endif
