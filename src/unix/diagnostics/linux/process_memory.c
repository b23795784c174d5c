// Implements process_memory.h.
#include "unix/diagnostics/linux/process_memory.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "unix/system/descriptor.h"

int gy_memory_open(gy_process_memory_t* memory) {
  memory->fd = -1;
  int error = gy_kernel_file_read(&memory->maps, "/proc/self/maps");
  if (error < 0)
    return error;
  RETRY_ON_EINTR(memory->fd, open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
  return gy_check_success(memory->fd);
}

void gy_memory_close(gy_process_memory_t* memory) {
  if (memory->fd != -1)
    gy_fd_close(memory->fd);
  gy_kernel_file_release(&memory->maps);
}

size_t gy_memory_read(const gy_process_memory_t* memory, uint64_t address, void* bytes,
                      size_t size) {
  size_t read_size = 0;
  for (ssize_t result = 1; result > 0 && read_size < size;) {
    RETRY_ON_EINTR(result, pread(memory->fd, (char*)bytes + read_size, size - read_size,
                                 (off_t)(address + read_size)));
    read_size += result > 0 ? (size_t)result : 0;
  }
  return read_size;
}

uint64_t gy_view_take_hexadecimal(gy_string_view_t* line, char separator) {
  gy_string_view_t word = gy_view_take_until(line, separator);
  char digits[sizeof "ffffffffffffffff"] = "";
  memcpy(digits, word.start, (size_t)min_u64(word.length, sizeof digits - 1));
  return strtoull(digits, NULL, 16);
}

// `base` is where the start of the file is mapped.
static bool read_program_headers(const gy_process_memory_t* memory, uint64_t base,
                                 gy_module_t* module) {
  ElfW(Ehdr) header;
  ElfW(Phdr) segments[64];
  if (gy_memory_read(memory, base, &header, sizeof header) != sizeof header ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return false;
  size_t size = (size_t)min_u64(header.e_phnum, COUNT_OF(segments)) * sizeof *segments;
  size = gy_memory_read(memory, base + header.e_phoff, segments, size);
  bool has_bias = false;
  for (size_t i = 0; i < size / sizeof *segments; i++) {
    if (segments[i].p_type == PT_LOAD && !has_bias) {
      module->load_bias = base - (segments[i].p_vaddr - segments[i].p_offset);
      has_bias = true;
    } else if (segments[i].p_type == PT_GNU_EH_FRAME && has_bias) {
      module->frame_index = module->load_bias + segments[i].p_vaddr;
    }
  }
  return has_bias;
}

bool gy_memory_find_code(const gy_process_memory_t* memory, uint64_t address, gy_module_t* module) {
  *module = (gy_module_t){.path = {"", 0}};
  uint64_t base = 0;
  gy_string_view_t base_path = {"", 0};
  for (gy_string_view_t remaining = memory->maps.text; remaining.length > 0;) {
    // A line is "start-end permissions offset device inode path".
    gy_string_view_t line = gy_view_take_until(&remaining, '\n');
    uint64_t start = gy_view_take_hexadecimal(&line, '-');
    uint64_t end = gy_view_take_hexadecimal(&line, ' ');
    gy_string_view_t permissions = gy_view_take_until(&line, ' ');
    uint64_t offset = gy_view_take_hexadecimal(&line, ' ');
    gy_view_take_word(&line);
    gy_view_take_word(&line);
    gy_string_view_t path = gy_view_take_until(&line, '\n');
    if (offset == 0 && path.length > 0) {
      base = start;
      base_path = path;
    }
    if (address < start || address >= end)
      continue;
    if (memchr(permissions.start, 'x', permissions.length) == NULL)
      return false;
    if (path.length > 0 && path.length == base_path.length &&
        memcmp(path.start, base_path.start, path.length) == 0 &&
        read_program_headers(memory, base, module))
      module->path = path;
    return true;
  }
  return false;
}
