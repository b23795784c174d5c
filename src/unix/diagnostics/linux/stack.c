// Unwinds a sample of another thread's stack, on x86-64. Any thread.
//
// Frames follow their call frame information. Code that has none, such as a JavaScript engine's,
// follows the frame pointer. The walk ends at the first return address that is not in code.
#include <pthread.h>

#include "base/memory.h"
#include "os/observe.h"
#include "unix/diagnostics/linux/frame_rules.h"
#include "unix/diagnostics/linux/thread_sample.h"

typedef struct {
  gy_process_memory_t memory;
  gy_thread_sample_t sample;
  gy_registers_t registers;  // Of the current frame.
} unwinder_t;

// Returns 0 for an `address` outside the sample.
static uint64_t read_stack_word(const unwinder_t* unwinder, uint64_t address) {
  uint64_t offset = address - unwinder->sample.registers.rsp;
  uint64_t word = 0;
  if (offset < unwinder->sample.stack_size && unwinder->sample.stack_size - offset >= sizeof word)
    memcpy(&word, unwinder->sample.stack + offset, sizeof word);
  return word;
}

// Returns the operand of the `sub rsp, N` in the prologue of `function`, or 0.
static uint64_t get_local_size(const unwinder_t* unwinder, uint64_t function) {
  uint8_t code[64] = {};
  gy_memory_read(&unwinder->memory, function, code, sizeof code);
  for (size_t i = 0; i + 7 <= sizeof code; i++) {
    if (code[i] != 0x48 || (code[i + 1] != 0x83 && code[i + 1] != 0x81) || code[i + 2] != 0xEC)
      continue;
    uint32_t size = 0;
    memcpy(&size, &code[i + 3], code[i + 1] == 0x83 ? 1 : sizeof size);
    return size;
  }
  return 0;
}

// /proc does not give the rbp of a sleeping thread. It is the address of the first pair of words
// above the frame's local variables whose second word is in code.
static uint64_t find_frame_pointer(const unwinder_t* unwinder, const gy_frame_rule_t* rule) {
  enum { MAX_SEARCHED_SIZE = 4096 };
  uint64_t first = unwinder->registers.rsp + get_local_size(unwinder, rule->function) +
                   subtract_saturating(rule->saved_depth, 16);
  gy_module_t module;
  for (uint64_t rbp = (first + 15) & ~UINT64_C(15); rbp < first + MAX_SEARCHED_SIZE; rbp += 16) {
    if (gy_memory_find_code(&unwinder->memory, read_stack_word(unwinder, rbp + 8), &module))
      return rbp;
  }
  return 0;
}

// Returns false if the current frame's caller is unknown.
static bool move_to_caller(unwinder_t* unwinder, const gy_frame_rule_t* rule) {
  gy_registers_t* registers = &unwinder->registers;
  if (rule->cfa_register != REGISTER_RBP && rule->cfa_register != REGISTER_RSP)
    return false;
  if (rule->cfa_register == REGISTER_RBP && registers->rbp == 0)
    registers->rbp = find_frame_pointer(unwinder, rule);
  uint64_t cfa =
      (rule->cfa_register == REGISTER_RBP ? registers->rbp : registers->rsp) + rule->cfa_offset;
  if (cfa <= registers->rsp)
    return false;
  // An epilogue may have popped rbp already.
  if (rule->rbp_depth > 0 && cfa - rule->rbp_depth >= registers->rsp)
    registers->rbp = read_stack_word(unwinder, cfa - rule->rbp_depth);
  registers->rsp = cfa;
  registers->rip = read_stack_word(unwinder, cfa - 8);
  return true;
}

static int unwind_sample(unwinder_t* unwinder, uintptr_t* functions, int capacity) {
  unwinder->registers = unwinder->sample.registers;
  int count = 0;
  for (bool has_frame = true; has_frame && count < capacity;) {
    // A return address may be past the end of the function that has the call.
    uint64_t address = unwinder->registers.rip - (count > 0);
    gy_module_t module;
    if (!gy_memory_find_code(&unwinder->memory, address, &module))
      break;
    gy_frame_rule_t rule;
    if (module.frame_index == 0 ||
        !gy_find_frame_rule(&unwinder->memory, module.frame_index, address, &rule)) {
      rule = (gy_frame_rule_t){address, REGISTER_RBP, .cfa_offset = 16, .rbp_depth = 16};
      has_frame = unwinder->registers.rbp != 0;
    }
    functions[count++] = (uintptr_t)rule.function;
    has_frame = has_frame && move_to_caller(unwinder, &rule);
  }
  return count;
}

// The kernel encodes a thread's ID in the ID of its CPU clock.
uint64_t gy_os_get_thread_id(void) {
  clockid_t clock = 0;
  return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? (uint32_t)~clock >> 3 : 0;
}

int gy_os_capture_stack(uint64_t thread_id, uintptr_t* functions, int capacity) {
  unwinder_t* unwinder = gy_malloc(sizeof *unwinder);
  if (unwinder == NULL)
    return UV_ENOMEM;
  int result = gy_memory_open(&unwinder->memory);
  if (result == 0)
    result = gy_sample_thread(&unwinder->memory, (int)thread_id, &unwinder->sample);
  if (result == 0)
    result = unwind_sample(unwinder, functions, capacity);
  gy_memory_close(&unwinder->memory);
  gy_free(unwinder);
  return result;
}

bool gy_os_find_module_without_lock(uintptr_t address, gy_symbol_location_t* location) {
  gy_process_memory_t memory;
  gy_module_t module;
  bool is_code = gy_memory_open(&memory) == 0 && gy_memory_find_code(&memory, address, &module);
  if (is_code) {
    (void)snprintf(location->module, sizeof location->module, "%.*s", (int)module.path.length,
                   module.path.start);
    location->offset = address - (uintptr_t)module.load_bias;
  }
  gy_memory_close(&memory);
  return is_code;
}
