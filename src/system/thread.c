// Thread creation, names, priorities and CPU affinity. These functions validate arguments and call
// os/thread.h. Any thread.
#include "os/thread.h"

#include "base/base.h"
#include "base/memory.h"

// A mask has one byte for each CPU. No kernel supports nearly this many CPUs.
enum { MAX_CPU_MASK_SIZE = 1 << 20 };

void gy_thread_run(gy_thread_start_t* heap_start) {
  gy_thread_start_t start = *heap_start;
  gy_free(heap_start);
  start.entry(start.argument);
}

int uv_thread_create_ex(uv_thread_t* thread, const uv_thread_options_t* options, uv_thread_cb entry,
                        void* argument) {
  bool has_stack_size = options != NULL && (options->flags & UV_THREAD_HAS_STACK_SIZE);
  size_t stack_size = has_stack_size ? options->stack_size : 0;
  if (thread == NULL || entry == NULL || stack_size > SIZE_MAX / 2)
    return UV_EINVAL;
  gy_thread_start_t* start = gy_malloc(sizeof *start);
  if (start == NULL)
    return UV_ENOMEM;
  *start = (gy_thread_start_t){.entry = entry, .argument = argument};
  int error = gy_os_thread_start(thread, stack_size, start);
  if (error < 0)
    gy_free(start);
  return error;
}

int uv_thread_create(uv_thread_t* thread, uv_thread_cb entry, void* argument) {
  return uv_thread_create_ex(thread, NULL, entry, argument);
}

int uv_thread_setname(const char* name) {
  return name == NULL ? UV_EINVAL : gy_os_thread_set_name(name);
}

int uv_thread_getname(uv_thread_t* thread, char* name, size_t size) {
  return name == NULL || size == 0 ? UV_EINVAL : gy_os_thread_get_name(*thread, name, size);
}

int uv_thread_setpriority(uv_thread_t thread, int priority) {
  if (priority < UV_THREAD_PRIORITY_LOWEST || priority > UV_THREAD_PRIORITY_HIGHEST)
    return UV_EINVAL;
  return gy_os_thread_set_priority(thread, priority);
}

int uv_thread_getpriority(uv_thread_t thread, int* priority) {
  return priority == NULL ? UV_EINVAL : gy_os_thread_get_priority(thread, priority);
}

static int validate_cpu_mask(const char* mask, size_t size) {
  int required_size = uv_cpumask_size();
  if (required_size < 0)
    return required_size;
  return mask != NULL && size >= (size_t)required_size && size <= MAX_CPU_MASK_SIZE ? 0 : UV_EINVAL;
}

int uv_thread_getaffinity(uv_thread_t* thread, char* mask, size_t size) {
  int error = validate_cpu_mask(mask, size);
  return error < 0 ? error : gy_os_thread_get_affinity(*thread, mask, size);
}

int uv_thread_setaffinity(uv_thread_t* thread, char* mask, char* old_mask, size_t size) {
  int error = validate_cpu_mask(mask, size);
  return error < 0 ? error : gy_os_thread_set_affinity(*thread, mask, old_mask, size);
}
