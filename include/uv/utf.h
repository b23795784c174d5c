/* Conversion between UTF-16 and WTF-8.
 *
 * WTF-8 is a superset of UTF-8 that also encodes unpaired surrogates, so every Windows file name
 * converts without loss. UTF-16 code units are in the host's byte order.
 */
#ifndef GY_UV_UTF_H
#define GY_UV_UTF_H

#include "types.h"

/**
 * Computes the length of a UTF-16 string after conversion to WTF-8.
 *
 * @param utf16 The string. NULL counts as empty.
 * @param unit_count The number of code units in `utf16`, or -1 if it is NUL-terminated.
 * @return The length in bytes, excluding a terminating NUL.
 * @thread Any thread.
 */
UV_EXTERN size_t uv_utf16_length_as_wtf8(const uint16_t* utf16, ssize_t unit_count);

/**
 * Converts a UTF-16 string to NUL-terminated WTF-8.
 *
 * If `wtf8` is NULL, only the length is computed. If `*wtf8` is NULL, it receives a new block that
 * the caller must free with `free`, or with the function given to `uv_replace_allocator`. Otherwise
 * `*wtf8` is the caller's buffer of `*length + 1` bytes.
 *
 * @param utf16 The string; may be NULL if `unit_count` is 0.
 * @param unit_count The number of code units in `utf16`, or -1 if it is NUL-terminated.
 * @param wtf8 The destination, as described above.
 * @param length On input, the capacity of the caller's buffer excluding the NUL. On output, the
 *     length of the complete result in bytes, excluding the NUL. It may be NULL unless the caller
 *     supplies a buffer.
 * @return 0 on success, or a negative error code.
 * @retval UV_ENOBUFS The caller's buffer is too small. It holds a NUL-terminated prefix, which can
 *     end inside a multi-byte sequence, and `*length` is the required capacity.
 * @retval UV_ENOMEM Memory allocation failed.
 * @retval UV_EINVAL `utf16` is NULL and `unit_count` is not 0, or the caller supplied a buffer and
 *     `length` is NULL.
 * @thread Any thread.
 */
UV_EXTERN int uv_utf16_to_wtf8(const uint16_t* utf16, ssize_t unit_count, char** wtf8,
                               size_t* length);

/**
 * Validates a WTF-8 string, and computes its length after conversion to UTF-16.
 *
 * @param wtf8 The NUL-terminated string.
 * @return The number of code units including the terminating NUL, or -1 if `wtf8` is NULL or not
 *     valid WTF-8.
 * @thread Any thread.
 */
UV_EXTERN ssize_t uv_wtf8_length_as_utf16(const char* wtf8);

/**
 * Converts a WTF-8 string to NUL-terminated UTF-16. The result is truncated at the first invalid
 * sequence, or at the last whole code point that fits.
 *
 * @param wtf8 The NUL-terminated string. NULL counts as empty.
 * @param utf16 Receives the result. If it is NULL, nothing is written.
 * @param unit_count The capacity of `utf16` in code units, including the NUL.
 *     `uv_wtf8_length_as_utf16` returns the required value. If it is 0, nothing is written.
 * @thread Any thread.
 */
UV_EXTERN void uv_wtf8_to_utf16(const char* wtf8, uint16_t* utf16, size_t unit_count);

#endif
