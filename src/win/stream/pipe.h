// Named pipes, for code that creates them or opens streams on them. Loop thread only, except
// gy_pipe_create_pair.
//
// To connect a pipe to a child: create a pair, pass the overlapped server end to gy_os_stream_adopt
// as a `uv_os_sock_t`, and call gy_pipe_set_peer once the child is running.
#ifndef GY_WIN_STREAM_PIPE_H
#define GY_WIN_STREAM_PIPE_H

#include "uv.h"

// Creates two connected, non-inheritable handles. `server_flags` and `client_flags` each combine
// UV_READABLE_PIPE, UV_WRITABLE_PIPE, and UV_NONBLOCK_PIPE for overlapped I/O.
int gy_pipe_create_pair(HANDLE* server, int server_flags, HANDLE* client, int client_flags);

// Records the ID of the peer process, into which an IPC pipe duplicates the sockets that it sends.
void gy_pipe_set_peer(uv_pipe_t* pipe, DWORD process_id);

// Opens a stream of any type on the pipe or socket of `fd`, as gy_os_pipe_open specifies.
int gy_pipe_open_descriptor(uv_stream_t* stream, uv_file fd);

#endif
