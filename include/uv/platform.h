/* Platform types and constants.
 *
 * uv.h includes the definitions for either POSIX systems or Windows, and the system headers that
 * programs written for libuv expect. The names are the same on every platform, but the underlying
 * types, the values and the order of the members of `uv_buf_t` differ.
 */
#ifndef GY_UV_PLATFORM_H
#define GY_UV_PLATFORM_H

#include <errno.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef _WIN32
#include "win.h"
#include "win_fs.h"
#else
#include "unix.h"
#include "unix_fs.h"
#endif

#endif
