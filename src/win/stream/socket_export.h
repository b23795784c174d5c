// Duplicates a socket into another process. Any thread.
#ifndef GY_WIN_STREAM_SOCKET_EXPORT_H
#define GY_WIN_STREAM_SOCKET_EXPORT_H

#include "uv.h"

// Duplicates `socket` into the process `process_id`, which passes `protocol_info` to
// gy_socket_import.
int gy_socket_export(SOCKET socket, DWORD process_id, WSAPROTOCOL_INFOW* protocol_info);

#endif
