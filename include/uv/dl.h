/* Loading shared libraries at run time.
 *
 * These functions return -1 on failure instead of a `UV_E*` code, and `uv_dlerror` describes the
 * failure.
 */
#ifndef GY_UV_DL_H
#define GY_UV_DL_H

#include "types.h"

/** A loaded library and its last error message. The caller allocates it. */
typedef struct {
  /* Private. */
  void* handle;
  char* errmsg;
} uv_lib_t;

/**
 * Loads a shared library, with `dlopen` and `RTLD_LAZY` on POSIX systems. It blocks while the
 * library is read and its constructors run.
 *
 * Call `uv_dlclose` afterwards even if the call fails, because `library` then owns an error
 * message.
 *
 * @param path The library's file name in UTF-8, or NULL for the main program. A name without a
 *     directory is looked up in the system's library search path.
 * @param library The object to initialize. Its previous contents are overwritten.
 * @return 0 on success, or -1 on failure.
 * @thread Any thread, while no other thread is using `library`.
 */
UV_EXTERN int uv_dlopen(const char* path, uv_lib_t* library);

/**
 * Releases the reference to the library, and frees the error message. Addresses from `uv_dlsym`
 * become invalid if this unloads the library. A second call has no effect.
 *
 * @param library An object that was passed to `uv_dlopen`.
 * @thread Any thread, while no other thread is using `library`.
 */
UV_EXTERN void uv_dlclose(uv_lib_t* library);

/**
 * Looks up an exported symbol. It fails if the symbol is not found, if `library` is not open, or if
 * `name` or `address` is NULL.
 *
 * @param library An object that was passed to `uv_dlopen`.
 * @param name The symbol's name.
 * @param address Receives the symbol's address, which is valid until `uv_dlclose`. On POSIX systems
 *     a symbol's address can be NULL, so test the return value.
 * @return 0 on success, or -1 on failure.
 * @thread Any thread, while no other thread is using `library`.
 */
UV_EXTERN int uv_dlsym(uv_lib_t* library, const char* name, void** address);

/**
 * Describes the failure of the last `uv_dlopen` or `uv_dlsym` on `library`.
 *
 * @param library An object that was passed to `uv_dlopen`.
 * @return The message, or "no error" if that call succeeded. `library` owns the string, which is
 *     valid until the next `uv_dlopen`, `uv_dlsym` or `uv_dlclose` on it.
 * @thread Any thread, while no other thread is using `library`.
 */
UV_EXTERN const char* uv_dlerror(const uv_lib_t* library);

#endif
