// Reads this process's memory and finds its modules through /proc. Unlike the dynamic loader's
// functions this takes no lock, and unlike a pointer it cannot fault if a module is unloaded. One
// thread at a time for each gy_process_memory_t.
#ifndef GY_UNIX_DIAGNOSTICS_LINUX_PROCESS_MEMORY_H
#define GY_UNIX_DIAGNOSTICS_LINUX_PROCESS_MEMORY_H

#include "unix/system/linux/procfs.h"

typedef struct {
  int fd;
  gy_kernel_file_t maps;
} gy_process_memory_t;

// Call gy_memory_close afterwards, even after an error.
int gy_memory_open(gy_process_memory_t* memory);
void gy_memory_close(gy_process_memory_t* memory);

// Returns how many of the `size` bytes at `address` it could read.
size_t gy_memory_read(const gy_process_memory_t* memory, uint64_t address, void* bytes,
                      size_t size);

// Like gy_view_take_until, and returns the value of the hexadecimal digits before `separator`.
uint64_t gy_view_take_hexadecimal(gy_string_view_t* line, char separator);

typedef struct {
  gy_string_view_t path;
  uint64_t load_bias;    // What the loader has added to the addresses in the file.
  uint64_t frame_index;  // The address of .eh_frame_hdr, or 0.
} gy_module_t;

// Returns false unless `address` is in executable memory. `module->path` is empty if that memory is
// not part of an ELF file, as generated code is not.
bool gy_memory_find_code(const gy_process_memory_t* memory, uint64_t address, gy_module_t* module);

#endif
