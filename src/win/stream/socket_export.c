// Duplicates a socket into another process. Any thread.
//
// The duplicate from WSADuplicateSocketW is inheritable until the receiver imports it, and a child
// started in that interval would keep the connection open. The socket is therefore duplicated in
// this process and then moved. That requires the duplicate's handle, which Microsoft's provider
// stores in `dwProviderReserved`. With any other provider, WSADuplicateSocketW targets the receiver
// directly.
#include "win/stream/socket_export.h"

#include "win/system/error.h"
#include "win/system/io.h"
#include "win/system/module.h"
#include "win/system/process_handle.h"
#include "win/system/socket.h"

static int duplicate_socket(DWORD process_id, SOCKET socket, WSAPROTOCOL_INFOW* protocol_info) {
  return gy_check_success(WSADuplicateSocketW(socket, process_id, protocol_info) == 0);
}

static HANDLE get_duplicate_handle(const WSAPROTOCOL_INFOW* protocol_info) {
  return ULongToHandle(protocol_info->dwProviderReserved);
}

static bool is_same_object(HANDLE first, HANDLE second) {
  typedef BOOL(WINAPI * compare_t)(HANDLE first, HANDLE second);
  compare_t compare = (compare_t)gy_find_system_function(L"kernelbase.dll", "CompareObjectHandles");
  return compare != NULL && compare(first, second);
}

static int move_to_process(HANDLE process, WSAPROTOCOL_INFOW* protocol_info) {
  HANDLE target_handle = NULL;
  BOOL succeeded =
      DuplicateHandle(GetCurrentProcess(), get_duplicate_handle(protocol_info), process,
                      &target_handle, 0, FALSE, DUPLICATE_SAME_ACCESS | DUPLICATE_CLOSE_SOURCE);
  protocol_info->dwProviderReserved = HandleToULong(target_handle);
  return gy_check_success(succeeded);
}

// Returns UV_ENOTSUP if the provider does not store the handle in `dwProviderReserved`.
static int duplicate_and_move(HANDLE process, SOCKET socket, WSAPROTOCOL_INFOW* protocol_info) {
  int error = duplicate_socket(GetCurrentProcessId(), socket, protocol_info);
  if (error < 0)
    return error;
  if (is_same_object(get_duplicate_handle(protocol_info), (HANDLE)socket))
    return move_to_process(process, protocol_info);
  SOCKET unused_socket = INVALID_SOCKET;
  if (gy_socket_import(protocol_info, &unused_socket) == 0)
    gy_os_socket_close_unowned(unused_socket);
  return UV_ENOTSUP;
}

int gy_socket_export(SOCKET socket, DWORD process_id, WSAPROTOCOL_INFOW* protocol_info) {
  HANDLE process = NULL;
  int error = gy_open_process((uv_pid_t)process_id, PROCESS_DUP_HANDLE, &process);
  if (error < 0)
    return error;
  gy_inheritance_lock();
  error = duplicate_and_move(process, socket, protocol_info);
  gy_inheritance_unlock();
  CloseHandle(process);
  return error == UV_ENOTSUP ? duplicate_socket(process_id, socket, protocol_info) : error;
}
