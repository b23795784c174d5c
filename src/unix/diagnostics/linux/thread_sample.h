// Copies the registers and the stack of another thread of an x86-64 process, without stopping it.
#ifndef GY_UNIX_DIAGNOSTICS_LINUX_THREAD_SAMPLE_H
#define GY_UNIX_DIAGNOSTICS_LINUX_THREAD_SAMPLE_H

#include "unix/diagnostics/linux/process_memory.h"

enum { MAX_SAMPLED_STACK_SIZE = 60 * 1024 };

typedef struct {
  uint64_t rbp;  // 0 if it is unknown.
  uint64_t rsp;
  uint64_t rip;
} gy_registers_t;

typedef struct {
  gy_registers_t registers;
  size_t stack_size;
  char stack[MAX_SAMPLED_STACK_SIZE];  // From `registers.rsp` upwards.
} gy_thread_sample_t;

int gy_sample_thread(const gy_process_memory_t* memory, int thread_id, gy_thread_sample_t* sample);

#endif
