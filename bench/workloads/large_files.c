/* Large files and directories in the page cache, one asynchronous request at a time. Nothing calls
 * fsync, so these measure the library and the page cache, not the disk. An operation is one block
 * of BLOCK_SIZE bytes, or one directory entry. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workloads/common.h"
#include "workloads/fixtures.h"

static const char output_path[] = "output";

static uv_fs_t fs_request;
static uv_file file;
static uv_buf_t block;
static size_t offset;
static size_t file_size;

/* Sets `file_size`, and requires memory and disk space for `copy_count` files of that size. */
static void set_file_size(size_t size_mib, size_t copy_count) {
  file_size = size_mib * MIB;
  require_memory(copy_count * file_size);
  require_disk_space(copy_count * file_size);
}

static bool count_file_blocks(void) {
  return meter_count_operations((int64_t)(file_size / BLOCK_SIZE));
}

static void run_requests(void) {
  REQUIRE(uv_run(uv_default_loop(), UV_RUN_DEFAULT) == 0);
}

static void check_and_remove_output(void) {
  char last_byte;
  int output_fd = open(output_path, O_RDONLY);
  REQUIRE_OS(output_fd >= 0);
  REQUIRE(lseek(output_fd, -1, SEEK_END) == (off_t)file_size - 1);
  REQUIRE(read(output_fd, &last_byte, 1) == 1);
  verify_pattern(&last_byte, 1, file_size - 1);
  REQUIRE_OS(close(output_fd) == 0);
  REQUIRE_OS(unlink(output_path) == 0);
}

/* Opens `path` with `flags`, and reads or writes all `file_size` bytes. `start_request` starts the
 * request for the first block, and each completion starts the next. */
static void transfer_file(const char* path, int flags, void (*start_request)(void)) {
  file = open(path, flags, 0600);
  REQUIRE_OS(file >= 0);
  offset = 0;
  start_request();
  run_requests();
  REQUIRE(offset == file_size);
  REQUIRE_OS(close(file) == 0);
}

static void read_block(void);

static void on_read(uv_fs_t* request) {
  size_t length = finish_fs_request(request);
  if (length > 0) {
    verify_pattern(block.base, length, offset);
    offset += length;
    read_block();
  }
}

static void read_block(void) {
  REQUIRE_OK(uv_fs_read(uv_default_loop(), &fs_request, file, &block, 1, -1, on_read));
}

void measure_file_read_large(size_t size_mib) {
  set_file_size(size_mib, 1);
  const char* path = get_fixture_file(file_size);
  block = uv_buf_init(allocate_array(1, BLOCK_SIZE), BLOCK_SIZE);
  meter_start();
  do {
    transfer_file(path, O_RDONLY, read_block);
  } while (count_file_blocks());
  run_and_close_loop(uv_default_loop());
  free(block.base);
}

static void write_block(void);

static void on_written(uv_fs_t* request) {
  REQUIRE(finish_fs_request(request) == BLOCK_SIZE);
  offset += BLOCK_SIZE;
  if (offset < file_size) {
    write_block();
  }
}

static void write_block(void) {
  REQUIRE_OK(uv_fs_write(uv_default_loop(), &fs_request, file, &block, 1, -1, on_written));
}

void measure_file_write_large(size_t size_mib) {
  set_file_size(size_mib, 1);
  block = uv_buf_init(allocate_pattern(1), BLOCK_SIZE);
  meter_start();
  do {
    transfer_file(output_path, O_WRONLY | O_CREAT, write_block);
    check_and_remove_output();
  } while (count_file_blocks());
  run_and_close_loop(uv_default_loop());
  free(block.base);
}

static void on_copied(uv_fs_t* request) {
  REQUIRE(finish_fs_request(request) == 0);
}

void measure_file_copy(size_t size_mib) {
  set_file_size(size_mib, 2);
  const char* path = get_fixture_file(file_size);
  meter_start();
  do {
    REQUIRE_OK(uv_fs_copyfile(uv_default_loop(), &fs_request, path, output_path, 0, on_copied));
    run_requests();
    check_and_remove_output();
  } while (count_file_blocks());
  run_and_close_loop(uv_default_loop());
}

static size_t entry_count;
static uint64_t entry_name_sum;

static void on_scanned(uv_fs_t* request) {
  uv_dirent_t entry;
  for (entry_count = entry_name_sum = 0; uv_fs_scandir_next(request, &entry) == 0; entry_count++) {
    entry_name_sum += strtoul(entry.name, NULL, 10);
  }
  uv_fs_req_cleanup(request);
}

void measure_directory_scan(size_t count) {
  const char* path = get_fixture_directory(count);
  meter_start_without_warmup();
  do {
    REQUIRE_OK(uv_fs_scandir(uv_default_loop(), &fs_request, path, 0, on_scanned));
    run_requests();
    REQUIRE(entry_count == count);
    REQUIRE(entry_name_sum == (uint64_t)count * (count - 1) / 2);
  } while (meter_count_operations((int64_t)count));
  run_and_close_loop(uv_default_loop());
}
