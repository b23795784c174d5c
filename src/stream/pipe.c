// Pipe handles: streams over Unix domain sockets, pipes and Windows named pipes. Loop thread only.
#include "os/pipe.h"

#include <string.h>

#include "core/callback.h"
#include "core/request.h"
#include "stream/stream_internal.h"
#include "system/string_result.h"

static void close_pipe(uv_handle_t* handle) {
  // Unlink the name first: once the socket is closed, another process may bind the same name.
  gy_os_pipe_unbind((uv_pipe_t*)handle);
  gy_stream_close(handle);
}

static int adopt_socket(uv_handle_t* handle, uv_os_sock_t socket) {
  return gy_stream_adopt(AS_STREAM(handle), socket, HANDLE_READABLE | HANDLE_WRITABLE);
}

static const gy_handle_ops_t pipe_ops = {
    .close = close_pipe,
    .finish_close = gy_stream_finish_close,
    .run_deferred = gy_stream_run_deferred,
    .get_io = gy_stream_get_io,
    .adopt = adopt_socket,
};

int uv_pipe_init(uv_loop_t* loop, uv_pipe_t* pipe, int ipc) {
  gy_stream_init(loop, AS_STREAM(pipe), UV_NAMED_PIPE, &pipe_ops);
  pipe->ipc = ipc;
  pipe->pipe_fname = NULL;
  return 0;
}

int uv_pipe_open(uv_pipe_t* pipe, uv_file fd) {
  return gy_handle_is_closing(AS_HANDLE(pipe)) ? UV_EINVAL : gy_os_pipe_open(pipe, fd);
}

static bool is_valid_name_and_flags(const char* name, size_t length, unsigned flags) {
  return name != NULL && !(flags & ~(unsigned)UV_PIPE_NO_TRUNCATE) &&
         gy_os_pipe_name_is_valid(name, length);
}

int uv_pipe_bind2(uv_pipe_t* pipe, const char* name, size_t length, unsigned int flags) {
  if (!is_valid_name_and_flags(name, length, flags) || gy_handle_is_closing(AS_HANDLE(pipe)) ||
      gy_os_stream_is_open(AS_STREAM(pipe)))
    return UV_EINVAL;
  int error = gy_os_pipe_bind(pipe, name, length);
  if (error == 0)
    pipe->flags |= HANDLE_BOUND;
  return error;
}

static size_t get_name_length(const char* name) {
  return name != NULL ? strlen(name) : 0;
}

int uv_pipe_bind(uv_pipe_t* pipe, const char* name) {
  return uv_pipe_bind2(pipe, name, get_name_length(name), 0);
}

int uv_pipe_connect2(uv_connect_t* request, uv_pipe_t* pipe, const char* name, size_t length,
                     unsigned int flags, uv_connect_cb callback) {
  if (length == 0 || !is_valid_name_and_flags(name, length, flags))
    return UV_EINVAL;
  int error = gy_stream_check_connect(request, AS_STREAM(pipe));
  if (error < 0)
    return error;
  int status = gy_os_pipe_connect(pipe, name, length);
  if (status == 0)
    pipe->flags |= HANDLE_READABLE | HANDLE_WRITABLE;
  gy_stream_begin_connect(request, AS_STREAM(pipe), callback, status);
  return 0;
}

static void report_rejected_connect(gy_message_t* message) {
  uv_connect_t* request = CONTAINER_OF(message, uv_connect_t, node.message);
  uv_handle_t* handle = AS_HANDLE(request->handle);
  gy_request_complete(handle->loop, request);
  gy_handle_end_operation(handle);
  if (request->cb != NULL)
    INVOKE_CALLBACK(handle->loop, request->cb, request, request->status);
}

void uv_pipe_connect(uv_connect_t* request, uv_pipe_t* pipe, const char* name,
                     uv_connect_cb callback) {
  int error = uv_pipe_connect2(request, pipe, name, get_name_length(name), 0, callback);
  if (error == 0 || request == NULL)
    return;
  // The stream may be closing or have another connect in progress, so the error is delivered
  // through the loop's message queue.
  static const gy_message_type_t message_type = {report_rejected_connect};
  *request = (uv_connect_t){.data = request->data,
                            .type = UV_CONNECT,
                            .status = error,
                            .node.message.type = &message_type,
                            .cb = callback,
                            .handle = AS_STREAM(pipe)};
  gy_handle_begin_operation(AS_HANDLE(pipe));
  gy_request_begin(pipe->loop);
  gy_message_post(pipe->loop->core, &request->node.message);
}

static int get_name(const uv_pipe_t* pipe, gy_socket_endpoint_t end, char* buffer, size_t* size) {
  if (!is_valid_buffer(buffer, size))
    return UV_EINVAL;
  char name[PIPE_NAME_SIZE];
  int result = gy_os_pipe_get_name(pipe, end, name);
  if (result < 0) {
    *size = 0;
    return result;
  }
  size_t length = (size_t)result;
  bool is_abstract = length > 0 && name[0] == '\0';
  if (!is_abstract || length < *size)
    return gy_return_string(name, length, buffer, size);

  // An abstract name is not NUL-terminated, so a buffer of exactly `length` bytes is sufficient.
  bool is_size_sufficient = length == *size;
  if (is_size_sufficient)
    memcpy(buffer, name, length);
  *size = length;
  return is_size_sufficient ? 0 : UV_ENOBUFS;
}

int uv_pipe_getsockname(const uv_pipe_t* pipe, char* buffer, size_t* size) {
  return get_name(pipe, SOCKET_LOCAL, buffer, size);
}

int uv_pipe_getpeername(const uv_pipe_t* pipe, char* buffer, size_t* size) {
  return get_name(pipe, SOCKET_PEER, buffer, size);
}

void uv_pipe_pending_instances(uv_pipe_t* pipe, int count) {
  pipe->extra.pipe.pending_instances = count;
}

int uv_pipe_pending_count(uv_pipe_t* pipe) {
  return pipe->ipc ? (int)gy_stream_count_pending_sockets(AS_STREAM(pipe)) : 0;
}

uv_handle_type uv_pipe_pending_type(uv_pipe_t* pipe) {
  if (uv_pipe_pending_count(pipe) == 0)
    return UV_UNKNOWN_HANDLE;
  return gy_os_socket_get_handle_type(
      pipe->pending_sockets->sockets[pipe->pending_sockets->first_index]);
}

int uv_pipe_chmod(uv_pipe_t* pipe, int flags) {
  if (pipe == NULL || !gy_os_stream_is_open(AS_STREAM(pipe)))
    return UV_EBADF;
  if (flags == 0 || (flags & ~(UV_READABLE | UV_WRITABLE)))
    return UV_EINVAL;
  return gy_os_pipe_grant_access(pipe, flags);
}
