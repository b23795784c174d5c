/* Library-wide functions: version, allocator and shutdown. */
#ifndef GY_UV_LIBRARY_H
#define GY_UV_LIBRARY_H

#include "types.h"

/**
 * A replacement for `malloc`.
 *
 * @param size The number of bytes to allocate; never 0.
 * @return A block that is aligned as `malloc` aligns it, or NULL on failure.
 * @thread Any thread, concurrently.
 */
typedef void* (*uv_malloc_func)(size_t size);

/**
 * A replacement for `realloc`.
 *
 * @param block The block to resize, or NULL to allocate a new one.
 * @param size The new size in bytes; never 0.
 * @return The resized block, or NULL on failure, in which case `block` must remain valid.
 * @thread Any thread, concurrently.
 */
typedef void* (*uv_realloc_func)(void* block, size_t size);

/**
 * A replacement for `calloc`.
 *
 * @param count The number of elements; never 0.
 * @param size The size of each element in bytes; never 0.
 * @return A zero-filled block, or NULL on failure.
 * @thread Any thread, concurrently.
 */
typedef void* (*uv_calloc_func)(size_t count, size_t size);

/**
 * A replacement for `free`.
 *
 * @param block A block from one of the other three functions; never NULL.
 * @thread Any thread, concurrently.
 */
typedef void (*uv_free_func)(void* block);

/**
 * Returns the version of the libuv API that the running library implements.
 *
 * @return The major, minor and patch numbers in one byte each, as in `UV_VERSION_HEX`: 0x013500 for
 *     1.53.0.
 * @thread Any thread.
 */
UV_EXTERN unsigned int uv_version(void);

/**
 * Returns the version of the libuv API that the running library implements, with a suffix that
 * identifies Gyre.
 *
 * @return The static string "1.53.0-gyre".
 * @thread Any thread.
 */
UV_EXTERN const char* uv_version_string(void);

/**
 * Makes the library allocate memory through the given functions.
 *
 * Call it before any other function of the library, because a block that was allocated earlier
 * would be passed to the new `free_func`. A failed allocation is reported as `UV_ENOMEM`. Memory
 * that the C library allocates internally, such as resolver results, directory streams and thread
 * stacks, does not use these functions.
 *
 * @param malloc_func The replacement for `malloc`.
 * @param realloc_func The replacement for `realloc`.
 * @param calloc_func The replacement for `calloc`.
 * @param free_func The replacement for `free`.
 * @return 0 on success, or a negative error code.
 * @retval UV_EINVAL An argument is NULL. The allocator is unchanged.
 * @thread Any thread, while no other thread is using the library.
 */
UV_EXTERN int uv_replace_allocator(uv_malloc_func malloc_func, uv_realloc_func realloc_func,
                                   uv_calloc_func calloc_func, uv_free_func free_func);

/**
 * Waits for the default pool's jobs, joins its workers, stops the trace and frees the library's
 * global state. It does not call the jobs' completion callbacks, and does not close loops or pools
 * of `gyre_pool_init`. A second call has no effect.
 *
 * On POSIX systems this also runs automatically at `exit` and when the library is unloaded. On
 * Windows, call it before unloading the library, and not from `DllMain`.
 *
 * @thread Any thread, while no other thread is using the library.
 */
UV_EXTERN void uv_library_shutdown(void);

#endif
