// Implements thread_sample.h. A signal or ptrace would make the thread's system call fail with
// EINTR. Instead, /proc has the registers of a thread that sleeps, and a perf event samples one
// that runs.
#include "unix/diagnostics/linux/thread_sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/atomic.h"
#include "os/thread.h"
#include "unix/system/descriptor.h"

// The thread may change its state between two attempts.
enum { MAX_ATTEMPT_COUNT = 50 };

// The part of <linux/perf_event.h> that is used: musl toolchains may lack the kernel's headers.
typedef struct {
  uint32_t type, size;
  uint64_t config, sample_period, sample_type, read_format, flags, unused[4], sample_regs_user;
  uint32_t sample_stack_user, clock_id;
} event_attributes_t;

enum {
  TYPE_SOFTWARE = 1,  // Its `config` 0 is the CPU clock.
  SAMPLE_USER_REGISTERS_AND_STACK = 1 << 12 | 1 << 13,
  EXCLUDE_KERNEL_AND_HYPERVISOR = 1 << 5 | 1 << 6,
  REGISTER_MASK = 1 << 6 | 1 << 7 | 1 << 8,  // The members of gy_registers_t.
  FLAG_FD_CLOEXEC = 1 << 3,
  RECORD_SAMPLE = 9,
};

// A page of metadata, and a buffer with space for one sample.
typedef union {
  struct {
    char reserved[1024];
    uint64_t data_head;
    char padding[4096 - 1024 - 8];
    uint32_t record_type, record_size;
    uint64_t register_abi;
    gy_registers_t registers;
    uint64_t stack_capacity;
    char stack[MAX_SAMPLED_STACK_SIZE];
    uint64_t stack_size;
  };
  char bytes[17 * 4096];
} event_ring_t;

// Returns UV_EAGAIN if the thread is running.
static int read_sleeping_registers(int thread_id, gy_registers_t* registers) {
  char path[64];
  (void)snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread_id);
  gy_kernel_file_t file;
  int error = gy_kernel_file_read(&file, path);
  *registers = (gy_registers_t){};
  // The file is "running", or ends with the stack pointer and the instruction pointer.
  for (gy_string_view_t word; (word = gy_view_take_word(&file.text)).length > 0;) {
    gy_view_skip(&word, "0x");
    registers->rsp = registers->rip;
    registers->rip = gy_view_take_hexadecimal(&word, ' ');
  }
  gy_kernel_file_release(&file);
  return error == 0 && registers->rsp == 0 ? UV_EAGAIN : error;
}

static int sample_sleeping_thread(const gy_process_memory_t* memory, int thread_id,
                                  gy_thread_sample_t* sample) {
  int error = read_sleeping_registers(thread_id, &sample->registers);
  if (error < 0)
    return error;
  sample->stack_size =
      gy_memory_read(memory, sample->registers.rsp, sample->stack, sizeof sample->stack);
  gy_registers_t registers;
  error = read_sleeping_registers(thread_id, &registers);
  bool has_moved = memcmp(&registers, &sample->registers, sizeof registers) != 0;
  return error == 0 && has_moved ? UV_EAGAIN : error;
}

// A seccomp filter may kill the process for perf_event_open, which few filters allow.
static bool is_free_of_seccomp(void) {
  gy_kernel_file_t file;
  bool is_free = gy_kernel_file_read(&file, "/proc/thread-self/status") == 0;
  while (file.text.length > 0) {
    gy_string_view_t line = gy_view_take_until(&file.text, '\n');
    if (gy_view_skip(&line, "Seccomp:"))
      is_free = span_equals(gy_view_take_word(&line), "0");
  }
  gy_kernel_file_release(&file);
  return is_free;
}

// Starts sampling the thread whenever it runs, until `*ring` is unmapped.
static int map_event_ring(int thread_id, event_ring_t** ring) {
  if (!is_free_of_seccomp())
    return UV_EPERM;
  event_attributes_t attributes = {.type = TYPE_SOFTWARE,
                                   .size = sizeof attributes,
                                   .sample_period = 200 * NS_PER_US,
                                   .sample_type = SAMPLE_USER_REGISTERS_AND_STACK,
                                   .flags = EXCLUDE_KERNEL_AND_HYPERVISOR,
                                   .sample_regs_user = REGISTER_MASK,
                                   .sample_stack_user = MAX_SAMPLED_STACK_SIZE};
  int fd = (int)syscall(SYS_perf_event_open, &attributes, thread_id, -1, -1, (long)FLAG_FD_CLOEXEC);
  if (fd == -1)
    return gy_get_last_error();
  // The kernel does not overwrite the first sample in a writable mapping.
  void* mapping = mmap(NULL, sizeof **ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  int error = mapping == MAP_FAILED ? gy_get_last_error() : 0;
  gy_fd_close(fd);
  *ring = error == 0 ? mapping : NULL;
  return error;
}

static int sample_running_thread(event_ring_t* ring, gy_thread_sample_t* sample) {
  if (ATOMIC_LOAD(&ring->data_head) == 0 || ring->record_type != RECORD_SAMPLE)
    return UV_EAGAIN;
  sample->registers = ring->registers;
  sample->stack_size = (size_t)min_u64(ring->stack_size, sizeof sample->stack);
  memcpy(sample->stack, ring->stack, sample->stack_size);
  return 0;
}

int gy_sample_thread(const gy_process_memory_t* memory, int thread_id, gy_thread_sample_t* sample) {
  int error = sample_sleeping_thread(memory, thread_id, sample);
  event_ring_t* ring = NULL;
  int ring_error = error == UV_EAGAIN ? map_event_ring(thread_id, &ring) : 0;
  for (int i = 0; error == UV_EAGAIN && i < MAX_ATTEMPT_COUNT; i++) {
    gy_os_thread_sleep(NS_PER_MS / 2);
    if (ring == NULL || (error = sample_running_thread(ring, sample)) < 0)
      error = sample_sleeping_thread(memory, thread_id, sample);
  }
  if (ring != NULL)
    munmap(ring, sizeof *ring);
  return error == UV_EAGAIN && ring_error < 0 ? ring_error : error;
}
