// The macOS implementations of the gy_compat_* functions of unix/system/compat.h. Any thread.
#include <libproc.h>
#include <mach/mach.h>
#include <string.h>

#include "unix/system/descriptor.h"

// On macOS, fsync does not flush the drive's write cache. F_FULLFSYNC does, but not every file
// system supports it.
int gy_compat_fsync(int fd) {
  if (fcntl(fd, F_FULLFSYNC) != -1)
    return 0;
  // After these errors fsync could succeed although the data was lost, so do not fall back to it.
  if (errno == EIO || errno == ENOSPC || errno == EDQUOT || errno == EINTR)
    return -1;
  return fsync(fd);
}

int gy_compat_fdatasync(int fd) {
  return gy_compat_fsync(fd);
}

static int get_thread_usage(struct rusage* usage) {
  thread_basic_info_data_t info;
  mach_msg_type_number_t count = THREAD_BASIC_INFO_COUNT;
  thread_act_t self = pthread_mach_thread_np(pthread_self());
  if (thread_info(self, THREAD_BASIC_INFO, (thread_info_t)&info, &count) != KERN_SUCCESS) {
    errno = EIO;
    return -1;
  }
  *usage = (struct rusage){.ru_utime = {info.user_time.seconds, info.user_time.microseconds},
                           .ru_stime = {info.system_time.seconds, info.system_time.microseconds}};
  return 0;
}

int gy_compat_getrusage(int who, struct rusage* usage) {
  if (who == RUSAGE_THREAD)
    return get_thread_usage(usage);
  if (getrusage(who, usage) == -1)
    return -1;
  usage->ru_maxrss /= 1024;  // macOS reports bytes, and other systems kibibytes.
  return 0;
}

// kqueue does not work on /dev/tty, so this returns the path of the controlling terminal instead.
int gy_compat_ttyname_r(int fd, char* path, size_t size) {
  int error = ttyname_r(fd, path, size);
  if (error != 0 || strcmp(path, "/dev/tty") != 0)
    return error;
  struct proc_bsdinfo process_info;
  char name[NAME_MAX + 1];
  if (proc_pidinfo(getpid(), PROC_PIDTBSDINFO, 0, &process_info, sizeof process_info) ==
          sizeof process_info &&
      devname_r((dev_t)process_info.e_tdev, S_IFCHR, name, sizeof name) != NULL)
    (void)snprintf(path, size, "/dev/%s", name);
  return 0;
}
