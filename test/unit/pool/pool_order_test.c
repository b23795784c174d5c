// Tests the order in which jobs start. A pool with one worker also completes them in that order.
// WRAPS: pthread_create __imp__beginthreadex
#include "support/pool_fixture.h"

static void jobs_start_oldest_first_across_classes(void** state) {
  set_pool_size("1");
  block_workers(1);
  // A lookup ends a batch. Jobs 50 to 150 contain no lookup, and span more than one batch.
  char expected[1024] = "";
  for (int i = 1; i < 200; i++) {
    if (i % 5 == 0 && (i < 50 || i > 150))
      queue_mock_job(i, JOB_CLASS_LOOKUP, do_nothing);
    else if (i % 3 == 0)
      queue_mock_job(i, JOB_CLASS_FILE, do_nothing);
    else
      queue_job(i, do_nothing);
    size_t length = strlen(expected);
    assert_true(snprintf(expected + length, sizeof expected - length, " %d", i) > 0);
  }
  release_all_and_run();
  assert_event_log(expected + 1);
}

static void log_stat(uv_fs_t* request) {
  assert_ok(request->result);
  uv_fs_req_cleanup(request);
  log_event("stat");
}

static void log_lookup(uv_getaddrinfo_t* request, int status, struct addrinfo* addresses) {
  assert_ok(status);
  uv_freeaddrinfo(addresses);
  log_event("lookup");
}

static void one_worker_runs_all_requests_in_order_with_no_extra_thread(void** state) {
  skip_without_wraps();
  static uv_fs_t stat_requests[2];
  static uv_getaddrinfo_t lookups[2];
  const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST};
  set_pool_size("1");
  block_workers(1);
  for (int i = 0; i < 2; i++) {
    assert_ok(uv_fs_stat(loop, &stat_requests[i], ".", log_stat));
    assert_ok(uv_getaddrinfo(loop, &lookups[i], log_lookup, "127.0.0.1", NULL, &hints));
    queue_job(1 + i, do_nothing);
  }
  run_loop_for(120);  // More than twice the overflow worker's timeout.
  assert_event_log("");
  release_all_and_run();
  assert_event_log("stat lookup 1 stat lookup 2");
  assert_int_equal(ATOMIC_LOAD(&created_thread_count), 1);
}

static void lookups_occupy_only_half_the_workers(void** state) {
  for (int i = 0; i < 5; i++)
    queue_mock_job(i, JOB_CLASS_LOOKUP, block_until_released);
  queue_job(5, do_nothing);
  RUN_UNTIL(finished_count == 1 && ATOMIC_LOAD(&blocked_count) >= 2);
  run_loop_for(10);
  assert_int_equal(ATOMIC_LOAD(&blocked_count), 2);
  release_all_and_run();
  assert_int_equal(finished_count, 6);
}

static void queue_with_priority(int index, gyre_priority_t priority, uv_work_cb work) {
  assert_ok(
      gyre_pool_queue(gyre_pool_default(), loop, &requests[index], priority, work, log_completion));
}

// Leaves the only worker blocked in job 1, with jobs 2 and 3 in the batch.
static void fill_batch(gyre_priority_t job2_priority, gyre_priority_t job3_priority) {
  set_pool_size("1");
  block_workers(1);
  queue_with_priority(1, GYRE_PRIORITY_HIGH, block_until_released);
  queue_with_priority(2, job2_priority, do_nothing);
  queue_with_priority(3, job3_priority, do_nothing);
  release_jobs(1);
  wait_for_blocked_count(2);
  assert_int_equal(get_batch_length(), 2);
}

static void high_priority_overtakes_a_batch_of_normal_priority(void** state) {
  fill_batch(GYRE_PRIORITY_NORMAL, GYRE_PRIORITY_NORMAL);
  queue_with_priority(4, GYRE_PRIORITY_LOW, do_nothing);
  queue_with_priority(5, GYRE_PRIORITY_NORMAL, do_nothing);
  queue_with_priority(6, GYRE_PRIORITY_HIGH, do_nothing);
  release_all_and_run();
  assert_event_log("1 6 2 3 5 4");
}

static void normal_priority_overtakes_a_batch_of_low_priority(void** state) {
  fill_batch(GYRE_PRIORITY_LOW, GYRE_PRIORITY_LOW);
  queue_job(4, do_nothing);
  release_all_and_run();
  assert_event_log("1 4 2 3");
}

static void file_request_overtakes_only_low_priority_in_a_batch(void** state) {
  fill_batch(GYRE_PRIORITY_NORMAL, GYRE_PRIORITY_LOW);
  queue_mock_job(4, JOB_CLASS_FILE, do_nothing);
  release_all_and_run();
  assert_event_log("1 2 4 3");
}

static void high_priority_stays_behind_high_priority_in_a_batch(void** state) {
  fill_batch(GYRE_PRIORITY_HIGH, GYRE_PRIORITY_LOW);
  queue_with_priority(4, GYRE_PRIORITY_NORMAL, do_nothing);
  queue_with_priority(5, GYRE_PRIORITY_HIGH, do_nothing);
  release_all_and_run();
  assert_event_log("1 2 5 4 3");
}

static void record_worker(uv_work_t* request) {
  *(uv_thread_t*)request->data = uv_thread_self();
}

static void first_serial_jobs_run_on_every_worker(void** state) {
  uv_thread_t workers[4];
  for (int i = 0; i < 4; i++) {
    requests[i].data = &workers[i];
    queue_job(i, record_worker);
    RUN_UNTIL(finished_count == i + 1);
    for (int k = 0; k < i; k++)
      assert_false(uv_thread_equal(&workers[k], &workers[i]));
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(first_serial_jobs_run_on_every_worker),
      POOL_TEST(jobs_start_oldest_first_across_classes),
      POOL_TEST(one_worker_runs_all_requests_in_order_with_no_extra_thread),
      POOL_TEST(lookups_occupy_only_half_the_workers),
      POOL_TEST(high_priority_overtakes_a_batch_of_normal_priority),
      POOL_TEST(normal_priority_overtakes_a_batch_of_low_priority),
      POOL_TEST(file_request_overtakes_only_low_priority_in_a_batch),
      POOL_TEST(high_priority_stays_behind_high_priority_in_a_batch),
  };
  return RUN_TESTS(tests, argc, argv);
}
