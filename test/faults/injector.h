// The fault injector: decides which of the library's calls fail. Callable from any thread, from
// signal handlers and from forked children.
//
// A fault point is one check in one wrapper, with the list of errors that it can inject. A run
// counts the calls that reach each fault point. A later run is given a plan that injects a fault at
// the nth call.
#ifndef TEST_FAULTS_INJECTOR_H
#define TEST_FAULTS_INJECTOR_H

#include <stdint.h>

// A positive fault is an errno value that the library may report to the application. A negative
// fault is recoverable: the library must handle it without reporting an error.
#define RECOVERABLE(error) (-(error))
#define SHORT_TRANSFER RECOVERABLE(4000)

enum { MAX_POINT_COUNT = 96, MAX_FAULTS_PER_POINT = 10, MAX_INJECTION_COUNT = 2 };

typedef struct {
  uint64_t key;  // Atomic. 0 if the entry is unused.
  const char* function;
  int faults[MAX_FAULTS_PER_POINT + 1];  // Terminated by 0.
  unsigned call_count;                   // Atomic.
} fault_point_t;

typedef struct {
  uint64_t key;  // The fault point, or 0 for no injection.
  const char* function;
  unsigned call_index;  // Zero-based.
  int fault;
  bool is_persistent;  // After this injection, every allocation fails.
  const void* site;    // Return address of the failed call. NULL until injected.
} injection_t;

// The planned injections and the recorded call counts of one run. Stored in memory that is shared
// with the parent process.
typedef struct {
  injection_t injections[MAX_INJECTION_COUNT];
  bool should_retry;
  bool has_retried;
  unsigned reportable_fault_count;  // Atomic.
  fault_point_t points[MAX_POINT_COUNT];
} fault_plan_t;

// Starts counting calls and injecting faults according to `plan`. A NULL `plan` stops both.
void injector_set_plan(fault_plan_t* plan);

// Makes the functions in `names` fail with ENOSYS. Each name needs a space on both sides. `names`
// may be NULL. Only wrappers that call is_syscall_disabled are affected.
void injector_disable_syscalls(const char* names);
bool is_syscall_disabled(const char* name);

// For wrappers. Returns true and sets errno if this call must fail. The arguments are the possible
// faults, and the first one distinguishes the fault points of one wrapper.
#define INJECT_FAULT(...) \
  inject_fault(__func__, (const int[]){__VA_ARGS__, 0}, __builtin_return_address(0))
bool inject_fault(const char* wrapper, const int* faults, const void* site);

// Returns true after a persistent fault has been injected.
bool is_out_of_memory(void);

// Counts the libc objects, other than descriptors, that the library has acquired and not released.
void adjust_libc_object_count(int delta);
int get_libc_object_count(void);

// Prints the formatted message to stderr and exits with EXIT_FAILURE.
[[noreturn, gnu::format(printf, 1, 2)]] void fail_run(const char* format, ...);

#endif
