/* Counts the library's calls of malloc. */
#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

static atomic_uint allocation_count;

static void* allocate_counted(size_t size) {
  allocation_count++;
  return malloc(size);
}

int main(void) {
  uv_loop_t loop = {0};
  if (uv_replace_allocator(allocate_counted, realloc, calloc, free) < 0)
    return 1;
  if (uv_loop_init(&loop) < 0 || uv_loop_close(&loop) < 0)
    return 1;
  printf("%s called malloc %u times\n", uv_version_string(), atomic_load(&allocation_count));
  uv_library_shutdown();
  return 0;
}
