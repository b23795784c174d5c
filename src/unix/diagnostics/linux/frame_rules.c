// Implements frame_rules.h, for the formats of .eh_frame_hdr and .eh_frame in the Linux Standard
// Base, with the 32-bit relative addresses that linkers write for x86-64.
#include "unix/diagnostics/linux/frame_rules.h"

enum { MAX_ENTRY_SIZE = 4096, MAX_REMEMBERED_COUNT = 8 };

// Pointer encodings.
enum { UDATA4 = 0x03, PCREL_SDATA4 = 0x1B, DATAREL_SDATA4 = 0x3B };

// Instructions. The first three have an operand in their low six bits.
enum {
  CFA_ADVANCE_LOC = 0x40,
  CFA_OFFSET = 0x80,
  CFA_RESTORE = 0xC0,
  CFA_NOP = 0x00,
  CFA_ADVANCE_LOC1 = 0x02,
  CFA_ADVANCE_LOC2 = 0x03,
  CFA_ADVANCE_LOC4 = 0x04,
  CFA_REMEMBER_STATE = 0x0A,
  CFA_RESTORE_STATE = 0x0B,
  CFA_DEF_CFA = 0x0C,
  CFA_DEF_CFA_REGISTER = 0x0D,
  CFA_DEF_CFA_OFFSET = 0x0E,
  CFA_GNU_ARGS_SIZE = 0x2E,
};

// A common information entry (CIE) or a frame description entry (FDE), after its length. Reading
// past its end gives zeros.
typedef struct {
  size_t size;
  size_t offset;
  uint8_t bytes[MAX_ENTRY_SIZE];
} entry_t;

static uint64_t take_integer(entry_t* entry, unsigned size) {
  uint64_t value = 0;
  for (unsigned i = 0; i < size && entry->offset < entry->size; i++)
    value |= (uint64_t)entry->bytes[entry->offset++] << (8 * i);
  return value;
}

static uint64_t take_leb128(entry_t* entry) {
  uint64_t value = 0;
  uint64_t byte = 0x80;
  for (unsigned shift = 0; (byte & 0x80) && shift < 64; shift += 7) {
    byte = take_integer(entry, 1);
    value |= (byte & 0x7F) << shift;
  }
  return value;
}

static void skip_augmentation_data(entry_t* entry) {
  uint64_t size = take_leb128(entry);
  entry->offset += (size_t)min_u64(size, entry->size - entry->offset);
}

static bool read_entry(const gy_process_memory_t* memory, uint64_t address, entry_t* entry) {
  uint32_t size = 0;
  entry->offset = 0;
  entry->size = gy_memory_read(memory, address, &size, sizeof size) == sizeof size ? size : 0;
  return entry->size > 0 && entry->size <= sizeof entry->bytes &&
         gy_memory_read(memory, address + sizeof size, entry->bytes, size) == size;
}

// Returns the address of the FDE of the last function that starts at or before `address`, or 0.
static uint64_t search_index(const gy_process_memory_t* memory, uint64_t frame_index,
                             uint64_t address, uint64_t* function) {
  struct {
    uint8_t version, section_encoding, count_encoding, table_encoding;
    int32_t section;
    uint32_t count;
  } header;
  if (gy_memory_read(memory, frame_index, &header, sizeof header) != sizeof header ||
      header.version != 1 || header.section_encoding != PCREL_SDATA4 ||
      header.count_encoding != UDATA4 || header.table_encoding != DATAREL_SDATA4)
    return 0;
  uint64_t fde_address = 0;
  for (uint64_t low = 0, high = header.count; low < high;) {
    uint64_t middle = (low + high) / 2;
    int32_t row[2];
    if (gy_memory_read(memory, frame_index + sizeof header + middle * sizeof row, row,
                       sizeof row) != sizeof row)
      return 0;
    if (frame_index + (uint64_t)row[0] > address) {
      high = middle;
      continue;
    }
    *function = frame_index + (uint64_t)row[0];
    fde_address = frame_index + (uint64_t)row[1];
    low = middle + 1;
  }
  return fde_address;
}

// Advances `cie` to its instructions. Returns false unless it has x86-64's usual parameters.
static bool skip_cie_header(entry_t* cie) {
  take_integer(cie, 5);  // The ID and the version.
  if (take_integer(cie, 1) != 'z')
    return false;
  while (take_integer(cie, 1) != '\0')
    continue;
  // The code alignment is 1, and the data alignment is -8.
  bool is_usual = take_integer(cie, 3) == (1 | 0x78 << 8 | REGISTER_RIP << 16);
  skip_augmentation_data(cie);
  return is_usual;
}

// Updates `rule` by the instructions of `entry`, up to `target_offset` bytes into the function.
// Returns false at an unsupported instruction, such as those of the outermost frame.
static bool run_instructions(entry_t* entry, uint64_t target_offset, gy_frame_rule_t* rule) {
  gy_frame_rule_t remembered[MAX_REMEMBERED_COUNT];
  size_t remembered_count = 0;
  for (uint64_t code_offset = 0; code_offset <= target_offset && entry->offset < entry->size;) {
    unsigned opcode = (unsigned)take_integer(entry, 1);
    unsigned operand = opcode & 0x3F;
    switch (opcode >= CFA_ADVANCE_LOC ? opcode - operand : opcode) {
      case CFA_ADVANCE_LOC:
        code_offset += operand;
        break;
      case CFA_ADVANCE_LOC1:
      case CFA_ADVANCE_LOC2:
      case CFA_ADVANCE_LOC4:
        code_offset += take_integer(entry, opcode == CFA_ADVANCE_LOC4 ? 4 : opcode - 1);
        break;
      case CFA_OFFSET: {
        uint64_t depth = 8 * take_leb128(entry);
        rule->saved_depth = max_u64(rule->saved_depth, depth);
        rule->rbp_depth = operand == REGISTER_RBP ? depth : rule->rbp_depth;
        break;
      }
      case CFA_RESTORE:
        rule->rbp_depth = operand == REGISTER_RBP ? 0 : rule->rbp_depth;
        break;
      case CFA_DEF_CFA:
        rule->cfa_register = take_leb128(entry);
        [[fallthrough]];
      case CFA_DEF_CFA_OFFSET:
        rule->cfa_offset = take_leb128(entry);
        break;
      case CFA_DEF_CFA_REGISTER:
        rule->cfa_register = take_leb128(entry);
        break;
      case CFA_REMEMBER_STATE:
        if (remembered_count == MAX_REMEMBERED_COUNT)
          return false;
        remembered[remembered_count++] = *rule;
        break;
      case CFA_RESTORE_STATE:
        if (remembered_count == 0)
          return false;
        *rule = remembered[--remembered_count];
        break;
      case CFA_GNU_ARGS_SIZE:
        take_leb128(entry);
        break;
      case CFA_NOP:
        break;
      default:
        return false;
    }
  }
  return true;
}

bool gy_find_frame_rule(const gy_process_memory_t* memory, uint64_t frame_index, uint64_t address,
                        gy_frame_rule_t* rule) {
  entry_t fde;
  entry_t cie;
  *rule = (gy_frame_rule_t){.cfa_register = REGISTER_UNKNOWN};
  uint64_t fde_address = search_index(memory, frame_index, address, &rule->function);
  if (fde_address == 0 || !read_entry(memory, fde_address, &fde))
    return false;
  uint64_t cie_address = fde_address + 4 - take_integer(&fde, 4);
  take_integer(&fde, 4);  // The function's address again.
  if (address - rule->function >= take_integer(&fde, 4))
    return false;
  skip_augmentation_data(&fde);
  if (!read_entry(memory, cie_address, &cie) || !skip_cie_header(&cie) ||
      !run_instructions(&cie, 0, rule) || !run_instructions(&fde, address - rule->function, rule))
    rule->cfa_register = REGISTER_UNKNOWN;
  return true;
}
