// Tests file operations and uv_random under a seccomp filter that fails statx, copy_file_range,
// sendfile or getrandom with each errno value.
#include "support/fs_fixture.h"
#include "support/seccomp.h"

enum { MAX_ERRNO = 134 };

// With an errno value of 0, the filter makes the system call return 0 without executing it.
static void assert_passes_with_each_errno(int (*body)(void)) {
  skip_without_seccomp();
  write_file("source", "abcdef");
  for (filter_errno = 0; filter_errno <= MAX_ERRNO; filter_errno++)
    assert_passes_in_child(body);
}

static int stat_under_filter(void) {
  uv_fs_t request;
  if (!install_filter(SYS_statx))
    return 1;
  if (uv_fs_stat(NULL, &request, "source", NULL) != 0 || request.statbuf.st_size != 6)
    return 2;
  int file = open("source", O_RDONLY);
  if (uv_fs_fstat(NULL, &request, file, NULL) != 0 || request.statbuf.st_size != 6)
    return 3;
  return uv_fs_lstat(NULL, &request, "missing", NULL) == UV_ENOENT ? 0 : 4;
}

static void stat_falls_back(void** state) {
  skip_if(sizeof(long) < 8, "libc's own stat needs statx on a 32-bit system");
  assert_passes_with_each_errno(stat_under_filter);
}

static int copy_under_filter(void) {
  uv_fs_t request;
  int fds[2];
  char bytes[8] = "";
  if (!install_filter(SYS_copy_file_range) || !install_filter(SYS_sendfile) || pipe(fds) != 0)
    return 1;
  if (uv_fs_copyfile(NULL, &request, "source", "copy", 0, NULL) != 0)
    return 2;
  if (uv_fs_sendfile(NULL, &request, fds[1], open("copy", O_RDONLY), 1, 100, NULL) != 5)
    return 3;
  return read(fds[0], bytes, 7) == 5 && strcmp(bytes, "bcdef") == 0 && unlink("copy") == 0 ? 0 : 4;
}

static void copyfile_and_sendfile_fall_back(void** state) {
  assert_passes_with_each_errno(copy_under_filter);
}

static int get_random_bytes_under_filter(void) {
  static const char zeros[16];
  char bytes[sizeof zeros] = "";
  if (!install_filter(SYS_getrandom) || uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL) != 0)
    return 1;
  return memcmp(bytes, zeros, sizeof zeros) != 0 ? 0 : 2;
}

static void random_falls_back(void** state) {
  assert_passes_with_each_errno(get_random_bytes_under_filter);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(stat_falls_back),
      TEST(copyfile_and_sendfile_fall_back),
      TEST(random_falls_back),
  };
  return RUN_TESTS(tests, argc, argv);
}
