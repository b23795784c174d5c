// The jobs of pool_fixture.h, as gyre_work_t requests.
#ifndef TEST_SUPPORT_WORK_FIXTURE_H
#define TEST_SUPPORT_WORK_FIXTURE_H

#include "support/pool_fixture.h"

static gyre_work_t jobs[MAX_REQUEST_COUNT];

static inline void run_nothing(gyre_work_t* work) {
}

static inline void run_until_released(gyre_work_t* work) {
  block_until_released(NULL);
}

static inline void run_until_cancelled(gyre_work_t* work) {
  ATOMIC_ADD(&blocked_count, 1);
  while (!gyre_work_is_cancelled(work))
    gy_os_thread_sleep(NS_PER_MS);
}

// Logs the index of `work` in `jobs`, and its status unless that is 0.
static inline void log_work(gyre_work_t* work, int status) {
  log_event("%d%s%s", (int)(work - jobs), status < 0 ? "-" : "",
            status < 0 ? uv_err_name(status) : "");
  finished_count++;
}

// Queues `jobs[index]` on `pool` if that is open, and otherwise on the default pool.
static inline int queue_work(int index, gyre_serial_queue_t* queue, gyre_work_cb work_cb) {
  gyre_work_options_t options = {.pool = pool.state != NULL ? &pool : NULL, .serial_queue = queue};
  return gyre_work_queue(loop, &jobs[index], &options, work_cb, log_work);
}

#endif
