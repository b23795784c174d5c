// Implements raw.h with POSIX system calls.

#include "support/native_io.h"

static ssize_t translate_result(ssize_t result) {
  return result == -1 ? uv_translate_sys_error(errno) : result;
}

int raw_socket(int family, int type) {
  return socket(family, type, 0);
}

int raw_open_pipe_pair(uv_pipe_t* pipe) {
  int pair[2];
  assert_ok(uv_socketpair(SOCK_STREAM, 0, pair, 0, 0));
  assert_ok(uv_pipe_open(pipe, pair[0]));
  return pair[1];
}

ssize_t raw_read(int fd, void* bytes, size_t size) {
  return translate_result(read(fd, bytes, size));
}

ssize_t raw_write(int fd, const void* bytes, size_t size) {
  return translate_result(write(fd, bytes, size));
}

int raw_close(int fd) {
  return (int)translate_result(close(fd));
}

bool raw_poll(int fd, short events, int timeout_ms) {
  return poll(&(struct pollfd){.fd = fd, .events = events}, 1, timeout_ms) == 1;
}

int raw_duplicate(int fd) {
  return dup(fd);
}

uv_file raw_duplicate_as_file(int fd) {
  return dup(fd);
}

bool raw_is_inheritable(int fd) {
  int flags = fcntl(fd, F_GETFD);
  assert_int_not_equal(flags, -1);
  return !(flags & FD_CLOEXEC);
}

bool raw_is_nonblocking(int fd) {
  return (fcntl(fd, F_GETFL) & O_NONBLOCK) != 0;
}
