// Async handles. Each embeds one message, and sends coalesce while `pending` is set.
//
// The sender that sets `pending` posts the message, and does not access the handle after that.
// Only the loop's thread clears it.
#include "core/callback.h"
#include "core/handle.h"
#include "os/thread.h"

enum { IDLE, PENDING };

static void deliver_async(gy_message_t* message) {
  uv_async_t* async = CONTAINER_OF(message, uv_async_t, message);
  message->link.previous = NULL;
  async->loop->core->wait.has_received_async = true;
  // An exchange, not a store: it also makes the writes of coalesced senders visible.
  ATOMIC_EXCHANGE(&async->pending, IDLE);
  if (async->async_cb != NULL)
    INVOKE_CALLBACK(async->loop, async->async_cb, async);
}

// Senders write only the link's `next`; draining sets its `previous`.
static bool is_drained(const uv_async_t* async) {
  return async->message.link.previous != NULL;
}

static void close_async(uv_handle_t* handle) {
  uv_async_t* async = (uv_async_t*)handle;
  // `pending` stays set from now on, so later sends post nothing.
  if (ATOMIC_EXCHANGE(&async->pending, PENDING) == IDLE)
    return;
  // A sender has set `pending`, but may not have finished pushing the message.
  gy_message_queue_t* queue = &async->loop->core->messages;
  for (gy_message_queue_drain(queue); !is_drained(async); gy_message_queue_drain(queue))
    gy_os_thread_yield();
  list_remove(&async->message.link);
}

// A send from before the fork is delivered only in the parent.
static int discard_inherited_send(uv_handle_t* handle) {
  uv_async_t* async = (uv_async_t*)handle;
  if (is_drained(async))
    list_remove(&async->message.link);
  async->message.link.previous = NULL;
  ATOMIC_STORE(&async->pending, IDLE);
  return 0;
}

int uv_async_init(uv_loop_t* loop, uv_async_t* async, uv_async_cb callback) {
  static const gy_handle_ops_t ops = {.close = close_async, .after_fork = discard_inherited_send};
  static const gy_message_type_t message_type = {deliver_async};
  gy_handle_init(loop, AS_HANDLE(async), UV_ASYNC, &ops);
  async->pending = IDLE;
  async->async_cb = callback;
  async->message = (gy_message_t){.type = &message_type};
  gy_handle_activate(AS_HANDLE(async));
  return 0;
}

int uv_async_send(uv_async_t* async) {
  if (ATOMIC_EXCHANGE(&async->pending, PENDING) == IDLE)
    gy_message_post(async->loop->core, &async->message);
  return 0;
}
