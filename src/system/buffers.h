// Arrays of uv_buf_t that are sent in several partial writes. Any thread, one at a time for each
// gy_buffers_t.
#ifndef GY_SYSTEM_BUFFERS_H
#define GY_SYSTEM_BUFFERS_H

#include <stddef.h>

#include "uv.h"

// A larger count is assumed to be invalid, such as a negative number converted to unsigned. libuv
// also enforces MAX_BUFFER_COUNT, and has no limit for file requests.
enum { MAX_BUFFER_COUNT = 1 << 20, MAX_FILE_BUFFER_COUNT = 1 << 27 };

size_t gy_buffers_get_size(const uv_buf_t* bufs, unsigned count);

// Validates an array that the program passed, and returns its total size in bytes. Returns
// UV_EINVAL if `bufs` is NULL, if `count` is 0 or above `max_count`, or if the total exceeds the
// range of ssize_t.
ssize_t gy_buffers_validate(const uv_buf_t* bufs, unsigned count, unsigned max_count);

// Copies the validated array `bufs`, but not the bytes that it points to. After UV_ENOMEM,
// `buffers` owns no memory.
int gy_buffers_init(gy_buffers_t* buffers, const uv_buf_t* bufs, unsigned count);

// Advances `buffers` past its first `size` bytes and past any empty buffers that follow them.
void gy_buffers_consume(gy_buffers_t* buffers, size_t size);

// Frees the copy of the array and leaves `buffers` empty, so a second call has no effect.
void gy_buffers_release(gy_buffers_t* buffers);

#endif
