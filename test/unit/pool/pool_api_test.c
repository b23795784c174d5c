// Tests gyre_pool_t: separate pools, priorities, resizing and statistics.
// WRAPS: pthread_create __imp__beginthreadex
#include "support/pool_fixture.h"
#include "support/random.h"

enum { IN_FLIGHT_COUNT = 8 };

static int queue_with_priority(gyre_pool_t* target_pool, int index, gyre_priority_t priority,
                               uv_work_cb work) {
  return gyre_pool_queue(target_pool, loop, &requests[index], priority, work, log_completion);
}

static void queue_blocking_jobs(gyre_pool_t* target_pool, int count, int running_count) {
  for (int i = 0; i < count; i++)
    assert_ok(queue_with_priority(target_pool, i, GYRE_PRIORITY_NORMAL, block_until_released));
  RUN_UNTIL(ATOMIC_LOAD(&blocked_count) == running_count);
}

static gyre_pool_figures_t get_stats(gyre_pool_t* target_pool) {
  gyre_pool_figures_t stats;
  assert_ok(gyre_pool_figures(target_pool, &stats));
  return stats;
}

static void full_pool_does_not_delay_another(void** state) {
  assert_ok(gyre_pool_init(&pool, 2));
  queue_blocking_jobs(&pool, 3, 2);
  assert_ok(uv_queue_work(loop, &requests[7], do_nothing, log_completion));
  RUN_UNTIL(finished_count == 1);
  assert_event_log("7");
  assert_int_equal(ATOMIC_LOAD(&blocked_count), 2);
  release_all_and_run();
  assert_int_equal(finished_count, 4);
}

static void jobs_start_by_priority_then_in_fifo_order(void** state) {
  assert_ok(gyre_pool_init(&pool, 1));
  queue_blocking_jobs(&pool, 1, 1);
  for (int i = 1; i <= 6; i++)
    assert_ok(queue_with_priority(&pool, i, (gyre_priority_t)((i - 1) % 3 - 1), do_nothing));
  release_all_and_run();
  assert_event_log("0 3 6 2 5 1 4");
}

static void high_priority_job_overtakes_a_backlog_in_the_default_pool(void** state) {
  assert_ok(gyre_pool_resize(gyre_pool_default(), 1));
  queue_blocking_jobs(gyre_pool_default(), 3, 1);
  uv_sem_post(&release_semaphore);
  RUN_UNTIL(ATOMIC_LOAD(&blocked_count) == 2);
  assert_ok(queue_with_priority(gyre_pool_default(), 3, GYRE_PRIORITY_HIGH, do_nothing));
  release_all_and_run();
  assert_event_log("0 1 3 2");
}

static void close_returns_ebusy_until_every_callback_has_run(void** state) {
  assert_ok(gyre_pool_init(&pool, 1));
  queue_blocking_jobs(&pool, 2, 1);
  assert_status(gyre_pool_close(&pool), UV_EBUSY);
  assert_status(uv_cancel(REQUEST(&requests[0])), UV_EBUSY);
  assert_ok(uv_cancel(REQUEST(&requests[1])));
  assert_status(gyre_pool_close(&pool), UV_EBUSY);
  release_all_and_run();
  assert_event_log("1-cancelled 0");
  assert_ok(gyre_pool_close(&pool));
  assert_status(uv_cancel(REQUEST(&requests[0])), UV_EBUSY);
  assert_status(queue_with_priority(&pool, 0, GYRE_PRIORITY_NORMAL, do_nothing), UV_EINVAL);
}

static void close_pool(uv_work_t* request, int status) {
  log_event("%s", gyre_pool_close(&pool) == 0 ? "closed" : "busy");
}

static void last_callback_can_close_the_pool(void** state) {
  assert_ok(gyre_pool_init(&pool, 3));
  for (int i = 0; i < 2; i++)
    assert_ok(gyre_pool_queue(&pool, loop, &requests[i], 0, do_nothing, close_pool));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("busy closed");
}

static void growing_starts_queued_jobs_and_shrinking_waits_for_running_jobs(void** state) {
  gyre_pool_t* default_pool = gyre_pool_default();
  assert_int_equal(get_stats(default_pool).size, 4);
  queue_blocking_jobs(default_pool, 8, 4);
  assert_ok(gyre_pool_resize(default_pool, 6));
  RUN_UNTIL(ATOMIC_LOAD(&blocked_count) == 6);

  assert_ok(gyre_pool_resize(default_pool, 1));
  assert_int_equal(get_stats(default_pool).size, 6);
  release_jobs(6);
  RUN_UNTIL(finished_count == 6 && ATOMIC_LOAD(&blocked_count) == 7);
  gyre_pool_figures_t stats = get_stats(default_pool);
  assert_int_equal(stats.size, 1);
  assert_int_equal(stats.busy, 1);
  assert_int_equal(stats.queued, 1);
  release_all_and_run();
  assert_int_equal(finished_count, 8);
}

static void resize_and_queue_again(uv_work_t* request, int status) {
  assert_ok(status);
  if (++finished_count % 16 == 0)
    assert_ok(gyre_pool_resize(&pool, 1 + (unsigned)finished_count / 16 * 7 % 5));
  if ((size_t)finished_count + IN_FLIGHT_COUNT <= scale_iteration_count(3000))
    assert_ok(gyre_pool_queue(&pool, loop, request, 0, do_nothing, resize_and_queue_again));
}

static void resize_under_load_completes_every_job(void** state) {
  assert_ok(gyre_pool_init(&pool, 2));
  for (size_t i = 0; i < IN_FLIGHT_COUNT; i++)
    assert_ok(gyre_pool_queue(&pool, loop, &requests[i], 0, do_nothing, resize_and_queue_again));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(finished_count, scale_iteration_count(3000));
  assert_int_equal(get_stats(&pool).finished, finished_count);
}

static void stats_count_queued_and_running_jobs(void** state) {
  assert_ok(gyre_pool_init(&pool, 1));
  uint64_t start_ns = uv_hrtime();
  queue_blocking_jobs(&pool, 3, 1);
  gyre_pool_figures_t stats = get_stats(&pool);
  assert_int_equal(stats.busy, 1);
  assert_int_equal(stats.queued, 2);
  assert_int_equal(stats.finished, 0);
  uv_sleep(10);
  release_all_and_run();

  stats = get_stats(&pool);
  assert_int_equal(stats.busy, 0);
  assert_int_equal(stats.queued, 0);
  assert_int_equal(stats.finished, 3);
  assert_in_range(stats.longest_run_ns, 10 * NS_PER_MS, stats.run_ns);
  assert_in_range(stats.longest_wait_ns, 10 * NS_PER_MS, uv_hrtime() - start_ns);
  assert_in_range(stats.wait_ns, 20 * NS_PER_MS, 3 * stats.longest_wait_ns);
}

static void invalid_arguments_are_rejected(void** state) {
  gyre_pool_figures_t stats;
  assert_status(gyre_pool_init(NULL, 1), UV_EINVAL);
  assert_status(gyre_pool_init(&pool, 0), UV_EINVAL);
  assert_status(gyre_pool_init(&pool, GYRE_POOL_MAX_SIZE + 1), UV_EINVAL);
  assert_status(gyre_pool_figures(&pool, &stats), UV_EINVAL);
  assert_status(gyre_pool_resize(&pool, 1), UV_EINVAL);
  assert_status(gyre_pool_init(gyre_pool_default(), 1), UV_EINVAL);
  assert_status(gyre_pool_close(gyre_pool_default()), UV_EINVAL);

  assert_ok(gyre_pool_init(&pool, 1));
  assert_status(gyre_pool_resize(&pool, 0), UV_EINVAL);
  assert_status(gyre_pool_figures(&pool, NULL), UV_EINVAL);
  assert_status(queue_with_priority(&pool, 0, (gyre_priority_t)2, do_nothing), UV_EINVAL);
  assert_status(queue_with_priority(&pool, 0, GYRE_PRIORITY_LOW, NULL), UV_EINVAL);
  assert_false(uv_loop_alive(loop));
}

static void failed_init_and_resize_change_nothing(void** state) {
  skip_without_wraps();
  fail_allocations_after(0);
  assert_status(gyre_pool_init(&pool, 3), UV_ENOMEM);
  allow_allocations();
  for (int thread_limit = 0; thread_limit < 3; thread_limit++) {
    remaining_thread_count = thread_limit;
    assert_status(gyre_pool_init(&pool, 3), UV_EAGAIN);
  }
  remaining_thread_count = 4;
  assert_ok(gyre_pool_init(&pool, 2));
  assert_status(gyre_pool_resize(&pool, 8), UV_EAGAIN);
  RUN_UNTIL(get_stats(&pool).size == 2);
  queue_blocking_jobs(&pool, 3, 2);
  release_all_and_run();
  assert_int_equal(finished_count, 3);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(full_pool_does_not_delay_another),
      POOL_TEST(jobs_start_by_priority_then_in_fifo_order),
      POOL_TEST(high_priority_job_overtakes_a_backlog_in_the_default_pool),
      POOL_TEST(close_returns_ebusy_until_every_callback_has_run),
      POOL_TEST(last_callback_can_close_the_pool),
      POOL_TEST(growing_starts_queued_jobs_and_shrinking_waits_for_running_jobs),
      POOL_TEST(resize_under_load_completes_every_job),
      POOL_TEST(stats_count_queued_and_running_jobs),
      POOL_TEST(invalid_arguments_are_rejected),
      POOL_TEST(failed_init_and_resize_change_nothing),
  };
  return RUN_TESTS(tests, argc, argv);
}
