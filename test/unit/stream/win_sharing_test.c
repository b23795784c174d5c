// Tests pipes and sockets that are shared with another process. A duplicate handle in this process
// simulates the other process.
// WRAPS: __imp_PeekNamedPipe __imp_ReadFile __imp_closesocket
// WRAPS: __imp_WSADuplicateSocketW __imp_WSASocketW
#include <io.h>

#include "core/state.h"
#include "support/platform.h"
#include "support/stream_fixture.h"
#include "support/win/child_process.h"
#include "win/core/loop.h"
#include "win/stream/pipe.h"
#include "win/system/descriptor.h"

enum { DUPLEX = UV_READABLE_PIPE | UV_WRITABLE_PIPE, COMPETITOR_TIMEOUT_MS = 10 * 1000 };

static uv_pipe_t local_pipe;
static HANDLE duplicate_handle;
static HANDLE peer_handle;

static void open_shared_pipe(int flags) {
  HANDLE current_process = GetCurrentProcess();
  HANDLE pipe_handle = NULL;
  assert_ok(gy_pipe_create_pair(&pipe_handle, DUPLEX | flags, &peer_handle, DUPLEX));
  assert_true(DuplicateHandle(current_process, pipe_handle, current_process, &duplicate_handle, 0,
                              FALSE, DUPLICATE_SAME_ACCESS));
  assert_ok(uv_pipe_init(loop, &local_pipe, 0));
  assert_ok(uv_pipe_open(&local_pipe, uv_open_osfhandle(pipe_handle)));
}

static void close_duplicate_and_peer(void) {
  CloseHandle(duplicate_handle);
  CloseHandle(peer_handle);
}

static void send_from_peer(const char* string) {
  DWORD count = 0;
  assert_true(WriteFile(peer_handle, string, (DWORD)strlen(string), &count, NULL));
}

// Completion packets for I/O that another process started.

static void write_overlapped(HANDLE handle, const char* string) {
  OVERLAPPED* overlapped = VirtualAlloc(NULL, sizeof *overlapped, MEM_COMMIT, PAGE_READWRITE);
  DWORD count = 0;
  WriteFile(handle, string, (DWORD)strlen(string), NULL, overlapped);
  assert_true(GetOverlappedResult(handle, overlapped, &count, TRUE));
  assert_true(VirtualFree(overlapped, 0, MEM_DECOMMIT));
}

static void foreign_socket_completion_is_ignored(void** state) {
  static uv_tcp_t tcp;
  int peer_fd = open_tcp(&tcp);
  assert_ok(start_reading(&tcp));
  uv_os_fd_t socket = NULL;
  assert_ok(uv_fileno(HANDLE(&tcp), &socket));
  write_overlapped(socket, "theirs");
  assert_receives_string(peer_fd, "theirs");
  send_string(peer_fd, "ours");
  run_until_event_log("read:ours");
}

// Two processes that run the same executable can have an OVERLAPPED at the same address.
static void foreign_completion_with_same_overlapped_address_is_ignored(void** state) {
  open_shared_pipe(UV_NONBLOCK_PIPE);
  assert_ok(start_reading(&local_pipe));
  gy_port_post(loop->core->os->port, PACKET_KERNEL,
               &local_pipe.io_watcher.read_operation.overlapped);
  gy_port_post(loop->core->os->port, PACKET_KERNEL,
               &local_pipe.io_watcher.write_operation.overlapped);
  run_loop_for(20);
  assert_event_log("");
  send_from_peer("ours");
  run_until_event_log("read:ours");
  close_duplicate_and_peer();
}

// Synchronous pipes. While one call is blocked on such a pipe, Windows blocks every other call on
// it, and that wait cannot be cancelled. Wine does not, so the mocks simulate a competing call.

static HANDLE competitor_done_event;
static volatile LONG blocked_call_count;
static DWORD loop_thread_id;
static bool has_blocked_loop;

static void wait_for_competitor(void) {
  if (competitor_done_event == NULL ||
      WaitForSingleObject(competitor_done_event, 0) == WAIT_OBJECT_0)
    return;
  InterlockedIncrement(&blocked_call_count);
  if (GetCurrentThreadId() == loop_thread_id)
    has_blocked_loop = true;
  else
    WaitForSingleObject(competitor_done_event, COMPETITOR_TIMEOUT_MS);
}

extern __typeof__(PeekNamedPipe)* __real___imp_PeekNamedPipe;
static BOOL WINAPI mock_peek_named_pipe(HANDLE pipe, void* buffer, DWORD capacity, DWORD* count,
                                        DWORD* available_size, DWORD* message_remainder) {
  wait_for_competitor();
  return __real___imp_PeekNamedPipe(pipe, buffer, capacity, count, available_size,
                                    message_remainder);
}
__typeof__(PeekNamedPipe)* __wrap___imp_PeekNamedPipe = mock_peek_named_pipe;

extern __typeof__(ReadFile)* __real___imp_ReadFile;
static BOOL WINAPI mock_read_file(HANDLE file, void* buffer, DWORD capacity, DWORD* count,
                                  OVERLAPPED* overlapped) {
  wait_for_competitor();
  return __real___imp_ReadFile(file, buffer, capacity, count, overlapped);
}
__typeof__(ReadFile)* __wrap___imp_ReadFile = mock_read_file;

static void begin_competing_call(void) {
  if (competitor_done_event == NULL)
    competitor_done_event = CreateEventW(NULL, TRUE, FALSE, NULL);
  blocked_call_count = 0;
  loop_thread_id = GetCurrentThreadId();
  assert_true(ResetEvent(competitor_done_event));
}

static void end_competing_call(void) {
  assert_true(SetEvent(competitor_done_event));
  assert_false(has_blocked_loop);
}

// Starts the competing call between the readiness notification and the read.
static void allocate_and_begin_competing_call(uv_handle_t* handle, size_t suggested_size,
                                              uv_buf_t* buf) {
  if (blocked_call_count == 0)
    begin_competing_call();
  allocate_read_buffer(handle, suggested_size, buf);
}

static void start_blocked_read(void) {
  open_shared_pipe(0);
  blocked_call_count = 0;
  assert_ok(uv_read_start(STREAM(&local_pipe), allocate_and_begin_competing_call, log_read));
  send_from_peer("late");
  RUN_UNTIL(blocked_call_count > 0);
}

static void blocked_pipe_read_does_not_block_loop(void** state) {
  start_blocked_read();
  run_loop_for(20);
  assert_event_log("");
  read_buffer_size = 3;
  end_competing_call();
  run_until_event_log("read:lat read:e");
  close_duplicate_and_peer();
}

static void read_stop_during_blocked_read_preserves_data(void** state) {
  start_blocked_read();
  assert_ok(uv_read_stop(STREAM(&local_pipe)));
  end_competing_call();
  run_loop_for(50);
  assert_ok(start_reading(&local_pipe));
  run_until_event_log("read:late");
  close_duplicate_and_peer();
}

static void close_during_blocked_read_is_deferred(void** state) {
  open_shared_pipe(0);
  begin_competing_call();
  assert_ok(start_reading(&local_pipe));
  RUN_UNTIL(blocked_call_count > 0);
  uv_close(HANDLE(&local_pipe), log_close);
  run_loop_for(20);
  assert_event_log("");
  end_competing_call();  // The library's read starts only now, and still has to be cancelled.
  run_until_event_log("close");
  close_duplicate_and_peer();
}

static void stop_after_read(uv_stream_t* stream, ssize_t count, const uv_buf_t* buf) {
  log_read(stream, count, buf);
  if (count > 0)
    uv_read_stop(stream);
}

static void pipe_read_does_not_read_ahead(void** state) {
  open_shared_pipe(0);
  send_from_peer("ours, theirs");
  read_buffer_size = 6;
  assert_ok(uv_read_start(STREAM(&local_pipe), allocate_read_buffer, stop_after_read));
  run_until_event_log("read:ours, ");
  char remainder[16] = "";
  DWORD count = 0;
  assert_true(ReadFile(duplicate_handle, remainder, sizeof remainder - 1, &count, NULL));
  assert_string_equal(remainder, "theirs");
  close_duplicate_and_peer();
}

// Sockets that are wrapped in C runtime descriptors.

static SOCKET last_closed_socket;

extern __typeof__(closesocket)* __real___imp_closesocket;
static int WSAAPI mock_closesocket(SOCKET socket) {
  int result = __real___imp_closesocket(socket);
  last_closed_socket = result == 0 ? socket : INVALID_SOCKET;
  return result;
}
__typeof__(closesocket)* __wrap___imp_closesocket = mock_closesocket;

static void socket_descriptor_is_closed_with_closesocket(void** state) {
  int peer_fd = -1;
  SOCKET socket = (SOCKET)create_connected_pair(&peer_fd);
  uv_file fd = uv_open_osfhandle((HANDLE)socket);  // NOLINT(performance-no-int-to-ptr)
  assert_ok(uv_pipe_init(loop, &local_pipe, 0));
  assert_ok(uv_pipe_open(&local_pipe, fd));
  uv_close(HANDLE(&local_pipe), NULL);
  assert_int_equal(last_closed_socket, socket);
  assert_ptr_equal(gy_fd_get_handle(fd), INVALID_HANDLE_VALUE);
  assert_receives_eof(peer_fd);
}

// Socket transfer over IPC. Wine stores the duplicated handle in dwServiceFlags3, where Windows
// uses dwProviderReserved, and unlike Windows does not make it inheritable.

static bool should_emulate_windows;

static void swap_handle_fields(WSAPROTOCOL_INFOW* protocol_info) {
  DWORD handle = protocol_info->dwServiceFlags3;
  protocol_info->dwServiceFlags3 = protocol_info->dwProviderReserved;
  protocol_info->dwProviderReserved = handle;
}

extern __typeof__(WSADuplicateSocketW)* __real___imp_WSADuplicateSocketW;
static int WSAAPI mock_wsa_duplicate_socket(SOCKET socket, DWORD process,
                                            WSAPROTOCOL_INFOW* protocol_info) {
  int result = __real___imp_WSADuplicateSocketW(socket, process, protocol_info);
  if (result == 0 && should_emulate_windows) {
    swap_handle_fields(protocol_info);
    SetHandleInformation(ULongToHandle(protocol_info->dwProviderReserved), HANDLE_FLAG_INHERIT,
                         HANDLE_FLAG_INHERIT);
  }
  return result;
}
__typeof__(WSADuplicateSocketW)* __wrap___imp_WSADuplicateSocketW = mock_wsa_duplicate_socket;

extern __typeof__(WSASocketW)* __real___imp_WSASocketW;
static SOCKET WSAAPI mock_wsa_socket(int family, int type, int protocol,
                                     WSAPROTOCOL_INFOW* protocol_info, GROUP group, DWORD flags) {
  if (protocol_info != NULL && should_emulate_windows)
    swap_handle_fields(protocol_info);
  return __real___imp_WSASocketW(family, type, protocol, protocol_info, group, flags);
}
__typeof__(WSASocketW)* __wrap___imp_WSASocketW = mock_wsa_socket;

static void open_ipc_pipe_pair(uv_pipe_t* sender, uv_pipe_t* receiver) {
  uv_pipe_t* pipes[] = {sender, receiver};
  HANDLE handles[2];
  assert_ok(gy_pipe_create_pair(&handles[0], DUPLEX | UV_NONBLOCK_PIPE, &handles[1],
                                DUPLEX | UV_NONBLOCK_PIPE));
  for (int i = 0; i < 2; i++) {
    assert_ok(uv_pipe_init(loop, pipes[i], 1));
    assert_ok(uv_pipe_open(pipes[i], uv_open_osfhandle(handles[i])));
  }
}

static void child_does_not_inherit_socket_during_ipc_transfer(void** state) {
  static uv_pipe_t sender;
  static uv_tcp_t sent_tcp;
  static uv_tcp_t received_tcp;
  should_emulate_windows = is_under_wine();
  open_ipc_pipe_pair(&sender, &local_pipe);
  int peer_fd = open_tcp(&sent_tcp);
  assert_ok(write_with_handle(&sender, "x", &sent_tcp));
  run_until_event_log("write0:ok");
  uv_close(HANDLE(&sent_tcp), NULL);
  assert_ok(
      start_child_process((uv_process_options_t){.args = (char*[]){"name", "--sleep", NULL}}));

  assert_ok(start_reading(&local_pipe));
  run_until_event_log("write0:ok read:x");
  assert_ok(uv_tcp_init(loop, &received_tcp));
  assert_ok(uv_accept(STREAM(&local_pipe), STREAM(&received_tcp)));
  assert_int_equal(try_write_string(&received_tcp, "bye"), 3);
  uv_close(HANDLE(&received_tcp), NULL);
  assert_receives_string(peer_fd, "bye");
  assert_receives_eof(peer_fd);
  assert_ok(uv_process_kill(&child_process.process, SIGKILL));
  finish_child_process();
  should_emulate_windows = false;
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "--sleep") == 0) {
    Sleep(100 * 1000);
    return 0;
  }
  const struct CMUnitTest tests[] = {
      STREAM_TEST(foreign_socket_completion_is_ignored),
      STREAM_TEST(foreign_completion_with_same_overlapped_address_is_ignored),
      STREAM_TEST(blocked_pipe_read_does_not_block_loop),
      STREAM_TEST(read_stop_during_blocked_read_preserves_data),
      STREAM_TEST(close_during_blocked_read_is_deferred),
      STREAM_TEST(pipe_read_does_not_read_ahead),
      STREAM_TEST(socket_descriptor_is_closed_with_closesocket),
      STREAM_TEST(child_does_not_inherit_socket_during_ipc_transfer),
  };
  return RUN_TESTS(tests, argc, argv);
}
