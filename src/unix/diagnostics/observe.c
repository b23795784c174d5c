// Implements os/observe.h on POSIX systems. Any thread.
#include "os/observe.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic.h"
#include "unix/system/descriptor.h"

#ifdef __ELF__
#include <link.h>

#include "unix/diagnostics/elf_file.h"

typedef struct {
  uintptr_t function;
  gy_symbol_location_t* location;
  unsigned visited_count;
} module_search_t;

// The dl_iterate_phdr callback. Returns 1 if `module` contains the function. The first module is
// the main executable, whose `dlpi_name` may be empty.
static int search_module(struct dl_phdr_info* module, size_t, void* argument) {
  module_search_t* search = argument;
  gy_symbol_location_t* location = search->location;
  bool is_main_executable = search->visited_count++ == 0;
  location->offset = search->function - module->dlpi_addr;
  for (unsigned i = 0; i < module->dlpi_phnum; i++) {
    if (module->dlpi_phdr[i].p_type != PT_LOAD ||
        location->offset - module->dlpi_phdr[i].p_vaddr >= module->dlpi_phdr[i].p_memsz)
      continue;
    size_t size = sizeof location->module;
    if (is_main_executable)
      uv_exepath(location->module, &size);
    else
      (void)snprintf(location->module, size, "%s", module->dlpi_name);
    return 1;
  }
  return 0;
}

// Most callbacks are static functions, whose names are only in the file's symbol table. dladdr
// resolves only exported symbols.
static void resolve_address(uintptr_t function, gy_symbol_location_t* location) {
  if (gy_os_find_module_without_lock(function, location) ||
      dl_iterate_phdr(search_module, &(module_search_t){function, location, 0}) != 0)
    gy_elf_get_function_name(location->module, location->offset, location->name,
                             sizeof location->name);
}
#else
static void resolve_address(uintptr_t function, gy_symbol_location_t* location) {
  Dl_info info;
  if (dladdr((void*)function, &info) == 0)  // NOLINT(performance-no-int-to-ptr)
    return;
  (void)snprintf(location->module, sizeof location->module, "%s", info.dli_fname);
  location->offset = function - (uintptr_t)info.dli_fbase;
  if (info.dli_sname != NULL && (uintptr_t)info.dli_saddr == function)
    (void)snprintf(location->name, sizeof location->name, "%s", info.dli_sname);
}
#endif

// A program that has mangled C++ names has usually loaded the C++ runtime, which exports
// __cxa_demangle.
static void* demangler_address;  // Atomic.

void gy_os_prepare_symbol_lookup(void) {
  if (ATOMIC_LOAD(&demangler_address) == NULL)
    ATOMIC_STORE(&demangler_address, dlsym(RTLD_DEFAULT, "__cxa_demangle"));
}

static void demangle_name(char name[SYMBOL_NAME_SIZE]) {
  union {
    void* address;
    char* (*call)(const char* name, char* buffer, size_t* size, int* status);
  } demangler = {strncmp(name, "_Z", 2) == 0 ? ATOMIC_LOAD(&demangler_address) : NULL};
  char* demangled = demangler.address != NULL ? demangler.call(name, NULL, NULL, NULL) : NULL;
  if (demangled != NULL)
    (void)snprintf(name, SYMBOL_NAME_SIZE, "%s", demangled);
  free(demangled);
}

void gy_os_locate_function(uintptr_t function, gy_symbol_location_t* location) {
  resolve_address(function, location);
  demangle_name(location->name);
}

enum {
  // New descriptors take the lowest free number. A high one is therefore unlikely to be reused
  // between a check and the write that follows it.
  MIN_RECORDED_DESCRIPTOR = 255,
  // A file offset that distinguishes this open file description from another one with the same
  // inode number, which may have been reused.
  MARKER_OFFSET = 0x47797265,
};

int gy_os_file_record_identity(uv_file* file, gy_file_identity_t* identity) {
  int duplicate = fcntl(*file, F_DUPFD_CLOEXEC, MIN_RECORDED_DESCRIPTOR);
  if (duplicate != -1) {
    gy_fd_close(*file);
    *file = duplicate;
  }
  struct stat status;
  if (fstat(*file, &status) == -1)
    return gy_get_last_error();
  lseek(*file, MARKER_OFFSET, SEEK_SET);  // A device may fail or ignore this.
  *identity = (gy_file_identity_t){(uint64_t)status.st_dev, (uint64_t)status.st_ino,
                                   lseek(*file, 0, SEEK_CUR)};
  return 0;
}

int gy_os_file_check_identity(uv_file file, const gy_file_identity_t* identity) {
  if (lseek(file, 0, SEEK_CUR) != identity->offset)
    return UV_EBADF;
  struct stat status;
  if (fstat(file, &status) == -1)
    return gy_get_last_error();
  bool is_same_file =
      (uint64_t)status.st_dev == identity->device && (uint64_t)status.st_ino == identity->inode;
  return is_same_file ? 0 : UV_EBADF;
}

#ifdef __linux__
#include <sys/auxv.h>

bool gy_os_environment_is_trusted(void) {
  return getauxval(AT_SECURE) == 0;
}
#else
bool gy_os_environment_is_trusted(void) {
  return !issetugid();
}
#endif
