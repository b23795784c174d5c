// Implements raw.h with Winsock for sockets, and overlapped I/O for named pipes.

#include "support/native_io.h"

#include <io.h>

#include "win/stream/pipe.h"
#include "win/system/error.h"

static HANDLE handle_from_int(int fd) {
  return LongToHandle(fd);  // NOLINT(performance-no-int-to-ptr): a HANDLE is an integer.
}

static bool is_socket(int fd) {
  int type = 0;
  return getsockopt(fd, SOL_SOCKET, SO_TYPE, (char*)&type, &(int){sizeof type}) == 0;
}

// Winsock is initialized, because the harness has already called uv_loop_init.
int raw_socket(int family, int type) {
  SOCKET new_socket = socket(family, type, 0);
  assert_true(new_socket != INVALID_SOCKET || WSAGetLastError() == WSAEAFNOSUPPORT);
  return (int)new_socket;
}

int raw_open_pipe_pair(uv_pipe_t* pipe) {
  const int duplex = UV_READABLE_PIPE | UV_WRITABLE_PIPE | UV_NONBLOCK_PIPE;
  HANDLE ends[2];
  assert_ok(gy_pipe_create_pair(&ends[0], duplex, &ends[1], duplex));
  assert_ok(uv_pipe_open(pipe, _open_osfhandle((intptr_t)ends[0], 0)));
  return HandleToLong(ends[1]);
}

static ssize_t transfer_pipe_bytes(int fd, void* bytes, size_t size, bool is_write) {
  HANDLE pipe = handle_from_int(fd);
  HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
  // Setting the low bit of hEvent suppresses the completion packet, which would otherwise reach the
  // completion port of a loop that also uses the pipe.
  OVERLAPPED overlapped = {.hEvent = handle_from_int(HandleToLong(event) | 1)};
  DWORD count = 0;
  bool has_started = (is_write ? WriteFile(pipe, bytes, (DWORD)size, NULL, &overlapped)
                               : ReadFile(pipe, bytes, (DWORD)size, NULL, &overlapped)) ||
                     GetLastError() == ERROR_IO_PENDING;
  int error = gy_check_success(has_started && GetOverlappedResult(pipe, &overlapped, &count, TRUE));
  CloseHandle(event);
  return error < 0 ? error : (ssize_t)count;
}

static ssize_t translate_result(int result) {
  return result == SOCKET_ERROR ? gy_get_last_error() : result;
}

ssize_t raw_read(int fd, void* bytes, size_t size) {
  if (is_socket(fd))
    return translate_result(recv(fd, bytes, (int)size, 0));
  ssize_t result = transfer_pipe_bytes(fd, bytes, size, false);
  return result == UV_EOF || result == UV_EPIPE ? 0 : result;
}

ssize_t raw_write(int fd, const void* bytes, size_t size) {
  return is_socket(fd) ? translate_result(send(fd, bytes, (int)size, 0))
                       : transfer_pipe_bytes(fd, (void*)bytes, size, true);
}

int raw_close(int fd) {
  return gy_check_success(is_socket(fd) ? closesocket(fd) == 0 : CloseHandle(handle_from_int(fd)));
}

bool raw_poll(int fd, short events, int timeout_ms) {
  if (is_socket(fd))
    return WSAPoll(&(WSAPOLLFD){.fd = fd, .events = events}, 1, timeout_ms) == 1;
  for (DWORD available_size = 0;; Sleep(1)) {
    if (!PeekNamedPipe(handle_from_int(fd), NULL, 0, NULL, &available_size, NULL) ||
        (available_size > 0 && (events & POLLIN)))
      return true;
    if (timeout_ms-- == 0)
      return false;
  }
}

int raw_duplicate(int fd) {
  WSAPROTOCOL_INFOW protocol_info;
  assert_ok(WSADuplicateSocketW(fd, GetCurrentProcessId(), &protocol_info));
  return (int)WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &protocol_info,
                         0, WSA_FLAG_OVERLAPPED);
}

uv_file raw_duplicate_as_file(int fd) {
  HANDLE process = GetCurrentProcess();
  HANDLE duplicate = NULL;
  assert_true(DuplicateHandle(process, handle_from_int(fd), process, &duplicate, 0, FALSE,
                              DUPLICATE_SAME_ACCESS));
  return _open_osfhandle((intptr_t)duplicate, 0);
}

bool raw_is_inheritable(int fd) {
  DWORD flags = 0;
  assert_true(GetHandleInformation(handle_from_int(fd), &flags));
  return (flags & HANDLE_FLAG_INHERIT) != 0;
}

// Winsock cannot query FIONBIO. On a blocking socket, recv would block or return another error.
bool raw_is_nonblocking(int fd) {
  return translate_result(recv(fd, &(char){0}, 1, MSG_PEEK)) == UV_EAGAIN;
}
