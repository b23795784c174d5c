/* Runs a job that reports its progress until its timeout cancels it. */
#include <gyre.h>
#include <inttypes.h>

static void count_until_cancelled(gyre_work_t* work) {
  for (uint64_t count = 1; !gyre_work_is_cancelled(work); count++) {
    gyre_work_report_progress(work, count);
    uv_sleep(5);
  }
}

static void print_progress(gyre_work_t* work, uint64_t count) {
  printf("counted to %" PRIu64 "\n", count);
}

static void print_status(gyre_work_t* work, int status) {
  printf("%s\n", uv_err_name(status));
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  gyre_work_t work;
  gyre_work_options_t options = {.progress_cb = print_progress};
  if (gyre_work_queue(loop, &work, &options, count_until_cancelled, print_status) < 0)
    return 1;
  gyre_work_set_timeout(&work, 20);
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
