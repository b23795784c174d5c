// Tests uv_random when getrandom returns a short count, or fails with EINTR, ENOSYS or EPERM.
// WRAPS: getrandom
#include "support/harness.h"

static int injected_errno;  // If not 0, every getrandom fails with this errno.

// While `injected_errno` is 0, calls alternate between returning at most 5 bytes and EINTR.
ssize_t __real_getrandom(void* buffer, size_t size, unsigned flags);
ssize_t __wrap_getrandom(void* buffer, size_t size, unsigned flags);
ssize_t __wrap_getrandom(void* buffer, size_t size, unsigned flags) {
  static unsigned call_count;
  if (injected_errno == 0 && call_count++ % 2 == 0)
    return __real_getrandom(buffer, (size_t)min_u64(size, 5), flags);
  errno = injected_errno != 0 ? injected_errno : EINTR;
  return -1;
}

static void random_retries_getrandom_or_falls_back(void** state) {
  static const char zeros[16];
  const int errno_values[] = {0, ENOSYS, EPERM};
  for (size_t i = 0; i < COUNT_OF(errno_values); i++) {
    char blocks[4][sizeof zeros] = {{0}};
    injected_errno = errno_values[i];
    assert_ok(uv_random(NULL, NULL, blocks, sizeof blocks, 0, NULL));
    for (size_t block_index = 0; block_index < COUNT_OF(blocks); block_index++)
      assert_memory_not_equal(blocks[block_index], zeros, sizeof zeros);
  }
}

static void log_random_status(uv_random_t* request, int status, void* buffer, size_t size) {
  log_event("%s", uv_err_name(status));
}

static void random_fails_without_entropy_source(void** state) {
  static uv_random_t request;
  char byte = 0;
  injected_errno = ENOSYS;
  exhaust_descriptors(0);
  assert_status(uv_random(NULL, NULL, &byte, 1, 0, NULL), UV_EMFILE);
  assert_ok(uv_random(loop, &request, &byte, 1, 0, log_random_status));
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  restore_descriptors();
  assert_event_log("EMFILE");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(random_retries_getrandom_or_falls_back),
      TEST(random_fails_without_entropy_source),
  };
  return RUN_TESTS(tests, argc, argv);
}
