// uv_getaddrinfo and uv_getnameinfo: synchronous without a callback, and otherwise on the thread
// pool. From submission until its callback, a request belongs to a worker thread, which reads only
// the request's own copies of the arguments.
#include "os/dns.h"

#include <string.h>

#include "base/idna.h"
#include "base/memory.h"
#include "core/callback.h"
#include "os/socket.h"
#include "pool/job.h"

// A copy of the arguments of uv_getaddrinfo. Each pointer is NULL or points into this allocation.
typedef struct gy_dns_query_s {
  const char* host;
  const char* service;
  const struct addrinfo* hints;
  struct addrinfo hints_copy;
  char strings[];
} query_t;

static int get_callback_status(int job_status, int result) {
  return job_status == UV_ECANCELED ? UV_EAI_CANCELED : result;
}

// Returns the size of `string` including its NUL terminator, or 0 for NULL.
static size_t get_string_size(const char* string) {
  return string != NULL ? strlen(string) + 1 : 0;
}

// Copies the four input members of `hints` and zeroes the others: some resolvers fail unless those
// are zero, and callers often leave them uninitialized. Returns `copy`, or NULL if `hints` is NULL.
static const struct addrinfo* copy_hints(struct addrinfo* copy, const struct addrinfo* hints) {
  if (hints == NULL)
    return NULL;
  *copy = (struct addrinfo){.ai_flags = hints->ai_flags,
                            .ai_family = hints->ai_family,
                            .ai_socktype = hints->ai_socktype,
                            .ai_protocol = hints->ai_protocol};
  return copy;
}

static query_t* copy_query(const char* host, const char* service, const struct addrinfo* hints) {
  size_t host_size = get_string_size(host);
  size_t service_size = get_string_size(service);
  query_t* query = gy_calloc(1, sizeof *query + host_size + service_size);
  if (query == NULL)
    return NULL;
  if (host != NULL)
    query->host = memcpy(query->strings, host, host_size);
  if (service != NULL)
    query->service = memcpy(query->strings + host_size, service, service_size);
  query->hints = copy_hints(&query->hints_copy, hints);
  return query;
}

static void run_getaddrinfo(uv_req_t* job) {
  uv_getaddrinfo_t* request = (uv_getaddrinfo_t*)job;
  const query_t* query = request->query;
  request->result =
      gy_os_getaddrinfo(query->host, query->service, query->hints, &request->addrinfo);
}

static void complete_getaddrinfo(uv_req_t* job, int status) {
  uv_getaddrinfo_t* request = (uv_getaddrinfo_t*)job;
  gy_free(request->query);
  INVOKE_CALLBACK(request->loop, request->cb, request, get_callback_status(status, request->result),
                  request->addrinfo);
}

int uv_getaddrinfo(uv_loop_t* loop, uv_getaddrinfo_t* request, uv_getaddrinfo_cb callback,
                   const char* host, const char* service, const struct addrinfo* hints) {
  static const gy_job_type_t job_type = {
      {gy_job_deliver}, JOB_CLASS_LOOKUP, run_getaddrinfo, complete_getaddrinfo};
  if (request == NULL)
    return UV_EINVAL;
  *request = (uv_getaddrinfo_t){
      .data = request->data, .type = UV_GETADDRINFO, .loop = loop, .cb = callback};
  gy_job_mark_unqueued((uv_req_t*)request);
  if ((host == NULL && service == NULL) || (callback != NULL && loop == NULL))
    return UV_EINVAL;
  char ascii_host[HOST_NAME_CAPACITY];
  if (host != NULL && !gy_idna_to_ascii(host, ascii_host))
    return UV_EINVAL;
  host = host != NULL ? ascii_host : NULL;
  if (callback == NULL) {
    struct addrinfo copy;
    return gy_os_getaddrinfo(host, service, copy_hints(&copy, hints), &request->addrinfo);
  }

  request->query = copy_query(host, service, hints);
  if (request->query == NULL)
    return UV_ENOMEM;
  int error = gy_job_submit((uv_req_t*)request, &job_type);
  if (error < 0)
    gy_free(request->query);
  return error;
}

static void run_getnameinfo(uv_req_t* job) {
  uv_getnameinfo_t* request = (uv_getnameinfo_t*)job;
  request->result = gy_os_getnameinfo(request);
}

static void complete_getnameinfo(uv_req_t* job, int status) {
  uv_getnameinfo_t* request = (uv_getnameinfo_t*)job;
  status = get_callback_status(status, request->result);
  INVOKE_CALLBACK(request->loop, request->cb, request, status, status == 0 ? request->host : NULL,
                  status == 0 ? request->service : NULL);
}

int uv_getnameinfo(uv_loop_t* loop, uv_getnameinfo_t* request, uv_getnameinfo_cb callback,
                   const struct sockaddr* address, int flags) {
  static const gy_job_type_t job_type = {
      {gy_job_deliver}, JOB_CLASS_LOOKUP, run_getnameinfo, complete_getnameinfo};
  if (request == NULL)
    return UV_EINVAL;
  *request = (uv_getnameinfo_t){
      .data = request->data, .type = UV_GETNAMEINFO, .loop = loop, .cb = callback, .flags = flags};
  gy_job_mark_unqueued((uv_req_t*)request);
  socklen_t size = gy_get_ip_address_size(address);
  if (size == 0 || (callback != NULL && loop == NULL))
    return UV_EINVAL;
  memcpy(&request->address, address, size);
  return callback == NULL ? gy_os_getnameinfo(request)
                          : gy_job_submit((uv_req_t*)request, &job_type);
}
