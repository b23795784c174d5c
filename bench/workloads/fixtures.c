/* Creates fixtures under a temporary name, and renames them after fsync. So no run reads a partial
 * fixture, or is timed during its writeback. */
#include "workloads/fixtures.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workloads/common.h"

enum { NAME_SIZE = 64, LINKS_PER_FILE = 1000, BYTES_PER_ENTRY = 64 };

static const char* get_fixture(const char* kind, size_t size,
                               int (*create)(char* temporary_path, size_t size)) {
  static char path[NAME_SIZE];
  (void)snprintf(path, sizeof path, "%s-%zu", kind, size);
  if (access(path, F_OK) != 0) {
    char temporary_path[] = "temporary-XXXXXX";
    int fd = create(temporary_path, size);
    REQUIRE_OS(fsync(fd) == 0);
    REQUIRE_OS(close(fd) == 0);
    REQUIRE_OS(rename(temporary_path, path) == 0);
  }
  return path;
}

static int create_file(char* temporary_path, size_t size) {
  require_disk_space(size);
  char* block = allocate_pattern(1);
  int fd = mkstemp(temporary_path);
  REQUIRE_OS(fd >= 0);
  for (size_t offset = 0; offset < size; offset += BLOCK_SIZE) {
    size_t length = size - offset < BLOCK_SIZE ? size - offset : BLOCK_SIZE;
    REQUIRE_OS(write(fd, block, length) == (ssize_t)length);
  }
  free(block);
  return fd;
}

/* Most entries are hard links, which are much faster to create than inodes. */
static int create_directory(char* temporary_path, size_t count) {
  require_disk_space(count * BYTES_PER_ENTRY);
  REQUIRE_OS(mkdtemp(temporary_path) != NULL);
  int directory_fd = open(temporary_path, O_RDONLY | O_DIRECTORY);
  REQUIRE_OS(directory_fd >= 0);
  char link_target[NAME_SIZE];
  char name[NAME_SIZE];
  for (size_t i = 0; i < count; i++) {
    (void)snprintf(name, sizeof name, "%zu", i);
    if (i % LINKS_PER_FILE == 0) {
      REQUIRE_OS(mknodat(directory_fd, name, S_IFREG | 0600, 0) == 0);
      memcpy(link_target, name, sizeof name);
    } else {
      REQUIRE_OS(linkat(directory_fd, link_target, directory_fd, name, 0) == 0);
    }
  }
  return directory_fd;
}

const char* get_fixture_file(size_t size) {
  return get_fixture("file", size, create_file);
}

const char* get_fixture_directory(size_t count) {
  return get_fixture("directory", count, create_directory);
}
