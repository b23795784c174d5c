/* Signals, file events and async wake-ups. An operation is one callback, which triggers the next
 * event. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "harness/random.h"
#include "workloads/common.h"

static size_t handle_count;
static int64_t latency_token;

static void count_and_trigger_next(uv_loop_t* loop, size_t operation_count,
                                   void (*trigger_event)(void)) {
  latency_end_sample(latency_token);
  if (meter_count_operations((int64_t)operation_count)) {
    latency_token = latency_begin_sample();
    trigger_event();
  } else {
    close_handles(loop);
  }
}

static void run_events(void (*trigger_event)(void)) {
  meter_start();
  trigger_event();
  run_and_close_loop(uv_default_loop());
}

static void send_signal(void) {
  REQUIRE_OK(uv_kill(uv_os_getpid(), SIGUSR1));
}

static void on_signal(uv_signal_t* watcher, int signal_number) {
  static size_t callback_count;
  REQUIRE(signal_number == SIGUSR1);
  if (++callback_count % handle_count == 0) {
    count_and_trigger_next(watcher->loop, handle_count, send_signal);
  }
}

void measure_signal_delivery(size_t count) {
  uv_signal_t* watchers = allocate_array(count, sizeof *watchers);
  handle_count = count;
  for (size_t i = 0; i < count; i++) {
    REQUIRE_OK(uv_signal_init(uv_default_loop(), &watchers[i]));
    REQUIRE_OK(uv_signal_start(&watchers[i], on_signal, SIGUSR1));
  }
  run_events(send_signal);
  free(watchers);
}

typedef struct {
  uv_fs_event_t watcher;
  int fd;
} WatchedFile;

static WatchedFile* files;
static WatchedFile* modified_file;

static void modify_random_file(void) {
  static uint64_t random_state;
  modified_file = &files[generate_random(&random_state, (uint32_t)handle_count)];
  REQUIRE_OS(pwrite(modified_file->fd, "x", 1, 0) == 1);
}

static void on_change(uv_fs_event_t* watcher, const char* name, int events, int status) {
  REQUIRE_OK(status);
  REQUIRE(watcher == &modified_file->watcher);
  REQUIRE(events == UV_CHANGE);
  count_and_trigger_next(watcher->loop, 1, modify_random_file);
}

void measure_file_events(size_t count) {
  require_descriptors(count);
  require_inotify_watches(count);
  files = allocate_array(count, sizeof *files);
  handle_count = count;
  for (size_t i = 0; i < count; i++) {
    char path[64];
    (void)snprintf(path, sizeof path, "watched-%zu", i);
    files[i].fd = open(path, O_WRONLY | O_CREAT, 0600);
    REQUIRE_OS(files[i].fd >= 0);
    REQUIRE_OK(uv_fs_event_init(uv_default_loop(), &files[i].watcher));
    REQUIRE_OK(uv_fs_event_start(&files[i].watcher, on_change, path, 0));
  }
  run_events(modify_random_file);
  for (size_t i = 0; i < count; i++) {
    REQUIRE_OS(close(files[i].fd) == 0);
  }
  free(files);
}

static uv_async_t* active_handle;

static void send_wakeup(void) {
  REQUIRE_OK(uv_async_send(active_handle));
}

static void on_wakeup(uv_async_t* handle) {
  REQUIRE(handle == active_handle);
  count_and_trigger_next(handle->loop, 1, send_wakeup);
}

void measure_async_among_idle(size_t count) {
  uv_async_t* handles = allocate_array(count, sizeof *handles);
  for (size_t i = 0; i < count; i++) {
    REQUIRE_OK(uv_async_init(uv_default_loop(), &handles[i], on_wakeup));
  }
  active_handle = &handles[count / 2];
  run_events(send_wakeup);
  free(handles);
}
