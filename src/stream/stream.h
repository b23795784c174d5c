// The state machine that TCP, pipe and TTY handles share. Loop thread only.
#ifndef GY_STREAM_STREAM_H
#define GY_STREAM_STREAM_H

#include "core/handle.h"

// Bits of a stream's `flags`.
enum {
  STREAM_LISTENING = HANDLE_FIRST_TYPE_FLAG << 0,
  STREAM_SINGLE_ACCEPT = HANDLE_FIRST_TYPE_FLAG << 1,
  STREAM_WRITE_FAILED = HANDLE_FIRST_TYPE_FLAG << 2,
  STREAM_IPV6_ONLY = HANDLE_FIRST_TYPE_FLAG << 3,
  // This bit and higher ones are defined by the TCP, pipe or TTY handle.
  STREAM_FIRST_SUBTYPE_FLAG = HANDLE_FIRST_TYPE_FLAG << 4,
};

#define AS_STREAM(stream) ((uv_stream_t*)(stream))

static inline bool gy_stream_is_ipc_pipe(const uv_stream_t* stream) {
  return stream->type == UV_NAMED_PIPE && ((const uv_pipe_t*)stream)->ipc;
}

// The `ops` of each stream type use these four functions, directly or through a wrapper.
void gy_stream_close(uv_handle_t* handle);
bool gy_stream_finish_close(uv_handle_t* handle);
void gy_stream_run_deferred(uv_handle_t* handle);
gy_io_t* gy_stream_get_io(uv_handle_t* handle);

void gy_stream_init(uv_loop_t* loop, uv_stream_t* stream, uv_handle_type type,
                    const gy_handle_ops_t* ops);

// Transfers ownership of `socket`, a non-blocking socket that the library created, to the stream,
// and sets `access_flags`, a combination of HANDLE_READABLE and HANDLE_WRITABLE. Returns UV_EBUSY
// if the stream is already open, or UV_ENOMEM; the caller then still owns `socket`.
int gy_stream_adopt(uv_stream_t* stream, uv_os_sock_t socket, unsigned access_flags);

#endif
