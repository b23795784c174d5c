// Implements diagnostics/stall_report.h. Any thread.
#include "diagnostics/stall_report.h"

#include <inttypes.h>
#include <string.h>

#include "diagnostics/symbols.h"
#include "diagnostics/text.h"
#include "os/thread.h"
#include "system/library.h"
#include "system/once.h"

#define FRAME_PREFIX "    at "

enum {
  STACK_TEXT_SIZE = MAX_FRAME_COUNT * (sizeof FRAME_PREFIX + SYMBOL_NAME_SIZE),
  EXIT_TIMEOUT_MS = 2000,
};

void gy_report_stall(uv_loop_t* loop, const gy_callback_snapshot_t* snapshot,
                     const gy_native_stack_t* stack, gyre_watchdog_cb callback, void* argument) {
  char name[SYMBOL_NAME_SIZE];
  char stack_text[STACK_TEXT_SIZE] = "";
  bool follows_generated_code = false;
  for (int i = 0, length = 0; i < stack->frame_count; i++) {
    gy_get_function_name(stack->functions[i], name);
    // An address that is in no file identifies nothing, so consecutive ones share a line.
    bool is_generated_code = strncmp(name, "0x", 2) == 0;
    if (!is_generated_code || !follows_generated_code)
      length += snprintf(stack_text + length, sizeof stack_text - (size_t)length,
                         FRAME_PREFIX "%s\n", is_generated_code ? "(generated code)" : name);
    follows_generated_code = is_generated_code;
  }
  gy_get_function_name(snapshot->function, name);
  gyre_stall_t stall = {.loop = loop,
                        .phase = snapshot->phase,
                        .function = name,
                        .blocked_ns = snapshot->blocked_ns,
                        .label = snapshot->label != NULL ? snapshot->label->bytes : NULL,
                        .stack = stack_text,
                        .stack_error = stack->frame_count < 0 ? stack->frame_count : 0};
  callback(&stall, argument);
}

void gy_print_stall(const gyre_stall_t* stall, void* unused) {
  (void)unused;
  char label[QUOTED_LABEL_SIZE];
  (void)fprintf(stderr, "gyre: %s%s has blocked the loop for %" PRIu64 " ms, in the %s phase\n%s",
                stall->function, gy_quote_label(stall->label, label), stall->blocked_ns / NS_PER_MS,
                gyre_phase_name(stall->phase), stall->stack);
  if (stall->stack_error < 0 && stall->stack_error != UV_ENOSYS)
    (void)fprintf(stderr, "    cannot capture the stack: %s\n", uv_strerror(stall->stack_error));
}

void gy_print_stall_end(const gyre_stall_t* stall, void* unused) {
  (void)unused;
  char label[QUOTED_LABEL_SIZE];
  (void)fprintf(stderr, "gyre: the stall in %s%s ended after %" PRIu64 " ms\n", stall->function,
                gy_quote_label(stall->label, label), stall->blocked_ns / NS_PER_MS);
}

static int pending_report_count;  // Atomic.

static void wait_for_reports(void) {
  for (int i = 0; i < EXIT_TIMEOUT_MS && ATOMIC_LOAD(&pending_report_count) > 0; i++)
    gy_os_thread_sleep(NS_PER_MS);
}

static void forget_reports(void) {
  ATOMIC_STORE(&pending_report_count, 0);
}

static int register_fork_handler(void) {
  return gy_os_register_fork_handlers(NULL, NULL, forget_reports);
}

void gy_begin_printed_report(void) {
  static gy_once_t once;
  if (gy_run_once(&once, register_fork_handler) == 0)
    gy_register_shutdown_hook(GLOBAL_WATCHDOG, wait_for_reports);
  ATOMIC_ADD(&pending_report_count, 1);
}

void gy_end_printed_report(void) {
  ATOMIC_SUBTRACT(&pending_report_count, 1);
}
