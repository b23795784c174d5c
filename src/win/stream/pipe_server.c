// The stream driver for pipe servers. Loop thread only.
//
// A server is a set of instances of one pipe name, each of which becomes a connection. `io.handle`
// is the first instance; once the server listens, it is borrowed from the newest acceptor.
// `io.state` is the name in UTF-16.
#include "os/pipe.h"

#include <aclapi.h>

#include "base/memory.h"
#include "stream/stream.h"
#include "win/stream/listener.h"
#include "win/stream/pipe_internal.h"
#include "win/system/error.h"

enum { MIN_BACKLOG = 4, MAX_BACKLOG = 32, MAX_INSTANCES = 1024 };

static HANDLE create_instance(const wchar_t* name, DWORD flags) {
  return CreateNamedPipeW(name, PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | WRITE_DAC | flags,
                          PIPE_TYPE_BYTE, PIPE_UNLIMITED_INSTANCES, PIPE_BUFFER_BYTES,
                          PIPE_BUFFER_BYTES, 0, NULL);
}

// The pending instances are the backlog. A client that finds none must wait and retry, which is
// slower.
static int start_listening(uv_stream_t* stream, int backlog) {
  int count = stream->extra.pipe.pending_instances;
  if (count <= 0)
    count = backlog < MIN_BACKLOG ? MIN_BACKLOG : (int)min_u64(backlog, MAX_BACKLOG);
  return gy_listener_start(stream, (unsigned)min_u64(count, MAX_INSTANCES));
}

static void start_accept(uv_stream_t* stream, gy_acceptor_t* acceptor) {
  gy_operation_t* operation = &acceptor->operation;
  HANDLE instance = acceptor->is_initial_accept ? stream->io_watcher.handle
                                                : create_instance(stream->io_watcher.state, 0);
  acceptor->is_initial_accept = false;
  stream->io_watcher.handle = acceptor->connection = instance;
  if (instance == INVALID_HANDLE_VALUE) {
    gy_operation_complete(operation, GetLastError(), 0);
    return;
  }
  // The instance is not associated with this loop's port, because another loop may get the
  // connection.
  gy_io_t unassociated_io = {.handle = instance, .completion_route = ROUTE_EVENT};
  if (gy_operation_prepare_io(operation, &unassociated_io))
    gy_operation_on_submit(operation, ConnectNamedPipe(instance, &operation->overlapped));
}

// A client may have connected before ConnectNamedPipe (ERROR_PIPE_CONNECTED), and may even have
// written and closed its end (ERROR_NO_DATA).
static int finish_accept(uv_stream_t* stream, gy_acceptor_t* acceptor) {
  (void)stream;
  DWORD error = acceptor->operation.error;
  return error == ERROR_PIPE_CONNECTED || error == ERROR_NO_DATA ? 0
                                                                 : gy_translate_win32_error(error);
}

static void close_server(uv_stream_t* stream) {
  gy_io_close(&stream->io_watcher);
  gy_free(stream->io_watcher.state);
}

static const gy_driver_t server_driver = {
    .close = close_server,
    .listen = start_listening,
    .start_accept = start_accept,
    .finish_accept = finish_accept,
};

static int get_bind_error(void) {
  int error = gy_get_last_error();
  if (error == UV_EPERM || error == UV_EBUSY)
    return UV_EADDRINUSE;
  // UV_ENOENT means that the name is not in the named pipe file system.
  return error == UV_ENOENT ? UV_EACCES : error;
}

int gy_os_pipe_bind(uv_pipe_t* pipe, const char* name, size_t length) {
  wchar_t* wide_name = NULL;
  int error = gy_pipe_set_name(pipe, name, length, &wide_name);
  if (error < 0)
    return error;
  HANDLE first_instance = create_instance(wide_name, FILE_FLAG_FIRST_PIPE_INSTANCE);
  if (first_instance == INVALID_HANDLE_VALUE) {
    error = get_bind_error();
    gy_free(wide_name);
    gy_os_pipe_unbind(pipe);
    return error;
  }
  gy_stream_attach(AS_STREAM(pipe), &server_driver, first_instance, wide_name);
  return 0;
}

// All instances share one DACL. FILE_GENERIC_WRITE includes the right to create instances, but must
// be granted whole because clients request it.
int gy_os_pipe_grant_access(uv_pipe_t* pipe, int access) {
  SID everyone = {SID_REVISION, 1, {SECURITY_WORLD_SID_AUTHORITY}, {SECURITY_WORLD_RID}};
  EXPLICIT_ACCESS_W grant = {
      .grfAccessPermissions =
          (access & UV_READABLE ? FILE_GENERIC_READ | FILE_WRITE_ATTRIBUTES : 0) |
          (access & UV_WRITABLE ? FILE_GENERIC_WRITE | FILE_READ_ATTRIBUTES : 0),
      .grfAccessMode = GRANT_ACCESS,
      .Trustee = {.TrusteeForm = TRUSTEE_IS_SID, .ptstrName = (void*)&everyone}};
  PSECURITY_DESCRIPTOR descriptor = NULL;
  ACL* old_acl = NULL;
  ACL* new_acl = NULL;
  DWORD error = GetSecurityInfo(pipe->io_watcher.handle, SE_KERNEL_OBJECT,
                                DACL_SECURITY_INFORMATION, NULL, NULL, &old_acl, NULL, &descriptor);
  bool has_dacl = error == ERROR_SUCCESS && old_acl != NULL;
  if (has_dacl)
    error = SetEntriesInAclW(1, &grant, old_acl, &new_acl);
  if (has_dacl && error == ERROR_SUCCESS) {
    error = SetSecurityInfo(pipe->io_watcher.handle, SE_KERNEL_OBJECT, DACL_SECURITY_INFORMATION,
                            NULL, NULL, new_acl, NULL);
  }
  LocalFree(new_acl);
  LocalFree(descriptor);
  return gy_translate_win32_error(error);
}
