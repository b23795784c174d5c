// Portable wrappers of the socket and pipe system calls, which bypass the library so that a test
// can act as the peer. Callable from any thread.
//
// `fd` is a file descriptor on Unix. On Windows it is a SOCKET or a pipe HANDLE, both of which fit
// in 32 bits.
#ifndef TEST_SUPPORT_NATIVE_IO_H
#define TEST_SUPPORT_NATIVE_IO_H

#include "support/harness.h"

#ifdef _WIN32
#define SHUT_WR SD_SEND
#else
#include <poll.h>
#include <unistd.h>
#endif

// Returns a new socket, or -1 if the system does not support `family`.
int raw_socket(int family, int type);

// Creates a duplex channel, opens `pipe` on one end, and returns the other end.
int raw_open_pipe_pair(uv_pipe_t* pipe);

// These return a byte count or 0 on success, and a UV_E* code on failure. raw_read returns 0 at
// EOF.
ssize_t raw_read(int fd, void* bytes, size_t size);
ssize_t raw_write(int fd, const void* bytes, size_t size);
int raw_close(int fd);

// Returns true if one of `events` occurs within `timeout_ms`. As with poll(2), an error or a hangup
// is reported regardless of `events`.
bool raw_poll(int fd, short events, int timeout_ms);

// These duplicate `fd`: as a socket, or as a file descriptor for uv_pipe_open.
int raw_duplicate(int fd);
uv_file raw_duplicate_as_file(int fd);

bool raw_is_inheritable(int fd);

// `fd` must be a socket with an empty receive buffer.
bool raw_is_nonblocking(int fd);

static inline int get_handle_fd(const void* handle) {
  uv_os_fd_t fd = 0;
  assert_ok(uv_fileno(handle, &fd));
  return (int)(intptr_t)fd;
}

static inline int get_socket_option(const void* handle, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  assert_ok(getsockopt(get_handle_fd(handle), level, name, (void*)&value, &size));
  return value;
}

// Like raw_read, but returns UV_EAGAIN instead of blocking.
static inline ssize_t raw_try_read(int fd, void* bytes, size_t size) {
  return raw_poll(fd, POLLIN, 0) ? raw_read(fd, bytes, size) : UV_EAGAIN;
}

#endif
