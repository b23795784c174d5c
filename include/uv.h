/* Gyre: the API of libuv 1.53. Include this file, not the topic headers under uv/.
 *
 * A function that can fail returns a negative `UV_E*` error code. Each entry lists the codes that
 * have a specific meaning for it; one that makes a system call can also return that call's error. A
 * pointer argument must not be NULL unless its description allows it, or an error is listed for it.
 * "The loop's thread" is the thread that runs the loop, or between calls of `uv_run` the one thread
 * that is using it. Callbacks run on that thread unless their description names another.
 *
 * The caller allocates loops, handles and requests, and must not move or free one while it is in
 * use. Struct members marked private, and names that start with `gy_` or `GY_`, may change in any
 * release.
 */
#ifndef UV_H
#define UV_H

/* System headers come first, outside the C linkage block. */
#include "uv/platform.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "uv/any.h"
#include "uv/async.h"
#include "uv/clock.h"
#include "uv/dl.h"
#include "uv/dns.h"
#include "uv/environment.h"
#include "uv/errno.h"
#include "uv/fs.h"
#include "uv/fs_watch.h"
#include "uv/handle.h"
#include "uv/inet.h"
#include "uv/library.h"
#include "uv/loop.h"
#include "uv/machine.h"
#include "uv/os.h"
#include "uv/phase.h"
#include "uv/pipe.h"
#include "uv/poll.h"
#include "uv/process.h"
#include "uv/random.h"
#include "uv/request.h"
#include "uv/signal.h"
#include "uv/stream.h"
#include "uv/tcp.h"
#include "uv/thread.h"
#include "uv/timer.h"
#include "uv/tty.h"
#include "uv/udp.h"
#include "uv/user.h"
#include "uv/utf.h"
#include "uv/version.h"
#include "uv/work.h"

#ifdef __cplusplus
}
#endif

#endif
