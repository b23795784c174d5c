// The process title. It overwrites the memory of `argv`, from which the kernel reads the command
// line. Any thread; `lock` guards `title_storage`.
#include "base/base.h"
#include "base/packed_strings.h"
#include "os/system.h"
#include "os/thread.h"
#include "system/library.h"
#include "system/string_result.h"
#include "unix/system/compat.h"

static uv_once_t lock_once = UV_ONCE_INIT;
static uv_mutex_t lock;

static struct {
  char* buffer;  // NULL until uv_setup_args.
  size_t capacity;
  char** copied_arguments;
} title_storage;

static void reset_lock(void) {
  lock = (uv_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

// A forked child often sets its title, and a thread that held `lock` during the fork does not exist
// in the child, so the child reinitializes the lock.
static void init_lock(void) {
  reset_lock();
  gy_os_register_fork_handlers(NULL, NULL, reset_lock);
}

static void lock_title(void) {
  uv_once(&lock_once, init_lock);
  uv_mutex_lock(&lock);
}

static void release_arguments(void) {
  lock_title();
  gy_free(title_storage.copied_arguments);
  title_storage.copied_arguments = NULL;
  title_storage.buffer = NULL;
  uv_mutex_unlock(&lock);
}

// Returns the size of the leading `arguments` that are adjacent in memory. The kernel stores all of
// them contiguously, but the program may have replaced or reordered some.
static size_t get_contiguous_size(char** arguments, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count && arguments[i] == arguments[0] + size; i++)
    size += strlen(arguments[i]) + 1;
  return size;
}

// Returns a heap copy of `arguments`, and uses their original memory for the title. Returns
// `arguments` if the allocation fails.
static char** relocate_arguments(char** arguments, size_t count) {
  char* end = NULL;
  char** copy = pack_string_list(arguments, count, 0, &end);
  if (copy == NULL)
    return arguments;
  title_storage.buffer = arguments[0];
  title_storage.capacity = get_contiguous_size(arguments, count);
  title_storage.copied_arguments = copy;
  gy_register_shutdown_hook(GLOBAL_PROCESS_TITLE, release_arguments);
  return copy;
}

char** uv_setup_args(int argc, char** argv) {
  if (argc <= 0 || argv == NULL)
    return argv;
  lock_title();
  char** result = title_storage.buffer == NULL ? relocate_arguments(argv, (size_t)argc) : argv;
  uv_mutex_unlock(&lock);
  return result;
}

int gy_os_get_title(char* buffer, size_t size) {
  lock_title();
  int error = UV_ENOBUFS;
  if (title_storage.buffer != NULL)
    error = gy_return_string(title_storage.buffer,
                             strnlen(title_storage.buffer, title_storage.capacity), buffer, &size);
  uv_mutex_unlock(&lock);
  return error;
}

int gy_os_set_title(const char* title) {
  lock_title();
  bool has_storage = title_storage.buffer != NULL;
  if (has_storage) {
    size_t length = strnlen(title, title_storage.capacity - 1);
    memmove(title_storage.buffer, title, length);
    memset(title_storage.buffer + length, 0, title_storage.capacity - length);
    SET_KERNEL_TITLE(title_storage.buffer);
    uv_thread_setname(title_storage.buffer);
  }
  uv_mutex_unlock(&lock);
  return has_storage ? 0 : UV_ENOBUFS;
}
