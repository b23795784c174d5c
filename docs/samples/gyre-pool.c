/* Runs a high-priority job on a dedicated pool, and reads the pool's statistics. */
#include <gyre.h>
#include <inttypes.h>

static void run_job(uv_work_t* request) {
  uv_sleep(5);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  if (loop == NULL)
    return 1;
  gyre_pool_t pool = {0};
  uv_work_t request;
  if (gyre_pool_init(&pool, 2) < 0)
    return 1;
  if (gyre_pool_queue(&pool, loop, &request, GYRE_PRIORITY_HIGH, run_job, NULL) < 0)
    return 1;
  uv_run(loop, UV_RUN_DEFAULT);

  gyre_pool_figures_t stats;
  if (gyre_pool_figures(&pool, &stats) < 0)
    return 1;
  printf("%" PRIu64 " job ran for %" PRIu64 " ns\n", stats.finished, stats.run_ns);
  return gyre_pool_close(&pool) < 0 || uv_loop_close(loop) < 0;
}
