// Executes a command under a policy that forbids changing code. Exits with 77 if the kernel does
// not support the policy.
// usage: restrict POLICY COMMAND [ARGUMENT...]
//   mdwe      PR_SET_MDWE, which lets code become writable, but never executable again
//   mprotect  mprotect fails if it requests PROT_EXEC
//   mremap    mremap fails if it requests MREMAP_FIXED
//   wx        mmap and mprotect fail if they request both PROT_WRITE and PROT_EXEC
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EXIT_UNSUPPORTED = 77, SET_MDWE = 65, MDWE_REFUSE_EXEC_GAIN = 1 };

// Makes the system call `number` fail if its argument `argument_index` has all of `flags`.
static bool deny_call(uint32_t number, uint32_t argument_index, uint32_t flags) {
  uint32_t offset = (uint32_t)(offsetof(struct seccomp_data, args) + argument_index * 8ULL);
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, flags),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, flags, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};
  return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
         prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0;
}

static bool install_policy(const char* policy) {
  if (strcmp(policy, "mdwe") == 0)
    return prctl(SET_MDWE, (long)MDWE_REFUSE_EXEC_GAIN, 0L, 0L, 0L) == 0;
  if (strcmp(policy, "mprotect") == 0)
    return deny_call(SYS_mprotect, 2, PROT_EXEC);
  if (strcmp(policy, "mremap") == 0)
    return deny_call(SYS_mremap, 3, MREMAP_FIXED);
  return deny_call(SYS_mmap, 2, PROT_WRITE | PROT_EXEC) &&
         deny_call(SYS_mprotect, 2, PROT_WRITE | PROT_EXEC);
}

int main(int argc, char** argv) {
  if (argc < 3)
    return EXIT_FAILURE;
  if (!install_policy(argv[1]))
    return EXIT_UNSUPPORTED;
  execvp(argv[2], argv + 2);
  return EXIT_FAILURE;
}
