// Streams on sockets. Loop thread only.
#ifndef GY_WIN_STREAM_TCP_H
#define GY_WIN_STREAM_TCP_H

#include "uv.h"

// Opens a stream of any type on an overlapped, non-blocking socket.
void gy_tcp_attach(uv_stream_t* stream, SOCKET socket);

// Binds and listens. Skips each step that this process, or one that shares the socket, has done.
int gy_tcp_listen(uv_stream_t* stream, int backlog);

// Applies the options that were deferred during a connect. Call it when the connect completes.
void gy_tcp_apply_deferred_options(uv_stream_t* stream);

#endif
