// Wrappers of the calls that create, configure, poll and close descriptors: sockets, terminals,
// epoll, eventfd and timerfd.

#include <fcntl.h>
#include <linux/fs.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <termios.h>
#include <unistd.h>

#include "faults/calls/wrapper.h"

// Linux releases the descriptor even if close returns an error.
WRAP(int, close, (int fd)) {
  if (close(fd) == -1)
    fail_run("the library closed descriptor %d, which was not open", fd);
  return INJECT_FAULT(INTERRUPTED, EIO, ENOSPC) ? -1 : 0;
}

WRAP(int, fcntl64, (int fd, int command, ...)) {
  va_list arguments;
  va_start(arguments, command);
  int argument = command == F_GETFD || command == F_GETFL ? 0 : va_arg(arguments, int);
  va_end(arguments);
  // The other commands that the library uses fail only for a closed descriptor.
  return command == F_DUPFD_CLOEXEC && INJECT_FAULT(EMFILE) ? -1 : fcntl(fd, command, argument);
}

WRAP(int, ioctl, (int fd, unsigned long request, ...)) {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  // A Linux security module can deny any ioctl request.
  if (INJECT_FAULT(EACCES) || (request == FICLONE && INJECT_FAULT(INTERRUPTED, RECOVERABLE(EXDEV))))
    return -1;
  return ioctl(fd, request, argument);
}

WRAP_SETTING_ERRNO(dup2, (int fd, int new_fd), (fd, new_fd), INTERRUPTED, EBUSY, EMFILE);
WRAP_SETTING_ERRNO(dup3, (int fd, int new_fd, int flags), (fd, new_fd, flags), INTERRUPTED, EBUSY,
                   EMFILE);
WRAP_SETTING_ERRNO(pipe2, (int fds[2], int flags), (fds, flags), FD_CREATION_FAULTS);

WRAP_SETTING_ERRNO(socket, (int family, int type, int protocol), (family, type, protocol),
                   FD_CREATION_FAULTS, ENOBUFS, EACCES, EAFNOSUPPORT);
WRAP_SETTING_ERRNO(socketpair, (int family, int type, int protocol, int fds[2]),
                   (family, type, protocol, fds), FD_CREATION_FAULTS);
WRAP_SETTING_ERRNO(bind, (int fd, const struct sockaddr* address, socklen_t size),
                   (fd, address, size), EACCES, EADDRINUSE, EADDRNOTAVAIL, ENOMEM);
WRAP_SETTING_ERRNO(listen, (int fd, int backlog), (fd, backlog), EADDRINUSE);
WRAP_SETTING_ERRNO(connect, (int fd, const struct sockaddr* address, socklen_t size),
                   (fd, address, size), INTERRUPTED, ECONNREFUSED, ENETUNREACH, EADDRNOTAVAIL,
                   EAGAIN, EACCES, ETIMEDOUT);
WRAP_SETTING_ERRNO(shutdown, (int fd, int how), (fd, how), ENOTCONN);
WRAP_SETTING_ERRNO(getsockname, (int fd, struct sockaddr* address, socklen_t* size),
                   (fd, address, size), ENOBUFS);
WRAP_SETTING_ERRNO(getpeername, (int fd, struct sockaddr* address, socklen_t* size),
                   (fd, address, size), ENOBUFS);
WRAP_SETTING_ERRNO(getsockopt, (int fd, int level, int name, void* value, socklen_t* size),
                   (fd, level, name, value, size), ENOPROTOOPT, EACCES);
WRAP_SETTING_ERRNO(setsockopt, (int fd, int level, int name, const void* value, socklen_t size),
                   (fd, level, name, value, size), ENOPROTOOPT, ENOBUFS, EACCES);

// Resource exhaustion must not drop a pending connection, and an error of one connection must not
// be reported as an error of the listener.
WRAP_SETTING_ERRNO(accept4, (int fd, struct sockaddr* address, socklen_t* size, int flags),
                   (fd, address, size, flags), INTERRUPTED, RECOVERABLE(EAGAIN),
                   RECOVERABLE(ECONNABORTED), RECOVERABLE(EPROTO), RECOVERABLE(EMFILE),
                   RECOVERABLE(ENFILE), RECOVERABLE(ENOBUFS), RECOVERABLE(ENOMEM), EPERM);

// EIO simulates a terminal hangup.
WRAP_RETURNING(int, 0, isatty, (int fd), (fd), EIO);
WRAP_SETTING_ERRNO(tcgetattr, (int fd, struct termios* settings), (fd, settings), EIO);
WRAP_SETTING_ERRNO(tcsetattr, (int fd, int action, const struct termios* settings),
                   (fd, action, settings), INTERRUPTED, EIO);
WRAP_RETURNING_ERRNO(ttyname_r, (int fd, char* name, size_t size), (fd, name, size),
                     RECOVERABLE(ENODEV));

WRAP_SETTING_ERRNO(epoll_create1, (int flags), (flags), FD_CREATION_FAULTS);
WRAP_SETTING_ERRNO(epoll_ctl, (int epoll_fd, int operation, int fd, struct epoll_event* event),
                   (epoll_fd, operation, fd, event), ENOMEM, ENOSPC);
WRAP_SETTING_ERRNO(epoll_pwait,
                   (int epoll_fd, struct epoll_event* events, int max_events, int timeout,
                    const sigset_t* mask),
                   (epoll_fd, events, max_events, timeout, mask), INTERRUPTED);
WRAP_SETTING_ERRNO(poll, (struct pollfd * fds, nfds_t count, int timeout), (fds, count, timeout),
                   INTERRUPTED, ENOMEM);
WRAP_SETTING_ERRNO(eventfd, (unsigned count, int flags), (count, flags), FD_CREATION_FAULTS,
                   ENODEV);
WRAP_SETTING_ERRNO(eventfd_write, (int fd, eventfd_t count), (fd, count), INTERRUPTED);
WRAP(int, timerfd_create, (int clock, int flags)) {
  if (is_syscall_disabled("timerfd_create") || INJECT_FAULT(FD_CREATION_FAULTS, ENODEV))
    return -1;
  return timerfd_create(clock, flags);
}

// The library uses syscall(2) for calls that are too new to have a libc wrapper, and must have a
// fallback for each.
WRAP(long, syscall, (long number, ...)) {
  long args[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; i++)
    args[i] = va_arg(arguments, long);
  va_end(arguments);
  bool should_fail =
      is_syscall_disabled("syscall") || INJECT_FAULT(RECOVERABLE(ENOSYS), RECOVERABLE(EPERM));
  if (!should_fail && number == SYS_pidfd_open)
    should_fail = INJECT_FAULT(RECOVERABLE(EMFILE), RECOVERABLE(ENOMEM), RECOVERABLE(ENODEV));
  else if (!should_fail)
    should_fail = INJECT_FAULT(INTERRUPTED);
  return should_fail ? -1 : syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

WRAP_SETTING_ERRNO(posix_openpt, (int flags), (flags), INTERRUPTED, FD_CREATION_FAULTS, ENOSPC,
                   EAGAIN);
WRAP_SETTING_ERRNO(grantpt, (int fd), (fd), EACCES);
