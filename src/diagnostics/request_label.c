// gyre_request_set_label. Only a request in flight accepts a label, because only its completion
// removes the label again. Loop thread only.
#include "core/label.h"

// Returns NULL unless `any` is in flight.
static uv_loop_t* get_request_loop(const union uv_any_req* any) {
  const gy_request_node_t* node = &any->req.node;
  switch (any->req.type) {
    case UV_CONNECT:
      return any->connect.handle->connect_request == &any->connect ? any->connect.handle->loop
                                                                   : NULL;
    case UV_SHUTDOWN:
      return any->shutdown.handle->shutdown_request == &any->shutdown ? any->shutdown.handle->loop
                                                                      : NULL;
    case UV_WRITE:
      return list_is_linked(&node->write_link) ? any->write.handle->loop : NULL;
    case UV_UDP_SEND:
      return list_is_linked(&node->send_link) ? any->udp_send.handle->loop : NULL;
    case UV_FS:
      return node->job.message.type != NULL ? any->fs.loop : NULL;
    case UV_WORK:
    case UV_GETADDRINFO:
    case UV_GETNAMEINFO:
    case UV_RANDOM:
      return node->job.message.type != NULL ? any->work.loop : NULL;
    default:
      return NULL;
  }
}

int gyre_request_set_label(uv_req_t* request, const char* label) {
  uv_loop_t* loop = request != NULL ? get_request_loop((const union uv_any_req*)request) : NULL;
  return gy_loop_is_open(loop) ? gy_set_label(loop->core, request, label) : UV_EINVAL;
}
