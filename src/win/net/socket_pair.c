// Implements uv_socketpair as a TCP connection over the loopback interface. Any thread.
#include <string.h>

#include "win/system/error.h"
#include "win/system/io.h"
#include "win/system/socket.h"

static int open_socket(int protocol, int flags, SOCKET* socket) {
  DWORD overlapped = flags & UV_NONBLOCK_PIPE ? WSA_FLAG_OVERLAPPED : 0;
  *socket =
      WSASocketW(AF_INET, SOCK_STREAM, protocol, NULL, 0, overlapped | WSA_FLAG_NO_HANDLE_INHERIT);
  return gy_check_success(*socket != INVALID_SOCKET);
}

static int get_address(SOCKET socket, struct sockaddr_in* address) {
  int size = sizeof *address;
  return gy_check_success(getsockname(socket, (struct sockaddr*)address, &size) == 0);
}

static int connect_to_listener(SOCKET listener, SOCKET client) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  int error = gy_socket_set_option(listener, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, 1);
  if (error == 0)
    error = gy_socket_bind(listener, (struct sockaddr*)&address, false);
  if (error == 0)
    error = gy_check_success(listen(listener, SOMAXCONN) == 0);
  if (error == 0)
    error = get_address(listener, &address);
  if (error == 0)
    error = gy_check_success(connect(client, (struct sockaddr*)&address, sizeof address) == 0);
  return error;
}

// Any local process may have connected first, so the peer address is checked. The accepted socket
// has the properties of `listener`, except that it is inheritable.
static int accept_client(SOCKET listener, SOCKET client, SOCKET* accepted) {
  struct sockaddr_in expected;
  int error = get_address(client, &expected);
  while (error == 0) {
    struct sockaddr_in peer;
    int size = sizeof peer;
    *accepted = accept(listener, (struct sockaddr*)&peer, &size);
    if (*accepted == INVALID_SOCKET)
      return gy_get_last_error();
    if (peer.sin_port == expected.sin_port && peer.sin_addr.s_addr == expected.sin_addr.s_addr)
      return gy_check_success(SetHandleInformation((HANDLE)*accepted, HANDLE_FLAG_INHERIT, 0));
    closesocket(*accepted);
  }
  return error;
}

int uv_socketpair(int type, int protocol, uv_os_sock_t sockets[2], int first_flags,
                  int second_flags) {
  if (sockets == NULL)
    return UV_EINVAL;
  const int flags[2] = {first_flags, second_flags};
  SOCKET listener = INVALID_SOCKET;
  SOCKET pair[2] = {INVALID_SOCKET, INVALID_SOCKET};
  int error = type == SOCK_STREAM ? gy_winsock_start() : UV_ESOCKTNOSUPPORT;
  if (error == 0)
    error = open_socket(protocol, flags[0], &listener);
  if (error == 0)
    error = open_socket(protocol, flags[1], &pair[1]);
  if (error == 0)
    error = connect_to_listener(listener, pair[1]);
  if (error == 0) {
    gy_inheritance_lock();
    error = accept_client(listener, pair[1], &pair[0]);
    gy_inheritance_unlock();
  }
  for (int i = 0; i < 2 && error == 0; i++)
    error = flags[i] & UV_NONBLOCK_PIPE ? gy_socket_set_nonblocking(pair[i]) : 0;

  closesocket(listener);
  if (error == 0) {
    memcpy(sockets, pair, sizeof pair);
  } else {
    closesocket(pair[0]);
    closesocket(pair[1]);
  }
  return error;
}
