// Reads the DWARF call frame information of x86-64 code. The system's unwinder cannot be used,
// because it unwinds only the calling thread. One thread at a time for each `memory`.
#ifndef GY_UNIX_DIAGNOSTICS_LINUX_FRAME_RULES_H
#define GY_UNIX_DIAGNOSTICS_LINUX_FRAME_RULES_H

#include "unix/diagnostics/linux/process_memory.h"

// DWARF's numbers of the registers.
enum { REGISTER_RBP = 6, REGISTER_RSP = 7, REGISTER_RIP = 16, REGISTER_UNKNOWN = 255 };

// How to find a frame's caller. The canonical frame address (CFA) is the caller's stack pointer,
// and the return address is directly below it.
typedef struct {
  uint64_t function;      // The address of the function's first instruction.
  uint64_t cfa_register;  // REGISTER_UNKNOWN for the outermost frame, or for an unsupported rule.
  uint64_t cfa_offset;
  uint64_t rbp_depth;    // How far below the CFA the caller's rbp is saved, or 0 if it is not.
  uint64_t saved_depth;  // How far below the CFA the lowest saved register is.
} gy_frame_rule_t;

// Finds the rule at `address` in the module whose .eh_frame_hdr is at `frame_index`.
bool gy_find_frame_rule(const gy_process_memory_t* memory, uint64_t frame_index, uint64_t address,
                        gy_frame_rule_t* rule);

#endif
