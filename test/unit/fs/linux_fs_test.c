// Tests of the fallbacks that file operations use when the kernel or the file system rejects a
// Linux-specific system call.
// WRAPS: statx copy_file_range sendfile sendfile64 gy_kernel_clone gy_os_fs_write_some poll
#include <poll.h>
#include <unistd.h>

#include "support/fs_fixture.h"
#include "support/platform.h"
#include "unix/system/descriptor.h"

// The errno with which each wrapped call fails, or 0 to call the real function.
static struct {
  int statx_file;  // Applies to every path but "/".
  int statx_all;
  int copy_file_range;
  int sendfile;
  int write;
} injected_errors;
static size_t max_transfer_size = SIZE_MAX;
static bool should_emulate_clone;
static bool should_replace_destination;  // A write first renames "other" to "new".
static int replacement_fd = -1;          // If set, poll duplicates it onto the polled descriptor.

static int fail_with_errno(int error) {
  errno = error;
  return -1;
}

#ifdef STATX_BASIC_STATS
#define LIBC_HAS_STATX 1
int __real_statx(int, const char*, int, unsigned, void*);
int __wrap_statx(int, const char*, int, unsigned, void*);
int __wrap_statx(int fd, const char* path, int flags, unsigned mask, void* status) {
  if (injected_errors.statx_all != 0)
    return fail_with_errno(injected_errors.statx_all);
  if (injected_errors.statx_file != 0 && strcmp(path, "/") != 0)
    return fail_with_errno(injected_errors.statx_file);
  return __real_statx(fd, path, flags, mask, status);
}
#else
#define LIBC_HAS_STATX 0
#endif

ssize_t __real_copy_file_range(int, off_t*, int, off_t*, size_t, unsigned);
ssize_t __wrap_copy_file_range(int, off_t*, int, off_t*, size_t, unsigned);
ssize_t __wrap_copy_file_range(int source, off_t* source_offset, int destination,
                               off_t* destination_offset, size_t length, unsigned flags) {
  if (injected_errors.copy_file_range != 0)
    return fail_with_errno(injected_errors.copy_file_range);
  length = (size_t)min_u64(length, max_transfer_size);
  return __real_copy_file_range(source, source_offset, destination, destination_offset, length,
                                flags);
}

// The symbol is sendfile64 in glibc and sendfile in musl.
#ifdef __GLIBC__
#define __real_sendfile __real_sendfile64
#define __wrap_sendfile __wrap_sendfile64
#endif
ssize_t __real_sendfile(int, int, off_t*, size_t);
ssize_t __wrap_sendfile(int, int, off_t*, size_t);
ssize_t __wrap_sendfile(int destination, int source, off_t* offset, size_t length) {
  if (injected_errors.sendfile != 0)
    return fail_with_errno(injected_errors.sendfile);
  return __real_sendfile(destination, source, offset, (size_t)min_u64(length, max_transfer_size));
}

ssize_t __real_gy_os_fs_write_some(uv_file, const uv_buf_t*, unsigned, int64_t);
ssize_t __wrap_gy_os_fs_write_some(uv_file, const uv_buf_t*, unsigned, int64_t);
ssize_t __wrap_gy_os_fs_write_some(uv_file file, const uv_buf_t* bufs, unsigned count,
                                   int64_t offset) {
  if (should_replace_destination)
    (void)rename("other", "new");
  return injected_errors.write ? -injected_errors.write
                               : __real_gy_os_fs_write_some(file, bufs, count, offset);
}

int __real_poll(struct pollfd* entries, nfds_t count, int timeout_ms);
int __wrap_poll(struct pollfd* entries, nfds_t count, int timeout_ms);
int __wrap_poll(struct pollfd* entries, nfds_t count, int timeout_ms) {
  if (replacement_fd != -1 && count == 1 && entries->events == POLLOUT)
    dup2(replacement_fd, entries->fd);
  return __real_poll(entries, count, timeout_ms);
}

// Like FICLONE, this mock never shortens the destination, and it returns UV_EINVAL if a partial
// last block would end before the destination's end.
int __wrap_gy_kernel_clone(int destination, int source);
int __wrap_gy_kernel_clone(int destination, int source) {
  static char bytes[SAMPLE_SIZE];
  if (!should_emulate_clone)
    return UV_ENOTSUP;
  ssize_t size = pread(source, bytes, sizeof bytes, 0);
  if (size % 4096 != 0 && lseek(destination, 0, SEEK_END) > size)
    return UV_EINVAL;
  return pwrite(destination, bytes, (size_t)size, 0) == size ? 0 : UV_EIO;
}

static void reset_mocks(void) {
  memset(&injected_errors, 0, sizeof injected_errors);
  max_transfer_size = SIZE_MAX;
  should_emulate_clone = should_replace_destination = false;
  replacement_fd = -1;
}

static void copy_falls_back_to_a_supported_system_call(void** state) {
  const int errors[][2] = {{0, 0}, {EXDEV, 0}, {ENOSYS, ENOSYS}, {EPERM, EPERM}, {EIO, EINVAL}};
  write_sample("source");
  uv_file source = open_file("source", UV_FS_O_RDONLY);
  max_transfer_size = 70000;
  for (size_t i = 0; i < COUNT_OF(errors); i++) {
    injected_errors.copy_file_range = errors[i][0];
    injected_errors.sendfile = errors[i][1];
    assert_ok(FS(copyfile, "source", "copy", 0));
    assert_file_matches_sample("copy", 0, SAMPLE_SIZE);

    uv_file destination = open_file("copy", UV_FS_O_WRONLY | UV_FS_O_TRUNC);
    assert_status(FS(sendfile, destination, source, 5, 50000), 50000);
    close_file(destination);
    assert_file_matches_sample("copy", 5, 50000);
  }
  close_file(source);
  reset_mocks();
}

static void enospc_removes_only_a_newly_created_destination(void** state) {
  write_file("source", "abc");
  write_file("old", "old");
  injected_errors.copy_file_range = injected_errors.sendfile = injected_errors.write = ENOSPC;
  assert_status(FS(copyfile, "source", "new", 0), UV_ENOSPC);
  assert_status(FS(copyfile, "source", "old", 0), UV_ENOSPC);
  reset_mocks();
  assert_false(path_exists("new"));
  assert_true(path_exists("old"));
}

static void failed_copy_does_not_remove_a_replaced_destination(void** state) {
  write_file("source", "abc");
  write_file("other", "other");
  injected_errors.copy_file_range = injected_errors.sendfile = injected_errors.write = ENOSPC;
  should_replace_destination = true;
  assert_status(FS(copyfile, "source", "new", 0), UV_ENOSPC);
  reset_mocks();
  assert_contents("new", "other");
}

static void sendfile_does_not_write_to_a_reused_descriptor(void** state) {
  uv_os_sock_t pair[2];
  write_sample("source");
  uv_file source = open_file("source", UV_FS_O_RDONLY);
  uv_file other = open_file("other", UV_FS_O_WRONLY | UV_FS_O_CREAT);
  assert_ok(uv_socketpair(SOCK_STREAM, 0, pair, UV_NONBLOCK_PIPE, 0));
  while (write(pair[0], get_sample_bytes(), SAMPLE_SIZE) > 0)
    continue;
  replacement_fd = other;
  assert_status(FS(sendfile, pair[0], source, 0, SAMPLE_SIZE), UV_EBADF);
  reset_mocks();
  assert_int_equal(lstat_path("other").st_size, 0);
  assert_ok(close(pair[0]));
  assert_ok(close(pair[1]));
  assert_ok(close(source));
  assert_ok(close(other));
}

static void clone_replaces_a_longer_file(void** state) {
  const size_t sizes[] = {8192, 100};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    write_sample("source");
    write_sample("copy");
    assert_ok(truncate("source", (off_t)sizes[i]));
    assert_ok(chmod("source", 0640));
    assert_status(FS(copyfile, "source", "copy", UV_FS_COPYFILE_FICLONE_FORCE), UV_ENOTSUP);
    assert_file_matches_sample("copy", 0, SAMPLE_SIZE);

    should_emulate_clone = true;
    assert_ok(FS(copyfile, "source", "copy", UV_FS_COPYFILE_FICLONE_FORCE));
    reset_mocks();
    assert_file_matches_sample("copy", 0, sizes[i]);
    assert_int_equal(lstat_path("copy").st_mode, S_IFREG | 0640);
  }
}

static void procfs_file_with_zero_size_is_copied(void** state) {
  assert_ok(FS(copyfile, "/proc/sys/kernel/ostype", "copy", 0));
  assert_contents("copy", "Linux\n");
}

static uv_stat_t clear_birth_time(uv_stat_t status) {
  status.st_birthtim = (uv_timespec_t){0, 0};
  return status;
}

static void assert_fallback_stat_equal(uv_stat_t expected) {
  uv_stat_t actual = clear_birth_time(fs.statbuf);
  expected = clear_birth_time(expected);
  assert_ptr_equal(fs.ptr, &fs.statbuf);
  assert_memory_equal(&actual, &expected, sizeof expected);
  assert_memory_equal(&fs.statbuf.st_birthtim, &expected.st_ctim, sizeof expected.st_ctim);
}

static void statx_failure_on_one_file_does_not_disable_statx(void** state) {
  skip_if(!LIBC_HAS_STATX, "this libc has no statx to intercept");
  const int errors[] = {EINVAL, ENOTSUP, EPERM, ENOSYS};
  write_file("file", "abc");
  create_symlink("file", "link");
  assert_ok(FS(utime, "link", 1.5, 2.5));
  uv_file file = open_file("file", UV_FS_O_RDONLY);
  for (size_t i = 0; i < COUNT_OF(errors); i++) {
    uv_stat_t file_stat = lstat_path("file");
    uv_stat_t link_stat = lstat_path("link");
    injected_errors.statx_file = errors[i];
    assert_ok(FS(lstat, "link"));
    assert_fallback_stat_equal(link_stat);
    assert_ok(FS(stat, "link"));
    assert_fallback_stat_equal(file_stat);
    assert_ok(FS(fstat, file));
    assert_fallback_stat_equal(file_stat);
    assert_status(FS(stat, "missing"), UV_ENOENT);
  }
  close_file(file);

  // Only the statx wrapper returns EIO, so this result shows that the library still calls statx.
  injected_errors.statx_file = EIO;
  assert_status(FS(stat, "file"), UV_EIO);
  reset_mocks();
}

static void system_eftype_maps_to_uv_eftype(void** state) {
  skip_if(!LIBC_HAS_STATX, "this libc has no statx to intercept");
  assert_int_equal(UV_EFTYPE, -4028);
  assert_status(uv_translate_sys_error(SYSTEM_EFTYPE), UV_EFTYPE);
  injected_errors.statx_file = SYSTEM_EFTYPE;
  assert_status(FS(stat, "file"), UV_EFTYPE);
  reset_mocks();
  assert_int_equal(uv_fs_get_system_error(&fs), SYSTEM_EFTYPE);
}

static int check_stat_with_statx_blocked(void) {
  uv_fs_t request;
  injected_errors.statx_all = EPERM;
  if (uv_fs_stat(NULL, &request, "file", NULL) != 0 || request.statbuf.st_size != 3)
    return 1;
  injected_errors.statx_all = EIO;
  return uv_fs_stat(NULL, &request, "file", NULL) != 0 ? 2 : 0;
}

static void blocked_statx_is_not_called_again(void** state) {
  skip_if(!LIBC_HAS_STATX, "this libc has no statx to intercept");
  write_file("file", "abc");
  assert_passes_in_child(check_stat_with_statx_blocked);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      FS_TEST(copy_falls_back_to_a_supported_system_call),
      FS_TEST(enospc_removes_only_a_newly_created_destination),
      FS_TEST(clone_replaces_a_longer_file),
      FS_TEST(procfs_file_with_zero_size_is_copied),
      FS_TEST(statx_failure_on_one_file_does_not_disable_statx),
      TEST(blocked_statx_is_not_called_again),
      FS_TEST(failed_copy_does_not_remove_a_replaced_destination),
      FS_TEST(sendfile_does_not_write_to_a_reused_descriptor),
      FS_TEST(system_eftype_maps_to_uv_eftype),
  };
  return RUN_TESTS(tests, argc, argv);
}
