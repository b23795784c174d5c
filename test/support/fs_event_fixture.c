// Implements the fixture for uv_fs_event_t tests. Unix only; the inotify functions read /proc.

#include "support/fs_event_fixture.h"

#include <unistd.h>

#include "support/platform.h"

enum { FD_SCAN_LIMIT = 64, MAX_QUEUE_CAPACITY = 200000 };

static char records[64 * 1024];

void append_byte(const char* path) {
  int fd = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
  assert_int_equal(write(fd, "x", 1), 1);
  assert_ok(close(fd));
}

void create_empty_file(const char* path) {
  assert_ok(close(open(path, O_WRONLY | O_CREAT | O_EXCL, 0600)));
}

void create_tree(const char* paths) {
  char path[256];
  for (int consumed_length = 0; sscanf(paths, "%255s%n", path, &consumed_length) == 1;
       paths += consumed_length) {
    if (path[strlen(path) - 1] == '/')
      assert_ok(mkdir(path, 0700));
    else
      create_empty_file(path);
  }
}

void record_fs_event(uv_fs_event_t* handle, const char* name, int events, int status) {
  if (name != NULL && (strcmp(name, "0") == 0 || strcmp(name, "1") == 0))
    return;
  const char* const event_names[] = {"", "R", "C", "RC"};
  size_t length = strlen(records);
  (void)snprintf(records + length, sizeof records - length, "%s%s%s:%s%s", length > 0 ? " " : "",
                 handle->data != NULL ? (const char*)handle->data : "", name != NULL ? name : "?",
                 event_names[events], status < 0 ? uv_err_name(status) : "");
}

void watch_path(uv_fs_event_t* handle, const char* path, unsigned flags) {
  handle->data = NULL;
  assert_ok(uv_fs_event_init(loop, handle));
  assert_ok(uv_fs_event_start(handle, record_fs_event, path, flags));
}

const char* drain_fs_events(void) {
  static char drained_records[sizeof records];
  for (int i = 0; i < 10; i++)
    uv_run(loop, UV_RUN_NOWAIT);
  memcpy(drained_records, records, sizeof drained_records);
  records[0] = '\0';
  return drained_records;
}

static int count_fd_watches(int fd) {
  char line[512];
  (void)snprintf(line, sizeof line, "/proc/self/fdinfo/%d", fd);
  FILE* file = fopen(line, "r");
  if (file == NULL)
    return 0;
  int count = 0;
  while (fgets(line, sizeof line, file) != NULL)
    count += strstr(line, "inotify wd:") == line;
  (void)fclose(file);
  return count;
}

int count_kernel_watches(void) {
  int count = 0;
  for (int fd = 0; fd < FD_SCAN_LIMIT; fd++)
    count += count_fd_watches(fd);
  return count;
}

int find_inotify_descriptor(void) {
  int fd = 0;
  while (count_fd_watches(fd) == 0)
    assert_true(++fd < FD_SCAN_LIMIT);
  return fd;
}

void overflow_event_queue(void) {
  char contents[32] = "";
  int fd = open("/proc/sys/fs/inotify/max_queued_events", O_RDONLY);
  assert_true(read(fd, contents, sizeof contents - 1) > 0);
  close(fd);
  long capacity = strtol(contents, NULL, 10);
  skip_if(capacity > MAX_QUEUE_CAPACITY, "max_queued_events is too large to overflow the queue");
  // Alternates between two files, because inotify coalesces identical consecutive events.
  const int fds[] = {creat("0", 0600), creat("1", 0600)};
  for (long i = 0; i < capacity; i++)
    assert_int_equal(pwrite(fds[i % 2], "x", 1, 0), 1);
  close(fds[0]);
  close(fds[1]);
}
