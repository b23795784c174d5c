/* Tries to cancel a request. Its callback is called whether or not that succeeds. */
#include <uv.h>

static void run_job(uv_work_t* request) {
  uv_sleep(10);
}

static void on_job_done(uv_work_t* request, int status) {
  printf("%s: %s\n", (const char*)request->data, status == UV_ECANCELED ? "cancelled" : "ran");
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  uv_work_t request = {.data = "job 1"};
  if (uv_queue_work(loop, &request, run_job, on_job_done) < 0)
    return 1;
  int error = uv_cancel((uv_req_t*)&request);
  if (error < 0 && error != UV_EBUSY) /* UV_EBUSY: a worker has already started the job. */
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
