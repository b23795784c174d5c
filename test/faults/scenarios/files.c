// Fault injection scenarios for every file operation, run synchronously and on the thread pool.

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "faults/scenario.h"

static uv_fs_t* request;  // The most recent request, which holds its results.
static uv_fs_cb callback;
static bool is_waiting;
static ssize_t result;

static void on_fs_complete(uv_fs_t* completed_request) {
  REQUIRE(is_waiting && completed_request == request);
  is_waiting = false;
}

static void free_request(void) {
  if (request != NULL)
    uv_fs_req_cleanup(request);
  free(request);
  request = NULL;
}

static uv_fs_t* allocate_request(void) {
  free_request();
  return request = NEW(uv_fs_t);
}

static ssize_t wait_for_result(int status) {
  is_waiting = callback != NULL && status == 0;
  ALWAYS_RUN_UNTIL(!is_waiting);
  REQUIRE(request->result == status || (callback != NULL && status == 0));
  return result = request->result;
}

#define FS(name, ...) wait_for_result(uv_fs_##name(loop, allocate_request(), __VA_ARGS__, callback))

static struct stat lstat_path(const char* path) {
  struct stat status = {0};
  lstat(path, &status);
  return status;
}

// Reads 200 bytes and compares them with `pattern`. A read can be short, and is the only operation
// that returns UV_EINTR to its caller.
static void read_and_verify(int fd, int64_t offset, unsigned buffer_count) {
  char contents[200];
  for (unsigned read_size = 0; read_size < sizeof contents && !is_scenario_aborted();) {
    unsigned remaining_size = (unsigned)sizeof contents - read_size;
    unsigned first_size = remaining_size - remaining_size / 2;
    uv_buf_t bufs[] = {uv_buf_init(contents + read_size, first_size),
                       uv_buf_init(contents + read_size + first_size, remaining_size / 2)};
    if (buffer_count == 1)
      bufs[0].len = remaining_size;
    TRY(FS(read, fd, bufs, buffer_count, offset < 0 ? -1 : offset + read_size) == UV_EINTR
            ? 0
            : result);
    EXPECT(result != 0);
    read_size += result > 0 ? (unsigned)result : 0;
  }
  EXPECT(memcmp(contents, pattern + (offset < 0 ? lseek(fd, 0, SEEK_CUR) - 200 : offset), 200) ==
         0);
}

// Writes 500 bytes of `pattern`. A write can be short only because of an error, which the next
// write would report.
static void write_pattern(int fd, size_t offset, bool is_positional, unsigned buffer_count) {
  uv_buf_t bufs[50];
  for (unsigned i = 0; i < buffer_count; i++)
    bufs[i] = uv_buf_init(pattern + offset + i * (500 / buffer_count), 500 / buffer_count);
  TRY(FS(write, fd, bufs, buffer_count, is_positional ? (int64_t)offset : -1));
  TRY_ONCE(result == 500 ? 0 : UV_EIO);
}

static void test_file_contents(void) {
  TRY(FS(open, "file", O_RDWR | O_CREAT | O_EXCL, 0600));
  int fd = track_fd((int)result);
  write_pattern(fd, 0, false, 1);
  write_pattern(fd, 500, false, 2);
  write_pattern(fd, 1000, true, 1);
  write_pattern(fd, 1500, true, 50);
  TRY(FS(fsync, fd));
  TRY(FS(fdatasync, fd));
  TRY(FS(ftruncate, fd, 1900));
  EXPECT(file_matches_pattern("file", 1900));
  for (unsigned buffer_count = 1; buffer_count <= 2; buffer_count++) {
    read_and_verify(fd, 300, buffer_count);
    read_and_verify(fd, -1, buffer_count);
  }
  free_request();
}

// No other request is pending, so the library first attempts the reads that have an explicit offset
// on the loop thread.
static void test_cached_reads(void) {
  callback = on_fs_complete;
  create_pattern_file("file", 400);
  int fd = track_fd(open("file", O_RDONLY));
  for (unsigned buffer_count = 1; buffer_count <= 2; buffer_count++) {
    read_and_verify(fd, 100, buffer_count);
    read_and_verify(fd, -1, buffer_count);
  }
  char byte = 0;
  uv_buf_t buf = uv_buf_init(&byte, 1);
  TRY(FS(read, fd, &buf, 1, -1) == UV_EINTR ? 0 : result);
  EXPECT(result == 0 || result == UV_EINTR);
  free_request();
}

static void test_file_close(void) {
  int fd = open(".", O_RDONLY);
  TRY_ONCE(FS(close, fd));
  // `fd` stays open if submission failed. It is closed if the request ran, even with an error.
  REQUIRE(close(fd) == -1 || is_scenario_aborted());
  free_request();
}

static void test_path_operations(void) {
  char long_name[251] = "";  // Exceeds a request's inline path storage.
  memset(long_name, 'n', sizeof long_name - 1);
  create_pattern_file("file", 10);
  TRY(FS(link, "file", "linked"));
  TRY(FS(rename, "linked", long_name));
  TRY(FS(symlink, long_name, "pointer", 0));
  TRY(FS(readlink, "pointer"));
  EXPECT(strcmp(request->ptr, long_name) == 0);
  TRY(FS(realpath, "pointer"));
  EXPECT(strcmp(strrchr(request->ptr, '/') + 1, long_name) == 0);
  TRY(FS(unlink, "file"));
  EXPECT(file_matches_pattern("pointer", 10));
  EXPECT(lstat_path(long_name).st_nlink == 1);
  TRY(FS(mkdir, "directory", 0700));
  TRY(FS(rmdir, "directory"));
  TRY(FS(mkdtemp, "XXXXXX"));
  EXPECT(S_ISDIR(lstat_path(request->path).st_mode));
  TRY(FS(mkstemp, "XXXXXX"));
  track_fd((int)result);
  EXPECT(S_ISREG(lstat_path(request->path).st_mode));
  free_request();
}

static void test_file_stat(void) {
  create_pattern_file("file", 10);
  int fd = track_fd(open("file", O_RDONLY));
  TRY(FS(stat, "file"));
  EXPECT(request->statbuf.st_size == 10);
  TRY(FS(lstat, "file"));
  EXPECT(request->statbuf.st_size == 10);
  TRY(FS(fstat, fd));
  EXPECT(request->statbuf.st_size == 10);
  TRY(FS(statfs, "."));
  EXPECT(((uv_statfs_t*)request->ptr)->f_bsize > 0);
  TRY(FS(access, "file", R_OK));
  free_request();
}

static void test_file_attributes(void) {
  create_pattern_file("file", 0);
  int fd = track_fd(open("file", O_RDONLY));
  TRY(FS(chmod, "file", 0604));
  EXPECT(lstat_path("file").st_mode == (S_IFREG | 0604));
  TRY(FS(fchmod, fd, 0600));
  EXPECT(lstat_path("file").st_mode == (S_IFREG | 0600));
  TRY(FS(chown, "file", getuid(), getgid()));
  TRY(FS(lchown, "file", getuid(), getgid()));
  TRY(FS(fchown, fd, getuid(), getgid()));
  TRY(FS(utime, "file", 1, 2));
  EXPECT(lstat_path("file").st_mtime == 2);
  TRY(FS(lutime, "file", 3, 4));
  EXPECT(lstat_path("file").st_mtime == 4);
  TRY(FS(futime, fd, 5, 6));
  EXPECT(lstat_path("file").st_mtime == 6);
  free_request();
}

static void test_directories(void) {
  enum { FILE_COUNT = 5 };
  for (int i = 0; i < FILE_COUNT; i++) {
    char name[251] = "";  // Together, the names exceed the first block of entries.
    create_pattern_file(memset(name, 'a' + i, sizeof name - 1), 0);
  }
  TRY(FS(scandir, ".", 0));
  EXPECT(result == FILE_COUNT);
  uv_dirent_t entries[3];
  for (int i = 0; i < FILE_COUNT; i++) {
    EXPECT(uv_fs_scandir_next(request, entries) == 0);
    EXPECT(entries->name[0] == 'a' + i);
  }

  TRY(FS(opendir, "."));
  if (!is_scenario_aborted()) {
    uv_dir_t* directory = request->ptr;
    directory->dirents = entries;
    directory->nentries = COUNT_OF(entries);
    unsigned found_mask = 0;
    do {
      TRY(FS(readdir, directory));
      for (ssize_t i = 0; i < result; i++)
        found_mask += 1U << (entries[i].name[0] - 'a');
    } while (result > 0);
    EXPECT(found_mask == (1U << FILE_COUNT) - 1);
    REQUIRE(uv_fs_closedir(loop, allocate_request(), directory, NULL) == 0);
  }
  free_request();
}

static void test_copyfile(void) {
  enum { FILE_SIZE = 40000 };
  create_pattern_file("original", FILE_SIZE);
  TRY(FS(copyfile, "original", "new", UV_FS_COPYFILE_EXCL));
  EXPECT(file_matches_pattern("new", FILE_SIZE));
  create_pattern_file("old", FILE_SIZE + 1);
  REQUIRE(chmod("old", 0600) == 0);
  if (getuid() == 0)
    REQUIRE(chown("old", 1, 1) == 0);
  TRY(FS(copyfile, "original", "old", UV_FS_COPYFILE_FICLONE));
  EXPECT(file_matches_pattern("old", FILE_SIZE));
  EXPECT(lstat_path("old").st_mode == lstat_path("original").st_mode);
  REQUIRE(file_matches_pattern("original", FILE_SIZE));
  REQUIRE(access("old", F_OK) == 0);
  free_request();
}

static void test_sendfile(void) {
  create_pattern_file("original", 1000);
  int in_fd = track_fd(open("original", O_RDONLY));
  int out_fd = track_fd(open("copy", O_WRONLY | O_CREAT, 0600));
  for (int64_t offset = 0; offset < 1000 && !is_scenario_aborted(); offset += result) {
    TRY(FS(sendfile, out_fd, in_fd, offset, (size_t)(1000 - offset)));
    EXPECT(result > 0);
  }
  EXPECT(file_matches_pattern("copy", 1000));
  free_request();
}

// Bytes read from a pipe are consumed, so the operation cannot be retried after an error.
static void test_sendfile_from_pipe(void) {
  int source[2];
  int sink[2];
  char contents[1000];
  REQUIRE(pipe(source) == 0);
  REQUIRE(pipe2(sink, O_NONBLOCK) == 0);
  REQUIRE(write(source[1], pattern, sizeof contents) == sizeof contents);
  REQUIRE(close(source[1]) == 0);
  track_fd(source[0]);
  track_fd(sink[0]);
  track_fd(sink[1]);
  TRY_ONCE(FS(sendfile, sink[1], source[0], 0, sizeof contents));
  TRY_ONCE(result == sizeof contents ? 0 : UV_EIO);
  EXPECT(read(sink[0], contents, sizeof contents) == result);
  EXPECT(memcmp(contents, pattern, sizeof contents) == 0);
  free_request();
}

#define DEFINE_ASYNC_VARIANT(scenario)    \
  static void scenario##_async(void) {    \
    setenv("UV_THREADPOOL_SIZE", "1", 1); \
    callback = on_fs_complete;            \
    scenario();                           \
  }                                       \
  static void scenario##_async(void)

DEFINE_ASYNC_VARIANT(test_file_contents);
DEFINE_ASYNC_VARIANT(test_file_close);
DEFINE_ASYNC_VARIANT(test_path_operations);
DEFINE_ASYNC_VARIANT(test_directories);

const scenario_t file_scenarios[] = {
    {"file_contents", test_file_contents, NULL},
    {"file_contents_async", test_file_contents_async, NULL},
    {"cached_reads", test_cached_reads, NULL},
    {"cached_reads_without_preadv2", test_cached_reads, " preadv2 "},
    {"file_close_async", test_file_close_async, NULL},
    {"path_operations", test_path_operations, NULL},
    {"path_operations_async", test_path_operations_async, NULL},
    {"file_stat", test_file_stat, NULL},
    {"file_stat_without_statx", test_file_stat, " statx "},
    {"file_attributes", test_file_attributes, NULL},
    {"directories", test_directories, NULL},
    {"directories_async", test_directories_async, NULL},
    {"copyfile", test_copyfile, NULL},
    {"copyfile_without_kernel_copy", test_copyfile, " copy_file_range sendfile "},
    {"sendfile", test_sendfile, " copy_file_range "},
    {"sendfile_from_pipe", test_sendfile_from_pipe, " copy_file_range sendfile "},
    {0},
};
