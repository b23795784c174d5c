// Seccomp filters that fail one system call, for the body of assert_passes_in_child. Linux only.
#ifndef TEST_SUPPORT_SECCOMP_H
#define TEST_SUPPORT_SECCOMP_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/platform.h"

enum { CHILD_TIMEOUT_SECONDS = 20 };

// Makes `syscall_number` fail with the errno value `error`, and arms SIGALRM as a timeout. Returns
// false if the filter cannot be installed.
static inline bool deny_system_call(unsigned syscall_number, unsigned error) {
  struct sock_filter instructions[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, syscall_number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  alarm(CHILD_TIMEOUT_SECONDS);
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
               &(struct sock_fprog){COUNT_OF(instructions), instructions}) == 0;
}

static unsigned filter_errno;

static inline bool install_filter(unsigned syscall_number) {
  return deny_system_call(syscall_number, filter_errno);
}

// A NULL filter gives EFAULT where filters are supported, and EINVAL under QEMU.
#define skip_without_seccomp()                                                       \
  skip_if(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) == -1 && errno != EFAULT, \
          "seccomp filters are not supported")

#endif
