/* Name resolution with the system's resolver.
 *
 * With a callback, a lookup runs on the thread pool, and lookups occupy at most half of its
 * workers. The caller owns the request and keeps it valid until the callback runs. With a NULL
 * callback, the lookup blocks the calling thread and needs no loop.
 */
#ifndef GY_UV_DNS_H
#define GY_UV_DNS_H

#include "request.h"

/**
 * Receives the result of `uv_getaddrinfo`. The callback may free or reuse `request`.
 *
 * @param request The completed request.
 * @param status 0, or a `UV_EAI_*` code as listed for `uv_getaddrinfo`. If getaddrinfo(3) returns
 *   `EAI_SYSTEM`, it is the `UV_E*` code of `errno`.
 * @param addresses The list of addresses, which the caller frees with `uv_freeaddrinfo`. NULL
 *   unless `status` is 0.
 * @retval UV_EAI_CANCELED The request was cancelled by `uv_cancel`.
 * @thread The loop's thread.
 */
typedef void (*uv_getaddrinfo_cb)(uv_getaddrinfo_t* request, int status,
                                  struct addrinfo* addresses);

/**
 * Receives the result of `uv_getnameinfo`. Both strings are stored in `request`, and are valid
 * until it is freed or reused.
 *
 * @param request The completed request.
 * @param status 0, or a `UV_EAI_*` code as listed for `uv_getnameinfo`. If getnameinfo(3) returns
 *   `EAI_SYSTEM`, it is the `UV_E*` code of `errno`.
 * @param host The host name, or NULL unless `status` is 0.
 * @param service The service name, or NULL unless `status` is 0.
 * @retval UV_EAI_CANCELED The request was cancelled by `uv_cancel`.
 * @thread The loop's thread.
 */
typedef void (*uv_getnameinfo_cb)(uv_getnameinfo_t* request, int status, const char* host,
                                  const char* service);

/** A request that resolves a host name and a service name to socket addresses. */
struct uv_getaddrinfo_s {
  GY_REQUEST_FIELDS
  uv_loop_t* loop; /* Read-only: the `loop` argument of `uv_getaddrinfo`. */
  /* Private. */
  uv_getaddrinfo_cb cb;
  struct gy_dns_query_s* query; /* A copy of the arguments, which the worker reads. */
  int result;
  void* reserved[6];
  /* Read-only: the list of addresses, or NULL. The caller frees it with `uv_freeaddrinfo`. */
  struct addrinfo* addrinfo;
  /* Private. */
  void* reserved_end;
};

/**
 * A request that resolves a socket address to a host name and a service name. The array sizes are
 * `NI_MAXHOST` and `NI_MAXSERV`, which libc does not define in a strict C mode.
 */
struct uv_getnameinfo_s {
  GY_REQUEST_FIELDS
  uv_loop_t* loop; /* Read-only: the `loop` argument of `uv_getnameinfo`. */
  /* Private. */
  uv_getnameinfo_cb cb;
  struct sockaddr_storage address;
  int flags;
  int result;
  int reserved[9];
  /* Read-only: the NUL-terminated results of a successful lookup. */
  char host[1025];
  char service[32];
  /* Private. */
  int reserved_end;
};

/**
 * Resolves `host` and `service` to a list of socket addresses, with getaddrinfo(3). Labels of
 * `host` that are not ASCII are encoded in Punycode first, with their case unchanged.
 *
 * The arguments are copied. After success `request->addrinfo` is the list, which the caller frees
 * with `uv_freeaddrinfo`. The `UV_EAI_*` errors are passed to `callback` if there is one.
 *
 * @param loop The loop that runs `callback`. May be NULL if `callback` is NULL.
 * @param request The request. It needs no initialization, and `request->data` is preserved.
 * @param callback Receives the result, or NULL to resolve synchronously.
 * @param host A host name in UTF-8, or a numeric address. May be NULL if `service` is not.
 * @param service A service name or a decimal port number. May be NULL if `host` is not.
 * @param hints Restricts the results, or NULL. Only `ai_flags`, `ai_family`, `ai_socktype` and
 *   `ai_protocol` are read.
 * @return Without `callback`, 0 or the lookup's error. With `callback`, 0 if the request was
 *   submitted; after an error `callback` does not run.
 * @retval UV_EINVAL `request` is NULL; `host` and `service` are both NULL; `callback` is given
 *   without `loop`; or `host` is empty, is not valid UTF-8, or exceeds 255 bytes when encoded.
 * @retval UV_ENOMEM The arguments could not be copied.
 * @retval UV_EAGAIN No worker thread could be started.
 * @retval UV_EAI_NONAME `host` or `service` is unknown, or is not numeric although `hints` requires
 *   that.
 * @retval UV_EAI_AGAIN The name server reported a temporary failure or did not respond.
 * @retval UV_EAI_SERVICE `service` is not available for the socket type.
 * @retval UV_EAI_BADFLAGS `hints->ai_flags` is invalid.
 * @retval UV_EAI_FAMILY `hints->ai_family` is not supported.
 * @retval UV_EAI_FAIL The name server reported a permanent failure, or the resolver's error has no
 *   `UV_EAI_*` equivalent.
 * @thread With `callback`, the loop's thread. Without it, any thread.
 */
UV_EXTERN int uv_getaddrinfo(uv_loop_t* loop, uv_getaddrinfo_t* request, uv_getaddrinfo_cb callback,
                             const char* host, const char* service, const struct addrinfo* hints);

/**
 * Frees a list of addresses that `uv_getaddrinfo` produced.
 *
 * @param addresses The head of the list, or NULL, which does nothing.
 * @thread Any thread.
 */
UV_EXTERN void uv_freeaddrinfo(struct addrinfo* addresses);

/**
 * Resolves a socket address to a host name and a service name, with getnameinfo(3).
 *
 * After success the names are in `request->host` and `request->service`; there is nothing to free.
 * The `UV_EAI_*` errors are passed to `callback` if there is one.
 *
 * @param loop The loop that runs `callback`. May be NULL if `callback` is NULL.
 * @param request The request. It needs no initialization, and `request->data` is preserved.
 * @param callback Receives the result, or NULL to resolve synchronously.
 * @param address An `AF_INET` or `AF_INET6` address. It is copied.
 * @param flags The `NI_*` flags of getnameinfo(3), such as `NI_NUMERICHOST`, or 0.
 * @return Without `callback`, 0 or the lookup's error. With `callback`, 0 if the request was
 *   submitted; after an error `callback` does not run.
 * @retval UV_EINVAL `request` or `address` is NULL, `address` has another family, or `callback` is
 *   given without `loop`.
 * @retval UV_EAGAIN No worker thread could be started.
 * @retval UV_EAI_NONAME `flags` includes `NI_NAMEREQD` and the address has no name.
 * @retval UV_EAI_AGAIN The name server reported a temporary failure or did not respond.
 * @retval UV_EAI_BADFLAGS `flags` is invalid.
 * @thread With `callback`, the loop's thread. Without it, any thread.
 */
UV_EXTERN int uv_getnameinfo(uv_loop_t* loop, uv_getnameinfo_t* request, uv_getnameinfo_cb callback,
                             const struct sockaddr* address, int flags);

#endif
