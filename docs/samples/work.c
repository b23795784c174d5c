/* Computes a sum on a worker thread, and prints it on the loop's thread. */
#include <uv.h>

static void compute_sum(uv_work_t* request) {
  long* sum = request->data;
  for (long i = 1; i <= 1000; i++)
    *sum += i;
}

static void print_sum(uv_work_t* request, int status) {
  if (status == 0)
    printf("sum: %ld\n", *(long*)request->data);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  long sum = 0;
  uv_work_t request = {.data = &sum};
  if (uv_queue_work(loop, &request, compute_sum, print_sum) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) < 0;
}
