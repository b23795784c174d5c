// uv_random. Loop thread only if there is a callback, and otherwise any thread.
#include "os/random.h"

#include "core/callback.h"
#include "pool/job.h"

static void fill_buffer(uv_req_t* base) {
  uv_random_t* request = (uv_random_t*)base;
  request->result = gy_os_random_fill(request->buffer, request->size);
}

static void finish_request(uv_req_t* base, int status) {
  uv_random_t* request = (uv_random_t*)base;
  INVOKE_CALLBACK(request->loop, request->callback, request, status < 0 ? status : request->result,
                  request->buffer, request->size);
}

int uv_random(uv_loop_t* loop, uv_random_t* request, void* buffer, size_t size, unsigned int flags,
              uv_random_cb callback) {
  static const gy_job_type_t random_type = {
      {gy_job_deliver}, JOB_CLASS_USER, fill_buffer, finish_request};
  if (size > INT32_MAX)
    return UV_E2BIG;
  if (flags != 0 || (buffer == NULL && size > 0))
    return UV_EINVAL;
  if (callback == NULL)
    return gy_os_random_fill(buffer, size);
  if (loop == NULL || request == NULL)
    return UV_EINVAL;
  request->type = UV_RANDOM;
  request->loop = loop;
  request->callback = callback;
  request->buffer = buffer;
  request->size = size;
  return gy_job_submit((uv_req_t*)request, &random_type);
}
