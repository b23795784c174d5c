// Randomized test of reentrancy. The callbacks of handles of every type stop, start, trigger and
// close their own handle and other handles at random.
//
// No event may be delivered to a stopped or closing handle, each request and each uv_close gets
// exactly one callback, and afterwards every handle still delivers events. Each handle is freed by
// its close callback, so that AddressSanitizer detects any use after close.
#include <signal.h>
#ifdef _WIN32
#define TEST_SIGNAL SIGBREAK
#else
#include <sys/wait.h>
#define TEST_SIGNAL SIGUSR1
#endif

#include "support/fs_fixture.h"
#include "support/native_io.h"
#include "support/platform.h"
#include "support/random.h"

enum { HANDLE_COUNT = 32, OPERATIONS_PER_ROUND = 1500, MAX_PENDING_REQUESTS = 4 };

typedef struct {
  union uv_any_handle as;
  unsigned index;
  bool is_started;
  bool is_listener;
  unsigned event_count;
  unsigned request_count;
  int fds[2];  // Owned by the test, or -1. A write to fds[0] causes an event.
} test_handle_t;

static test_handle_t* handles[HANDLE_COUNT];
static prng_t generator;
static long remaining_operation_count;
static unsigned pending_job_count;
static unsigned event_counts_by_type[UV_HANDLE_TYPE_MAX];

static void run_random_operations(test_handle_t* current);

static unsigned pick_random_below(unsigned limit) {
  return (unsigned)prng_next_below(&generator, limit);
}

static void on_event(void* handle) {
  test_handle_t* entry = handle;
  assert_true(entry->is_started);
  assert_false(uv_is_closing(handle));
  entry->event_count++;
  event_counts_by_type[entry->as.handle.type]++;
  run_random_operations(entry);
}

static void on_timer(uv_timer_t* timer) {
  on_event(timer);
}

static void on_idle(uv_idle_t* idle) {
  on_event(idle);
}

static void on_prepare(uv_prepare_t* prepare) {
  on_event(prepare);
}

static void on_check(uv_check_t* check) {
  on_event(check);
}

static void on_async(uv_async_t* async) {
  on_event(async);
}

static void on_signal(uv_signal_t* handle, int signum) {
  on_event(handle);
}

static void on_poll(uv_poll_t* poll, int status, int events) {
  assert_ok(status);
  on_event(poll);
}

static void on_file_event(uv_fs_event_t* handle, const char* name, int events, int status) {
  assert_ok(status);
  on_event(handle);
}

static void on_file_change(uv_fs_poll_t* handle, int status, const uv_stat_t* previous,
                           const uv_stat_t* current) {
  assert_ok(status);
  on_event(handle);
}

static void on_child_exit(uv_process_t* process, int64_t status, int signal) {
  assert_int_equal(((test_handle_t*)process)->event_count, 0);
  on_event(process);
}

static void on_alloc(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buf) {
  static char buffer[2];  // Small, so that one poll event causes several reads.
  *buf = uv_buf_init(buffer, sizeof buffer);
  run_random_operations((test_handle_t*)handle);
}

// If the allocation callback stops the handle, this callback still runs, with a byte count of 0.
static void on_read(uv_stream_t* stream, ssize_t byte_count, const uv_buf_t* buf) {
  assert_true(byte_count >= 0);
  if (byte_count > 0)
    on_event(stream);
}

static void on_datagram(uv_udp_t* udp, ssize_t size, const uv_buf_t* buf,
                        const struct sockaddr* sender, unsigned flags) {
  assert_true(size >= 0);
  if (sender != NULL)
    on_event(udp);
}

static void free_handle(uv_handle_t* handle) {
  free(handle);
}

static void on_connection(uv_stream_t* listener, int status) {
  assert_ok(status);
  uv_tcp_t* client = malloc(sizeof *client);
  assert_ok(uv_tcp_init(loop, client));
  assert_ok(uv_accept(listener, STREAM(client)));
  uv_close(HANDLE(client), free_handle);
  on_event(listener);
}

static void complete_request(void* request, int status) {
  test_handle_t* entry = REQUEST(request)->data;
  if (status != 0) {
    assert_status(status, UV_ECANCELED);
    assert_true(uv_is_closing(HANDLE(entry)));
  }
  assert_true(entry->request_count-- > 0);
  free(request);
  run_random_operations(entry);
}

static void on_written(uv_write_t* request, int status) {
  complete_request(request, status);
}

static void on_sent(uv_udp_send_t* request, int status) {
  complete_request(request, status);
}

static void run_empty_job(uv_work_t* request) {
}

static void on_job_done(uv_work_t* request, int status) {
  assert_true(pending_job_count-- > 0);
  free(request);
  run_random_operations(NULL);
}

static int bind_to_loopback(int type) {
  struct sockaddr_in address;
  assert_ok(uv_ip4_addr("127.0.0.1", 0, &address));
  int fd = raw_socket(AF_INET, type);
  assert_ok(bind(fd, ADDRESS(&address), sizeof address));
  return fd;
}

static int connect_to_socket(int target, int type) {
  struct sockaddr_in address;
  assert_ok(getsockname(target, ADDRESS(&address), &(socklen_t){sizeof address}));
  int fd = raw_socket(AF_INET, type);
  assert_ok(connect(fd, ADDRESS(&address), sizeof address));
  return fd;
}

static void open_tcp(test_handle_t* entry) {
  int listener = bind_to_loopback(SOCK_STREAM);
  assert_ok(listen(listener, SOMAXCONN));
  assert_ok(uv_tcp_init(loop, &entry->as.tcp));
  entry->is_listener = pick_random_below(2) == 0;
  if (entry->is_listener) {
    assert_ok(uv_tcp_open(&entry->as.tcp, listener));
    return;
  }
  entry->fds[0] = connect_to_socket(listener, SOCK_STREAM);
  entry->fds[1] = listener;
  assert_ok(uv_tcp_open(&entry->as.tcp, accept(listener, NULL, NULL)));
}

static void open_udp(test_handle_t* entry) {
  int fd = bind_to_loopback(SOCK_DGRAM);
  entry->fds[0] = connect_to_socket(fd, SOCK_DGRAM);
  assert_ok(uv_udp_init_ex(loop, &entry->as.udp, pick_random_below(2) ? UV_UDP_RECVMMSG : 0));
  assert_ok(uv_udp_open(&entry->as.udp, fd));
}

// UV_TTY and UV_SIGNAL are excluded on Windows, where both require a console.
static bool is_tested_type(int type) {
  return type != UV_HANDLE && type != UV_STREAM &&
         !(WINDOWS && (type == UV_TTY || type == UV_SIGNAL));
}

static void open_terminal(test_handle_t* entry) {
#ifndef _WIN32
  entry->fds[0] = posix_openpt(O_RDWR | O_NOCTTY);
  assert_ok(grantpt(entry->fds[0]));
  assert_ok(unlockpt(entry->fds[0]));
  entry->fds[1] = open(ptsname(entry->fds[0]), O_RDWR | O_NOCTTY);
  assert_ok(uv_tty_init(loop, &entry->as.tty, entry->fds[1], 0));
  if (get_handle_fd(entry) == entry->fds[1])
    entry->fds[1] = -1;
#endif
}

static void open_poll(test_handle_t* entry) {
  uv_os_sock_t sockets[2];
  assert_ok(uv_socketpair(SOCK_STREAM, 0, sockets, 0, 0));
  entry->fds[0] = (int)sockets[0];
  entry->fds[1] = (int)sockets[1];
  assert_ok(uv_poll_init_socket(loop, &entry->as.poll, sockets[1]));
}

// IPC mode is excluded on Windows, where the peer would have to write IPC frames.
static void open_pipe(test_handle_t* entry) {
  assert_ok(uv_pipe_init(loop, &entry->as.pipe, pick_random_below(2) && !WINDOWS));
  entry->fds[0] = raw_open_pipe_pair(&entry->as.pipe);
}

static int init_handle(test_handle_t* entry, uv_handle_type type) {
  char** args = WINDOWS ? (char*[]){"cmd", "/c", "exit", NULL} : (char*[]){"true", NULL};
  uv_process_options_t options = {
      .exit_cb = on_child_exit, .file = args[0], .args = args, .cwd = WINDOWS ? "/" : NULL};
  switch (type) {
    case UV_TIMER:
      return uv_timer_init(loop, &entry->as.timer);
    case UV_IDLE:
      return uv_idle_init(loop, &entry->as.idle);
    case UV_PREPARE:
      return uv_prepare_init(loop, &entry->as.prepare);
    case UV_CHECK:
      return uv_check_init(loop, &entry->as.check);
    case UV_ASYNC:
      return uv_async_init(loop, &entry->as.async, on_async);
    case UV_SIGNAL:
      return uv_signal_init(loop, &entry->as.signal);
    case UV_FS_EVENT:
      return uv_fs_event_init(loop, &entry->as.fs_event);
    case UV_FS_POLL:
      return uv_fs_poll_init(loop, &entry->as.fs_poll);
    case UV_PROCESS:
      return uv_spawn(loop, &entry->as.process, &options);
    case UV_POLL:
      open_poll(entry);
      return 0;
    case UV_TCP:
      open_tcp(entry);
      return 0;
    case UV_UDP:
      open_udp(entry);
      return 0;
    case UV_TTY:
      open_terminal(entry);
      return 0;
    default:
      open_pipe(entry);
      return 0;
  }
}

static int call_start_function(test_handle_t* entry) {
  switch (entry->as.handle.type) {
    case UV_TIMER:
      return uv_timer_start(&entry->as.timer, on_timer, pick_random_below(2), 1);
    case UV_IDLE:
      return uv_idle_start(&entry->as.idle, on_idle);
    case UV_PREPARE:
      return uv_prepare_start(&entry->as.prepare, on_prepare);
    case UV_CHECK:
      return uv_check_start(&entry->as.check, on_check);
    case UV_SIGNAL:
      return uv_signal_start(&entry->as.signal, on_signal, TEST_SIGNAL);
    case UV_FS_EVENT:
      return uv_fs_event_start(&entry->as.fs_event, on_file_event, "file", 0);
    case UV_FS_POLL:
      return uv_fs_poll_start(&entry->as.fs_poll, on_file_change, "file", 1);
    case UV_POLL:
      return uv_poll_start(&entry->as.poll, UV_READABLE | (pick_random_below(2) ? UV_WRITABLE : 0),
                           on_poll);
    case UV_UDP:
      return uv_udp_recv_start(&entry->as.udp, on_alloc, on_datagram);
    case UV_ASYNC:
    case UV_PROCESS:
      return 0;
    default:
      return entry->is_listener ? uv_listen(STREAM(entry), SOMAXCONN, on_connection)
                                : uv_read_start(STREAM(entry), on_alloc, on_read);
  }
}

// Returns UV_ENOTSUP for a handle that only uv_close can stop.
static int call_stop_function(test_handle_t* entry) {
  switch (entry->as.handle.type) {
    case UV_TIMER:
      return uv_timer_stop(&entry->as.timer);
    case UV_IDLE:
      return uv_idle_stop(&entry->as.idle);
    case UV_PREPARE:
      return uv_prepare_stop(&entry->as.prepare);
    case UV_CHECK:
      return uv_check_stop(&entry->as.check);
    case UV_SIGNAL:
      return uv_signal_stop(&entry->as.signal);
    case UV_FS_EVENT:
      return uv_fs_event_stop(&entry->as.fs_event);
    case UV_FS_POLL:
      return uv_fs_poll_stop(&entry->as.fs_poll);
    case UV_POLL:
      return uv_poll_stop(&entry->as.poll);
    case UV_UDP:
      return uv_udp_recv_stop(&entry->as.udp);
    case UV_ASYNC:
    case UV_PROCESS:
      return UV_ENOTSUP;
    default:
      return entry->is_listener ? UV_ENOTSUP : uv_read_stop(STREAM(entry));
  }
}

static void start_handle(test_handle_t* entry) {
  if (!entry->is_started)
    assert_ok(call_start_function(entry));
  entry->is_started = true;
}

static void stop_handle(test_handle_t* entry) {
  int error = call_stop_function(entry);
  if (error != UV_ENOTSUP)
    assert_ok(error);
  entry->is_started = error != 0;
}

static void trigger_event(test_handle_t* entry) {
  uv_handle_type type = entry->as.handle.type;
  if (type == UV_ASYNC) {
    assert_ok(uv_async_send(&entry->as.async));
  } else if (type == UV_SIGNAL) {
    assert_ok(raise(TEST_SIGNAL));
  } else if (type == UV_FS_EVENT || type == UV_FS_POLL) {
    uv_file file = open_file("file", UV_FS_O_WRONLY | UV_FS_O_APPEND);
    write_bytes(file, "x", 1);
    close_file(file);
  } else if (entry->is_listener) {
    assert_ok(raw_close(connect_to_socket(get_handle_fd(entry), SOCK_STREAM)));
  } else if (entry->fds[0] != -1) {
    ssize_t result = raw_write(entry->fds[0], "ab\n", 3);
    if (result != UV_EAGAIN)
      assert_status(result, 3);
  }
}

static void submit_request(test_handle_t* entry) {
  uv_handle_type type = entry->as.handle.type;
  bool can_write =
      type == UV_NAMED_PIPE || type == UV_TTY || (type == UV_TCP && !entry->is_listener);
  union uv_any_req* request = malloc(sizeof *request);
  request->req.data = entry;
  uv_buf_t buf = uv_buf_init("x", 1);
  struct sockaddr_in local_address;
  if (can_write && entry->request_count < MAX_PENDING_REQUESTS) {
    entry->request_count++;
    assert_ok(uv_write(&request->write, STREAM(entry), &buf, 1, on_written));
  } else if (type == UV_UDP) {
    entry->request_count++;
    assert_ok(
        uv_udp_getsockname(&entry->as.udp, ADDRESS(&local_address), &(int){sizeof local_address}));
    assert_ok(
        uv_udp_send(&request->udp_send, &entry->as.udp, &buf, 1, ADDRESS(&local_address), on_sent));
  } else {
    pending_job_count++;
    assert_ok(uv_queue_work(loop, &request->work, run_empty_job, on_job_done));
    if (pick_random_below(2) == 0)
      uv_cancel(&request->req);
  }
}

static void create_handle(unsigned index) {
  uv_handle_type type = UV_HANDLE;
  while (!is_tested_type((int)type))
    type = (uv_handle_type)(UV_ASYNC + pick_random_below(UV_SIGNAL));
  test_handle_t* entry = handles[index] = malloc(sizeof *entry);
  *entry = (test_handle_t){.index = index, .fds = {-1, -1}};
  assert_ok(init_handle(entry, type));
#ifndef _WIN32  // Only a terminal's buffer is small enough for trigger_event to block.
  if (entry->fds[0] != -1)
    assert_ok(fcntl(entry->fds[0], F_SETFL, O_NONBLOCK));
#endif
  start_handle(entry);
  trigger_event(entry);
}

static void on_closed(uv_handle_t* handle) {
  test_handle_t* entry = (test_handle_t*)handle;
  assert_int_equal(entry->request_count, 0);
  for (int i = 0; i < 2; i++) {
    if (entry->fds[i] != -1)
      assert_ok(raw_close(entry->fds[i]));
  }
  unsigned index = entry->index;
  handles[index] = NULL;
  free(entry);
  if (remaining_operation_count > 0)
    create_handle(index);
  run_random_operations(NULL);
}

static void close_handle(test_handle_t* entry) {
  uv_close(HANDLE(entry), on_closed);
}

static void restart_handle(test_handle_t* entry) {
  stop_handle(entry);
  start_handle(entry);
}

static void run_random_operations(test_handle_t* current) {
  static void (*const operations[])(test_handle_t*) = {stop_handle,   start_handle,  restart_handle,
                                                       trigger_event, trigger_event, submit_request,
                                                       close_handle};
  for (unsigned count = pick_random_below(4); count > 0 && remaining_operation_count > 0; count--) {
    test_handle_t* target = current != NULL && pick_random_below(3) == 0
                                ? current
                                : handles[pick_random_below(HANDLE_COUNT)];
    if (target != NULL && !uv_is_closing(HANDLE(target))) {
      remaining_operation_count--;
      operations[pick_random_below(COUNT_OF(operations))](target);
    }
  }
}

// Returns true if every open handle has received an event.
static bool trigger_handles_without_events(void) {
  bool is_complete = true;
  for (test_handle_t** entry = handles; entry < handles + HANDLE_COUNT; entry++) {
    if (*entry != NULL && !uv_is_closing(HANDLE(*entry)) && (*entry)->event_count == 0) {
      start_handle(*entry);
      trigger_event(*entry);
      is_complete = false;
    }
  }
  return is_complete;
}

static void run_round(void) {
  remaining_operation_count = OPERATIONS_PER_ROUND;
  for (unsigned index = 0; index < HANDLE_COUNT; index++)
    create_handle(index);
  for (run_random_operations(NULL); remaining_operation_count > 0; run_random_operations(NULL))
    uv_run(loop, UV_RUN_NOWAIT);

  for (test_handle_t** entry = handles; entry < handles + HANDLE_COUNT; entry++) {
    if (*entry != NULL && (*entry)->as.handle.type != UV_PROCESS)
      (*entry)->event_count = 0;
  }
  RUN_UNTIL(trigger_handles_without_events());

  for (test_handle_t** entry = handles; entry < handles + HANDLE_COUNT; entry++) {
    if (*entry != NULL && !uv_is_closing(HANDLE(*entry)))
      close_handle(*entry);
  }
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  for (unsigned index = 0; index < HANDLE_COUNT; index++)
    assert_null(handles[index]);
  assert_int_equal(pending_job_count, 0);
#ifndef _WIN32
  // The library does not reap a child whose process handle was closed before the exit.
  while (wait(NULL) > 0) {
  }
#endif
}

static void callbacks_can_start_stop_and_close_any_handle(void** state) {
  (void)signal(TEST_SIGNAL, SIG_IGN);
  write_file("file", "");
  for (uint64_t seed = 1; seed <= scale_iteration_count(6); seed++) {
    generator = prng_create(seed);
    run_round();
  }
  for (int type = UV_ASYNC; type <= UV_SIGNAL; type++) {
    if (is_tested_type(type))
      assert_true(event_counts_by_type[type] > 0);
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {TEST(callbacks_can_start_stop_and_close_any_handle)};
  return RUN_TESTS(tests, argc, argv);
}
