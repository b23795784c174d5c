/* Unions of all handle types and of all request types. */
#ifndef GY_UV_ANY_H
#define GY_UV_ANY_H

#include "async.h"
#include "dns.h"
#include "fs.h"
#include "fs_watch.h"
#include "phase.h"
#include "pipe.h"
#include "poll.h"
#include "process.h"
#include "random.h"
#include "signal.h"
#include "tcp.h"
#include "timer.h"
#include "tty.h"
#include "udp.h"
#include "work.h"

#define GY_DECLARE_MEMBER(constant, name) uv_##name##_t name;

/** Storage with the size and alignment for a handle of any type. */
union uv_any_handle {
  UV_HANDLE_TYPE_MAP(GY_DECLARE_MEMBER)
};

/** Storage with the size and alignment for a request of any type. */
union uv_any_req {
  UV_REQ_TYPE_MAP(GY_DECLARE_MEMBER)
};

#endif
