// Limits an array of uv_buf_t to what one readv or writev call accepts. Any thread.
#ifndef GY_UNIX_SYSTEM_IOVEC_H
#define GY_UNIX_SYSTEM_IOVEC_H

#include "base/base.h"
#include "unix/system/compat.h"

// `iovecs` may point to `truncated`, so the struct must not be moved.
typedef struct {
  struct iovec* iovecs;
  int length;
  struct iovec truncated;  // Replaces a first buffer that alone exceeds MAX_BYTES_PER_CALL.
} gy_io_vector_t;

static inline size_t gy_clamp_io_size(size_t size) {
  return (size_t)min_u64(size, MAX_BYTES_PER_CALL);
}

// Selects a prefix of `bufs` with at most IOV_MAX buffers and MAX_BYTES_PER_CALL bytes.
static inline void gy_io_vector_init(gy_io_vector_t* vector, const uv_buf_t* bufs, unsigned count) {
  vector->iovecs = (struct iovec*)bufs;
  vector->length = count < IOV_MAX ? (int)count : IOV_MAX;
  uint64_t total_size = 0;
  for (int i = 0; MAX_BYTES_PER_CALL != SIZE_MAX && i < vector->length; i++) {
    if (add_saturating(total_size, bufs[i].len) <= MAX_BYTES_PER_CALL) {
      total_size += bufs[i].len;
    } else if (total_size > 0) {
      vector->length = i;
    } else {
      vector->truncated = (struct iovec){bufs[i].base, MAX_BYTES_PER_CALL};
      vector->iovecs = &vector->truncated;
      vector->length = 1;
      return;
    }
  }
}

#endif
