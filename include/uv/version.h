/* Version macros. */
#ifndef GY_UV_VERSION_H
#define GY_UV_VERSION_H

/**
 * The version of the libuv API that these headers declare. `UV_VERSION_HEX` has one byte each for
 * the major, minor and patch numbers, for comparisons in `#if`. `UV_VERSION_SUFFIX` identifies
 * Gyre.
 */
#define UV_VERSION_MAJOR 1
#define UV_VERSION_MINOR 53
#define UV_VERSION_PATCH 0
#define UV_VERSION_IS_RELEASE 1
#define UV_VERSION_SUFFIX "gyre"
#define UV_VERSION_HEX (UV_VERSION_MAJOR * 0x10000 + UV_VERSION_MINOR * 0x100 + UV_VERSION_PATCH)

#endif
