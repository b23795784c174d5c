// A client program that runs one job in the pool and prints the versions of the loaded library.
#include <gyre.h>
#include <stdio.h>
#include <uv.h>

static void run_job(uv_work_t* job) {
  job->data = "done";
}

static void on_job_done(uv_work_t* job, int status) {
  printf("%s %d %s %s\n", (char*)job->data, status, uv_version_string(), gyre_version_string());
}

int main(void) {
  uv_work_t job;
  uv_loop_t* loop = uv_default_loop();
  return loop == NULL || uv_queue_work(loop, &job, run_job, on_job_done) != 0 ||
         uv_run(loop, UV_RUN_DEFAULT) != 0 || uv_loop_close(loop) != 0;
}
