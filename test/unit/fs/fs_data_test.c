// Tests of the file operations that open, read, write, truncate and copy files.
#include "support/fs_fixture.h"

enum { CREATE_FLAGS = UV_FS_O_RDWR | UV_FS_O_CREAT, MORE_THAN_IOV_MAX = 2500 };

static char read_buffer[16];

static ssize_t read_into_buffer(uv_file file, unsigned size, int64_t offset) {
  memset(read_buffer, 0, sizeof read_buffer);
  uv_buf_t buffer = uv_buf_init(read_buffer, size);
  return FS(read, file, &buffer, 1, offset);
}

static void open_applies_its_flags(void** state) {
  assert_status(FS(open, "file", UV_FS_O_RDONLY, 0), UV_ENOENT);
  assert_status(FS(open, "", CREATE_FLAGS, 0600), UV_ENOENT);
  assert_status(FS(open, "missing/file", CREATE_FLAGS, 0600), UV_ENOENT);
  uv_file file = (uv_file)FS(open, "file", CREATE_FLAGS | UV_FS_O_EXCL, 0600);
  assert_status(FS(write, file, LITERAL_BUFFER("old"), -1), 3);
  assert_ok(FS(close, file));
  assert_status(FS(open, "file", CREATE_FLAGS | UV_FS_O_EXCL, 0600), UV_EEXIST);

  file = (uv_file)FS(open, "file", UV_FS_O_WRONLY | UV_FS_O_APPEND, 0);
  assert_status(FS(write, file, LITERAL_BUFFER("er"), -1), 2);
  assert_ok(FS(close, file));
  assert_contents("file", "older");

  close_file((uv_file)FS(open, "file", UV_FS_O_WRONLY | UV_FS_O_TRUNC, 0));
  assert_contents("file", "");
}

static void positional_io_preserves_the_file_position(void** state) {
  uv_file file = open_file("file", CREATE_FLAGS);
  assert_status(FS(write, file, LITERAL_BUFFER("abcdef"), -1), 6);
  assert_status(FS(write, file, LITERAL_BUFFER("B"), 1), 1);
  assert_status(FS(write, file, LITERAL_BUFFER("g"), -1), 1);
  close_file(file);

  file = open_file("file", UV_FS_O_RDONLY);
  assert_status(read_into_buffer(file, 2, -1), 2);
  assert_string_equal(read_buffer, "aB");
  assert_status(read_into_buffer(file, 10, 5), 2);
  assert_string_equal(read_buffer, "fg");
  assert_status(read_into_buffer(file, 10, INT64_MIN), 5);
  assert_string_equal(read_buffer, "cdefg");
  assert_status(read_into_buffer(file, 10, -1), 0);
  assert_status(read_into_buffer(file, 10, 1000), 0);
  close_file(file);
}

static void read_accepts_64_bit_offsets(void** state) {
  write_file("file", "abc");
  uv_file file = open_file("file", UV_FS_O_RDONLY);
  assert_status(read_into_buffer(file, 3, INT64_C(1) << 32), 0);
  close_file(file);
}

static void read_and_write_accept_empty_buffers(void** state) {
  uv_buf_t empty = uv_buf_init(NULL, 0);
  uv_buf_t write_bufs[] = {empty, uv_buf_init("ab", 2), empty, uv_buf_init("cde", 3), empty};
  uv_buf_t read_bufs[] = {empty, uv_buf_init(read_buffer + 4, 4), empty,
                          uv_buf_init(read_buffer, 4)};
  uv_file file = open_file("file", CREATE_FLAGS);
  assert_status(FS(write, file, &empty, 1, -1), 0);
  assert_status(FS(write, file, write_bufs, 5, 5), 5);
  assert_status(FS(write, file, write_bufs, 5, -1), 5);
  assert_status(FS(read, file, &empty, 1, 0), 0);
  assert_status(FS(read, file, read_bufs, 4, 1), 8);
  assert_memory_equal(read_buffer, "abcdbcde", 8);
  assert_status(FS(read, file, read_bufs, 4, -1), 5);
  assert_memory_equal(read_buffer, "ebcdabcd", 8);
  close_file(file);
}

static void write_accepts_more_than_iov_max_buffers(void** state) {
  static uv_buf_t bufs[MORE_THAN_IOV_MAX];
  size_t size = 0;
  for (unsigned i = 0; i < COUNT_OF(bufs); size += bufs[i++].len)
    bufs[i] = uv_buf_init(get_sample_bytes() + size, i < 1100 ? 0 : i % 7);
  for (int64_t offset = -1; offset <= 0; offset++) {
    uv_file file = open_file("file", CREATE_FLAGS | UV_FS_O_TRUNC);
    assert_status(FS(write, file, bufs, COUNT_OF(bufs), offset), (long)size);
    close_file(file);
    assert_file_matches_sample("file", 0, size);
  }
}

static void read_fills_a_prefix_of_more_than_iov_max_buffers(void** state) {
  static uv_buf_t bufs[MORE_THAN_IOV_MAX];
  static char bytes[2 * MORE_THAN_IOV_MAX];
  memset(bytes, 0, sizeof bytes);
  for (size_t i = 0; i < COUNT_OF(bufs); i++)
    bufs[i] = uv_buf_init(bytes + 2 * i, 2);
  write_sample("file");
  uv_file file = open_file("file", UV_FS_O_RDONLY);
  for (size_t filled_count = 0; filled_count < COUNT_OF(bufs);
       filled_count += (size_t)fs.result / 2)
    assert_true(FS(read, file, bufs + filled_count, (unsigned)(COUNT_OF(bufs) - filled_count), -1) >
                0);
  assert_memory_equal(bytes, get_sample_bytes(), sizeof bytes);
  close_file(file);
}

static void leading_empty_buffers_do_not_cause_a_false_eof(void** state) {
  static uv_buf_t bufs[MORE_THAN_IOV_MAX];
  bufs[COUNT_OF(bufs) - 1] = uv_buf_init(read_buffer, sizeof read_buffer);
  write_file("file", "abc");
  uv_file file = open_file("file", UV_FS_O_RDONLY);
  assert_status(FS(read, file, bufs, COUNT_OF(bufs), -1), 3);
  assert_memory_equal(read_buffer, "abc", 3);
  close_file(file);
}

static void operations_enforce_the_access_mode(void** state) {
  write_file("file", "abc");
  uv_file reader = open_file("file", UV_FS_O_RDONLY);
  uv_file writer = open_file("file", UV_FS_O_WRONLY);
  assert_status(FS(write, reader, LITERAL_BUFFER("x"), -1), UV_EBADF);
  assert_status(read_into_buffer(writer, 1, -1), UV_EBADF);
  assert_true(FS(ftruncate, reader, 0) < 0);
  assert_true(FS(sendfile, reader, writer, 0, 1) < 0);
  assert_contents("file", "abc");
  close_file(reader);
  close_file(writer);
}

static void invalid_descriptors_return_ebadf(void** state) {
  const uv_file invalid_fds[] = {-1, -100, 1000};  // -100 is AT_FDCWD on Linux.
  for (size_t i = 0; i < COUNT_OF(invalid_fds); i++) {
    assert_status(FS(close, invalid_fds[i]), UV_EBADF);
    assert_status(read_into_buffer(invalid_fds[i], 1, -1), UV_EBADF);
    assert_status(FS(write, invalid_fds[i], LITERAL_BUFFER("x"), 0), UV_EBADF);
    assert_status(FS(sendfile, invalid_fds[i], invalid_fds[i], 0, 1), UV_EBADF);
    assert_status(FS(fsync, invalid_fds[i]), UV_EBADF);
    assert_status(FS(fdatasync, invalid_fds[i]), UV_EBADF);
    assert_status(FS(ftruncate, invalid_fds[i], 0), UV_EBADF);
    assert_status(FS(fstat, invalid_fds[i]), UV_EBADF);
    assert_status(FS(fchmod, invalid_fds[i], 0700), UV_EBADF);
    assert_status(FS(futime, invalid_fds[i], 1, 1), UV_EBADF);
  }
}

static void ftruncate_shrinks_and_zero_extends(void** state) {
  write_file("file", "abcdef");
  uv_file file = open_file("file", UV_FS_O_RDWR);
  assert_ok(FS(ftruncate, file, 2));
  assert_ok(FS(ftruncate, file, 4));
  assert_status(FS(ftruncate, file, -1), UV_EINVAL);
  assert_ok(FS(fsync, file));
  assert_ok(FS(fdatasync, file));
  assert_status(read_into_buffer(file, 10, -1), 4);
  assert_memory_equal(read_buffer, "ab\0\0", 4);
  close_file(file);
}

static void sendfile_copies_a_range_to_the_file_position(void** state) {
  write_file("source", "0123456789");
  uv_file source = open_file("source", UV_FS_O_RDONLY);
  uv_file destination = open_file("copy", CREATE_FLAGS);
  assert_status(FS(sendfile, destination, source, 2, 3), 3);
  assert_status(FS(sendfile, destination, source, 8, SIZE_MAX), 2);
  assert_status(FS(sendfile, destination, source, 0, 0), 0);
  assert_status(FS(sendfile, destination, source, 10, 5), 0);
  assert_status(FS(sendfile, destination, source, -1, 5), UV_EINVAL);
  assert_contents("copy", "23489");
  assert_status(read_into_buffer(source, 2, -1), 2);
  assert_string_equal(read_buffer, "01");
  close_file(source);
  close_file(destination);
}

// Linux's sendfile(2) rejects an O_APPEND destination, so this exercises the fallback.
static void sendfile_supports_an_append_mode_destination(void** state) {
  write_sample("source");
  uv_file source = open_file("source", UV_FS_O_RDONLY);
  uv_file destination = open_file("copy", CREATE_FLAGS | UV_FS_O_APPEND);
  for (ssize_t offset = 7; offset < SAMPLE_SIZE; offset += fs.result)
    assert_true(FS(sendfile, destination, source, offset, SAMPLE_SIZE) > 0);
  assert_file_matches_sample("copy", 7, SAMPLE_SIZE - 7);
  close_file(source);
  close_file(destination);
}

static void copyfile_creates_or_replaces_the_destination(void** state) {
  write_sample("large");
  write_file("small", "abc");
  write_file("empty", "");
  for (int flags = 0; flags <= UV_FS_COPYFILE_FICLONE; flags += UV_FS_COPYFILE_FICLONE) {
    assert_ok(FS(copyfile, "large", "copy", flags));
    assert_file_matches_sample("copy", 0, SAMPLE_SIZE);
    assert_ok(FS(copyfile, "small", "copy", flags));
    assert_contents("copy", "abc");
    assert_ok(FS(copyfile, "empty", "copy", flags));
    assert_int_equal(lstat_path("copy").st_size, 0);
  }
}

static void failed_copyfile_preserves_the_destination(void** state) {
  write_file("source", "new");
  write_file("copy", "old");
  create_directory("directory");
  assert_status(FS(copyfile, "source", "copy", UV_FS_COPYFILE_EXCL), UV_EEXIST);
  assert_status(FS(copyfile, "source", "copy", 8), UV_EINVAL);
  assert_status(FS(copyfile, "missing", "copy", 0), UV_ENOENT);
  assert_true(FS(copyfile, "directory", "copy", 0) < 0);
  assert_contents("copy", "old");

  assert_status(FS(copyfile, "source", "missing/copy", 0), UV_ENOENT);
  assert_true(FS(copyfile, "source", "directory", 0) < 0);
  assert_true(FS(copyfile, "directory", "created", 0) < 0);
  assert_false(path_exists("created"));
  assert_ok(FS(copyfile, "source", "created", UV_FS_COPYFILE_EXCL));
  assert_contents("created", "new");
}

static void copyfile_to_the_same_inode_has_no_effect(void** state) {
  write_file("file", "abc");
  assert_ok(FS(link, "file", "alias"));
  assert_ok(FS(copyfile, "file", "file", 0));
  assert_ok(FS(copyfile, "file", "alias", 0));
  assert_contents("file", "abc");
}

static void forced_clone_succeeds_or_creates_no_file(void** state) {
  write_sample("source");
  if (FS(copyfile, "source", "copy", UV_FS_COPYFILE_FICLONE_FORCE) == 0)
    assert_file_matches_sample("copy", 0, SAMPLE_SIZE);
  else
    assert_false(path_exists("copy"));
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      FS_TEST(open_applies_its_flags),
      FS_TEST(positional_io_preserves_the_file_position),
      FS_TEST(read_accepts_64_bit_offsets),
      FS_TEST(read_and_write_accept_empty_buffers),
      FS_TEST(write_accepts_more_than_iov_max_buffers),
      FS_TEST(read_fills_a_prefix_of_more_than_iov_max_buffers),
      FS_TEST(leading_empty_buffers_do_not_cause_a_false_eof),
      FS_TEST(operations_enforce_the_access_mode),
      FS_TEST(invalid_descriptors_return_ebadf),
      FS_TEST(ftruncate_shrinks_and_zero_extends),
      FS_TEST(sendfile_copies_a_range_to_the_file_position),
      FS_TEST(sendfile_supports_an_append_mode_destination),
      FS_TEST(copyfile_creates_or_replaces_the_destination),
      FS_TEST(failed_copyfile_preserves_the_destination),
      FS_TEST(copyfile_to_the_same_inode_has_no_effect),
      FS_TEST(forced_clone_succeeds_or_creates_no_file),
  };
  return RUN_TESTS(tests, argc, argv);
}
