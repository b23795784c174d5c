// Counts the library's calls at each fault point, and injects the planned faults.

#include "faults/injector.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic.h"

static fault_plan_t* current_plan;  // Atomic.
static const char* disabled_names;
static int libc_object_count;  // Atomic.

void injector_set_plan(fault_plan_t* plan) {
  ATOMIC_STORE(&current_plan, plan);
}

void injector_disable_syscalls(const char* names) {
  disabled_names = names;
}

bool is_syscall_disabled(const char* name) {
  const char* match = disabled_names != NULL ? strstr(disabled_names, name) : NULL;
  if (match == NULL || match[-1] != ' ' || match[strlen(name)] != ' ')
    return false;
  errno = ENOSYS;
  return true;
}

static fault_point_t* find_or_add_point(fault_plan_t* plan, const char* wrapper,
                                        const int* faults) {
  uint64_t key = (uint64_t)(uintptr_t)wrapper << 16 | (uint16_t)faults[0];
  for (fault_point_t* point = plan->points; point < plan->points + MAX_POINT_COUNT; point++) {
    uint64_t existing_key = 0;
    if (ATOMIC_COMPARE_EXCHANGE(&point->key, &existing_key, key)) {
      point->function = wrapper + strlen("__wrap_");
      for (int i = 0; faults[i] != 0; i++) {
        if (i == MAX_FAULTS_PER_POINT)
          fail_run("%s lists more than MAX_FAULTS_PER_POINT faults", wrapper);
        point->faults[i] = faults[i];
      }
    }
    if (existing_key == 0 || existing_key == key)
      return point;
  }
  fail_run("the scenario reaches more than MAX_POINT_COUNT fault points; split it");
}

bool inject_fault(const char* wrapper, const int* faults, const void* site) {
  fault_plan_t* plan = ATOMIC_LOAD(&current_plan);
  if (plan == NULL)
    return false;
  fault_point_t* point = find_or_add_point(plan, wrapper, faults);
  unsigned call_index = ATOMIC_ADD(&point->call_count, 1);
  for (injection_t* injection = plan->injections;
       injection < plan->injections + MAX_INJECTION_COUNT; injection++) {
    if (injection->key == point->key && injection->call_index == call_index) {
      ATOMIC_ADD(&plan->reportable_fault_count, injection->fault > 0);
      ATOMIC_STORE(&injection->site, site);
      errno = abs(injection->fault);
      return true;
    }
  }
  return false;
}

bool is_out_of_memory(void) {
  fault_plan_t* plan = ATOMIC_LOAD(&current_plan);
  return plan != NULL && plan->injections[0].is_persistent &&
         ATOMIC_LOAD(&plan->injections[0].site) != NULL;
}

void adjust_libc_object_count(int delta) {
  ATOMIC_ADD(&libc_object_count, delta);
}

int get_libc_object_count(void) {
  return ATOMIC_LOAD(&libc_object_count);
}

void fail_run(const char* format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  (void)fprintf(stderr, "%s\n", message);
  _exit(EXIT_FAILURE);
}
