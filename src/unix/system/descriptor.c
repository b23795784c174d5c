// Creates, classifies, configures and closes file descriptors. Any thread.
#include "unix/system/descriptor.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/base.h"
#include "os/error.h"
#include "os/thread.h"
#include "uv.h"

int gy_os_translate_error(int system_error) {
  return gy_translate_errno(system_error);
}

int gy_fd_close(int fd) {
  int saved_errno = errno;
  int cancellation_state = gy_os_thread_disable_cancellation();
  // After EINTR or EINPROGRESS the descriptor is closed anyway, and a retry could close one that
  // another thread has just opened.
  int error = close(fd) == -1 && errno != EINTR && errno != EINPROGRESS ? gy_get_last_error() : 0;
  gy_os_thread_restore_cancellation(cancellation_state);
  errno = saved_errno;
  return error;
}

int gy_fd_set_nonblocking(int fd, bool is_nonblocking) {
  int ioctl_value = is_nonblocking;
  int result = 0;
  RETRY_ON_EINTR(result, gy_compat_ioctl(fd, FIONBIO, &ioctl_value));
  if (result == -1 && (result = fcntl(fd, F_GETFL)) != -1)
    result = fcntl(fd, F_SETFL, is_nonblocking ? result | O_NONBLOCK : result & ~O_NONBLOCK);
  return gy_check_success(result);
}

int gy_fd_set_close_on_exec(int fd, bool is_close_on_exec) {
  return gy_check_success(fcntl(fd, F_SETFD, is_close_on_exec ? FD_CLOEXEC : 0));
}

bool gy_fd_is_low_numbered(int fd) {
  struct rlimit limit;
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 4;
}

ssize_t gy_probe_recvfrom(void) {
  // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): -1 is intended.
  return recv(-1, &(char){0}, 1, MSG_DONTWAIT);
}

ssize_t gy_probe_sendto(void) {
  // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): -1 is intended.
  return send(-1, "", 0, MSG_DONTWAIT);
}

int gy_socket_create(int family, int type) {
  int fd = gy_compat_socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  return fd == -1 ? gy_get_last_error() : fd;
}

int gy_socket_set_option(int fd, int level, int name, int value) {
  return gy_check_success(setsockopt(fd, level, name, &value, sizeof value));
}

int gy_socket_get_option(int fd, int level, int name, int* value) {
  socklen_t size = sizeof *value;
  return gy_check_success(getsockopt(fd, level, name, value, &size));
}

// Makes each descriptor of `pair` non-blocking if its flags have UV_NONBLOCK_PIPE, and copies both
// to `result`. On error, closes both.
static int configure_pair(const int pair[2], int first_flags, int second_flags, int result[2]) {
  int error = first_flags & UV_NONBLOCK_PIPE ? gy_fd_set_nonblocking(pair[0], true) : 0;
  if (error == 0 && (second_flags & UV_NONBLOCK_PIPE))
    error = gy_fd_set_nonblocking(pair[1], true);
  for (int i = 0; i < 2; i++) {
    if (error < 0)
      gy_fd_close(pair[i]);
    else
      result[i] = pair[i];
  }
  return error;
}

int uv_pipe(uv_file fds[2], int read_flags, int write_flags) {
  int pair[2];
  if (gy_compat_pipe2(pair, O_CLOEXEC) == -1)
    return gy_get_last_error();
  return configure_pair(pair, read_flags, write_flags, fds);
}

int uv_socketpair(int type, int protocol, uv_os_sock_t sockets[2], int first_flags,
                  int second_flags) {
  int pair[2];
  if (gy_compat_socketpair(AF_UNIX, type | SOCK_CLOEXEC, protocol, pair) == -1)
    return gy_get_last_error();
  return configure_pair(pair, first_flags, second_flags, sockets);
}

static uv_handle_type get_socket_handle_type(int fd) {
  struct sockaddr_storage address = {0};
  socklen_t size = sizeof address;
  int type = 0;
  if (getsockname(fd, (struct sockaddr*)&address, &size) == -1 ||
      gy_socket_get_option(fd, SOL_SOCKET, SO_TYPE, &type) < 0)
    return UV_UNKNOWN_HANDLE;
  bool is_ip = address.ss_family == AF_INET || address.ss_family == AF_INET6;
  if (is_ip && type == SOCK_DGRAM)
    return UV_UDP;
  if (is_ip && type == SOCK_STREAM)
    return UV_TCP;
  return address.ss_family == AF_UNIX && type == SOCK_STREAM ? UV_NAMED_PIPE : UV_UNKNOWN_HANDLE;
}

uv_handle_type uv_guess_handle(uv_file fd) {
  struct stat status;
  if (fstat(fd, &status) == -1)
    return UV_UNKNOWN_HANDLE;
  switch (status.st_mode & S_IFMT) {
    case S_IFCHR:
      return isatty(fd) ? UV_TTY : UV_FILE;
    case S_IFREG:
      return UV_FILE;
    case S_IFIFO:
      return UV_NAMED_PIPE;
    case S_IFSOCK:
      return get_socket_handle_type(fd);
    default:
      return UV_UNKNOWN_HANDLE;
  }
}

uv_os_fd_t uv_get_osfhandle(int fd) {
  return fd;
}

int uv_open_osfhandle(uv_os_fd_t handle) {
  return handle;
}

int gy_read_link_truncated(const char* link, char* buffer, size_t* size) {
  // Linux converts the size to int, and fails with EINVAL unless that is positive.
  ssize_t length = 0;
  RETRY_ON_EINTR(length, readlink(link, buffer, (size_t)min_u64(*size, INT32_MAX)));
  if (length == -1)
    return gy_get_last_error();
  *size = (size_t)min_u64((uint64_t)length, *size - 1);
  buffer[*size] = '\0';
  return 0;
}
