// Socket functions shared by TCP and UDP. Any thread.
#include "win/system/socket.h"

#include <string.h>

#include "win/system/error.h"
#include "win/system/io.h"

static int startup_error;

static void start_winsock(void) {
  WSADATA data;
  startup_error = gy_translate_win32_error((DWORD)WSAStartup(MAKEWORD(2, 2), &data));
}

int gy_winsock_start(void) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, start_winsock);
  return startup_error;
}

int gy_socket_set_nonblocking(SOCKET socket) {
  u_long enable = 1;
  return gy_check_success(ioctlsocket(socket, FIONBIO, &enable) == 0);
}

static int create_socket(int family, int type, int protocol, WSAPROTOCOL_INFOW* protocol_info,
                         SOCKET* socket) {
  int error = gy_winsock_start();
  if (error < 0)
    return error;
  *socket = WSASocketW(family, type, protocol, protocol_info, 0,
                       WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
  if (*socket == INVALID_SOCKET)
    return gy_get_last_error();
  error = gy_socket_set_nonblocking(*socket);
  if (error < 0) {
    closesocket(*socket);
    *socket = INVALID_SOCKET;
  }
  return error;
}

int gy_socket_create(int family, int type, SOCKET* socket) {
  return create_socket(family, type, 0, NULL, socket);
}

int gy_socket_import(WSAPROTOCOL_INFOW* protocol_info, SOCKET* socket) {
  int error = create_socket(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO,
                            protocol_info, socket);
  if (error == 0)  // The sender created the handle, so WSA_FLAG_NO_HANDLE_INHERIT had no effect.
    SetHandleInformation((HANDLE)*socket, HANDLE_FLAG_INHERIT, 0);
  return error;
}

int gy_socket_prepare(SOCKET socket) {
  if (socket == INVALID_SOCKET)
    return UV_EBADF;
  int type = 0;  // The value is unused: the call only checks that the handle is a socket.
  int error = gy_socket_get_option(socket, SOL_SOCKET, SO_TYPE, &type);
  if (error == 0 && !gy_is_overlapped((HANDLE)socket))
    return UV_EINVAL;
  return error < 0 ? error : gy_socket_set_nonblocking(socket);
}

int gy_socket_set_raw_option(SOCKET socket, int level, int name, const void* value, int size) {
  return gy_check_success(setsockopt(socket, level, name, value, size) == 0);
}

int gy_socket_set_option(SOCKET socket, int level, int name, int value) {
  return gy_socket_set_raw_option(socket, level, name, &value, sizeof value);
}

int gy_socket_get_option(SOCKET socket, int level, int name, int* value) {
  int size = sizeof *value;
  *value = 0;  // Some options write only the first byte.
  return gy_check_success(getsockopt(socket, level, name, (char*)value, &size) == 0);
}

int gy_socket_ioctl(SOCKET socket, DWORD code, const void* input, DWORD input_size, void* output,
                    DWORD output_size) {
  DWORD size = 0;
  return gy_check_success(WSAIoctl(socket, code, (void*)input, input_size, output, output_size,
                                   &size, NULL, NULL) == 0);
}

DWORD gy_socket_get_operation_error(const gy_io_t* io, gy_operation_t* operation) {
  // A call that failed synchronously already has a Winsock error, and may not have stored an
  // NTSTATUS.
  bool is_from_status =
      operation->error != ERROR_SUCCESS &&
      operation->error == gy_error_from_ntstatus((LONG)operation->overlapped.Internal);
  if (!is_from_status || io->handle == INVALID_HANDLE_VALUE)
    return operation->error;
  DWORD size = 0;
  DWORD flags = 0;
  WSAGetOverlappedResult(gy_io_get_socket(io), &operation->overlapped, &size, FALSE, &flags);
  return (DWORD)WSAGetLastError();
}

int gy_socket_get_family(SOCKET socket) {
  WSAPROTOCOL_INFOW protocol;
  int size = sizeof protocol;
  bool succeeded = getsockopt(socket, SOL_SOCKET, SO_PROTOCOL_INFOW, (char*)&protocol, &size) == 0;
  return succeeded ? protocol.iAddressFamily : AF_UNSPEC;
}

bool gy_socket_is_bound(SOCKET socket) {
  struct sockaddr_storage address;
  int size = sizeof address;
  return getsockname(socket, (struct sockaddr*)&address, &size) == 0 ||
         WSAGetLastError() != WSAEINVAL;
}

int gy_socket_bind(SOCKET socket, const struct sockaddr* address, bool is_ipv6_only) {
  // The result is ignored: the call fails on a host without IPv4, and on a socket that bind will
  // reject.
  if (address->sa_family == AF_INET6)
    gy_socket_set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, is_ipv6_only);
  return gy_check_success(bind(socket, address, gy_get_ip_address_size(address)) == 0);
}

static gy_ip_address_t get_wildcard_address(SOCKET socket) {
  return (gy_ip_address_t){.v6 = {.sin6_family = (short)gy_socket_get_family(socket)}};
}

int gy_socket_ensure_bound(SOCKET socket) {
  if (gy_socket_is_bound(socket))
    return 0;
  gy_ip_address_t wildcard = get_wildcard_address(socket);
  return gy_socket_bind(socket, &wildcard.any, false);
}

gy_ip_address_t gy_resolve_wildcard_address(const struct sockaddr* address) {
  gy_ip_address_t copy = {.v6 = {0}};
  memcpy(&copy, address, gy_get_ip_address_size(address));
  if (copy.any.sa_family == AF_INET && copy.v4.sin_addr.s_addr == INADDR_ANY)
    copy.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  else if (copy.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&copy.v6.sin6_addr))
    copy.v6.sin6_addr.s6_addr[15] = 1;
  return copy;
}

int gy_os_get_fileno(const gy_io_t* io, uv_os_fd_t* fd) {
  if (io->handle == INVALID_HANDLE_VALUE)
    return UV_EBADF;
  *fd = io->handle;
  return 0;
}

// Winsock fails for an unbound socket and does not truncate an address, so both cases are emulated.
int gy_os_socket_get_address(const gy_io_t* io, gy_socket_endpoint_t endpoint,
                             struct sockaddr* address, int* size) {
  if (io->handle == INVALID_HANDLE_VALUE)
    return UV_EBADF;
  if (address == NULL || size == NULL || *size < 0)
    return UV_EINVAL;
  SOCKET socket = gy_io_get_socket(io);
  union {
    struct sockaddr_storage storage;
    gy_ip_address_t ip;
  } stored_address;
  int length = sizeof stored_address;
  int result = endpoint == SOCKET_LOCAL ? getsockname(socket, &stored_address.ip.any, &length)
                                        : getpeername(socket, &stored_address.ip.any, &length);
  if (result != 0) {
    if (endpoint != SOCKET_LOCAL || WSAGetLastError() != WSAEINVAL)
      return gy_get_last_error();
    stored_address.ip = get_wildcard_address(socket);
    length = gy_get_ip_address_size(&stored_address.ip.any);
  }
  memcpy(address, &stored_address, length < *size ? length : *size);
  *size = length;
  return 0;
}

int gy_os_socket_get_or_set_buffer_size(const gy_io_t* io, gy_socket_buffer_t buffer, int* size) {
  if (io->handle == INVALID_HANDLE_VALUE)
    return UV_EBADF;
  int name = buffer == SOCKET_SEND_BUFFER ? SO_SNDBUF : SO_RCVBUF;
  int error = *size == 0 ? gy_socket_get_option(gy_io_get_socket(io), SOL_SOCKET, name, size)
                         : gy_socket_set_option(gy_io_get_socket(io), SOL_SOCKET, name, *size);
  return error == UV_ENOTSOCK ? UV_ENOTSUP : error;  // A pipe's buffer sizes are fixed.
}

int gy_os_socket_enable_reuseport(const gy_io_t* io) {
  (void)io;
  return UV_ENOTSUP;
}

// `socket` may also be a pipe handle, because a pipe server's connections use the same type.
void gy_os_socket_close_unowned(uv_os_sock_t socket) {
  int error = gy_check_success(closesocket(socket) == 0);
  if (error == UV_ENOTSOCK) {
    CloseHandle((HANDLE)socket);
  } else if (error == UV_EAGAIN) {
    // The program set SO_LINGER, so the socket is still open. With SO_DONTLINGER, the system sends
    // the remaining data in the background.
    gy_socket_set_option(socket, SOL_SOCKET, SO_DONTLINGER, 1);
    closesocket(socket);
  }
}
