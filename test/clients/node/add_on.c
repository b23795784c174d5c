// A native add-on that queues a job on Node.js's loop, and prints the libuv version from the job's
// completion callback.
#include <stdio.h>
#include <uv.h>

// The two declarations of Node-API that this uses, with its handles as plain pointers.
int napi_get_uv_event_loop(void* environment, uv_loop_t** loop);
void* napi_register_module_v1(void* environment, void* exports);

static void run_job(uv_work_t* job) {
  job->data = (void*)uv_version_string();
}

static void on_job_done(uv_work_t* job, int status) {
  printf("%s %d\n", (const char*)job->data, status);
}

void* napi_register_module_v1(void* environment, void* exports) {
  static uv_work_t job;
  uv_loop_t* loop = NULL;
  if (napi_get_uv_event_loop(environment, &loop) == 0)
    uv_queue_work(loop, &job, run_job, on_job_done);
  return exports;
}
