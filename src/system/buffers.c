// uv_buf_init, and operations on arrays of uv_buf_t. Any thread.
#include "system/buffers.h"

#include "base/base.h"
#include "base/memory.h"

uv_buf_t uv_buf_init(char* base, unsigned int len) {
  return (uv_buf_t){.base = base, .len = len};
}

size_t gy_buffers_get_size(const uv_buf_t* bufs, unsigned count) {
  size_t size = 0;
  for (unsigned i = 0; i < count; i++)
    size += bufs[i].len;
  return size;
}

ssize_t gy_buffers_validate(const uv_buf_t* bufs, unsigned count, unsigned max_count) {
  if (bufs == NULL || count == 0 || count > max_count)
    return UV_EINVAL;
  uint64_t size = 0;
  for (unsigned i = 0; i < count; i++)
    size = add_saturating(size, bufs[i].len);
  return size > SIZE_MAX / 2 ? UV_EINVAL : (ssize_t)size;
}

int gy_buffers_init(gy_buffers_t* buffers, const uv_buf_t* bufs, unsigned count) {
  buffers->next = buffers->inline_bufs;
  buffers->count = 0;
  buffers->allocated = NULL;
  if (count > COUNT_OF(buffers->inline_bufs)) {
    buffers->allocated = gy_malloc(count * sizeof *bufs);
    if (buffers->allocated == NULL)
      return UV_ENOMEM;
    buffers->next = buffers->allocated;
  }
  for (; buffers->count < count; buffers->count++)
    buffers->next[buffers->count] = bufs[buffers->count];
  return 0;
}

void gy_buffers_consume(gy_buffers_t* buffers, size_t size) {
  for (; buffers->count > 0 && buffers->next->len <= size; buffers->count--)
    size -= buffers->next++->len;
  if (size == 0)
    return;
  INVARIANT(buffers->count > 0);
  buffers->next->base += size;
  buffers->next->len -= (gy_buffer_length_t)size;
}

void gy_buffers_release(gy_buffers_t* buffers) {
  gy_free(buffers->allocated);
  buffers->allocated = NULL;
  buffers->count = 0;
}
