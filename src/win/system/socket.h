// Winsock sockets. Any thread.
#ifndef GY_WIN_SYSTEM_SOCKET_H
#define GY_WIN_SYSTEM_SOCKET_H

#include "os/socket.h"

static inline SOCKET gy_io_get_socket(const gy_io_t* io) {
  return (SOCKET)io->handle;
}

// Initializes Winsock once. Call it before any Winsock function; later calls are cheap.
int gy_winsock_start(void);

// These two functions create a socket that is overlapped, non-blocking and not inheritable.
int gy_socket_create(int family, int type, SOCKET* socket);
int gy_socket_import(WSAPROTOCOL_INFOW* protocol_info, SOCKET* socket);

// Makes a socket from the program non-blocking. Returns UV_ENOTSOCK for another kind of handle, and
// UV_EINVAL if the socket is not overlapped.
int gy_socket_prepare(SOCKET socket);

int gy_socket_set_nonblocking(SOCKET socket);
int gy_socket_set_option(SOCKET socket, int level, int name, int value);
int gy_socket_set_raw_option(SOCKET socket, int level, int name, const void* value, int size);
int gy_socket_get_option(SOCKET socket, int level, int name, int* value);

// Calls WSAIoctl with a control code that completes synchronously.
int gy_socket_ioctl(SOCKET socket, DWORD code, const void* input, DWORD input_size, void* output,
                    DWORD output_size);

// Returns the error of a completed socket operation, as Winsock translates its NTSTATUS.
// `operation->error` is the Win32 translation, which is intended for files: it would report a
// connection that a firewall blocked as UV_EPERM.
DWORD gy_socket_get_operation_error(const gy_io_t* io, gy_operation_t* operation);

// Returns AF_UNSPEC for an invalid socket.
int gy_socket_get_family(SOCKET socket);

bool gy_socket_is_bound(SOCKET socket);

// As on other systems, an IPv6 socket is dual-stack unless `is_ipv6_only` is set.
int gy_socket_bind(SOCKET socket, const struct sockaddr* address, bool is_ipv6_only);

// Binds an unbound socket to an ephemeral port, as other systems do implicitly.
int gy_socket_ensure_bound(SOCKET socket);

// Returns a copy of the destination `address` in which the wildcard address is replaced with the
// loopback address, as other systems interpret it.
gy_ip_address_t gy_resolve_wildcard_address(const struct sockaddr* address);

#endif
