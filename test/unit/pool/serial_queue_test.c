// Tests gyre_serial_queue_t.
// WRAPS: pthread_create __imp__beginthreadex
#include "pool/work.h"
#include "support/work_fixture.h"

enum { QUEUE_COUNT = 100000 };

static gyre_serial_queue_t queue;

static void jobs_of_another_loop_or_pool_are_rejected(void** state) {
  assert_true(gyre_serial_queue_is_empty(NULL));
  assert_true(gyre_serial_queue_is_empty(&queue));
  assert_ok(queue_work(0, &queue, run_nothing));
  assert_false(gyre_serial_queue_is_empty(&queue));
  uv_loop_t other_loop = {0};
  assert_ok(uv_loop_init(&other_loop));
  gyre_work_options_t options = {.serial_queue = &queue};
  assert_status(gyre_work_queue(&other_loop, &jobs[1], &options, run_nothing, log_work), UV_EINVAL);
  assert_ok(uv_loop_close(&other_loop));
  options.pool = gyre_pool_default();
  assert_ok(gyre_work_queue(loop, &jobs[1], &options, run_nothing, log_work));
  assert_ok(gyre_pool_init(&pool, 1));
  assert_status(queue_work(2, &queue, run_nothing), UV_EINVAL);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_ok(queue_work(2, &queue, run_nothing));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0 1 2");
  assert_true(gyre_serial_queue_is_empty(&queue));
}

static void waiting_jobs_occupy_no_worker(void** state) {
  assert_ok(gyre_pool_init(&pool, 2));
  for (int i = 0; i < 4; i++)
    assert_ok(queue_work(i, &queue, run_until_released));
  assert_ok(queue_work(4, NULL, run_nothing));
  RUN_UNTIL(finished_count == 1);
  wait_for_blocked_count(1);
  assert_int_equal(ATOMIC_LOAD(&blocked_count), 1);
  assert_status(gyre_pool_close(&pool), UV_EBUSY);
  release_all_and_run();
  assert_event_log("4 0 1 2 3");
}

static void jobs_advance_while_the_loop_is_not_running(void** state) {
  for (int i = 0; i < 3; i++)
    assert_ok(queue_work(i, &queue, run_until_released));
  release_jobs(4);
  WAIT_UNTIL(ATOMIC_LOAD(&jobs[2].successor) == &jobs[2]);
  assert_ok(queue_work(3, &queue, run_until_released));
  wait_for_blocked_count(4);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0 1 2 3");
}

static void queues_and_other_jobs_share_a_worker_fairly(void** state) {
  static gyre_serial_queue_t other_queue;
  set_pool_size("1");
  block_workers(1);
  for (int i = 0; i < 6; i++)
    assert_ok(queue_work(i, i < 3 ? &queue : &other_queue, run_nothing));
  queue_job(9, do_nothing);
  release_all_and_run();
  assert_event_log("0 3 9 1 4 2 5");
}

static void waiting_jobs_end_while_the_first_is_blocked(void** state) {
  for (int i = 0; i < 6; i++)
    assert_ok(queue_work(i, &queue, run_until_released));
  wait_for_blocked_count(1);
  assert_ok(uv_cancel(REQUEST(&jobs[1])));
  assert_ok(uv_cancel(REQUEST(&jobs[1])));
  assert_ok(gyre_work_request_cancel(&jobs[5]));
  RUN_UNTIL(finished_count == 2);
  assert_ok(gyre_work_set_timeout(&jobs[3], 1));
  RUN_UNTIL(finished_count == 3);
  assert_ok(queue_work(6, &queue, run_until_released));
  release_all_and_run();
  assert_event_log("1-ECANCELED 5-ECANCELED 3-ETIMEDOUT 0 2 4 6");
  assert_int_equal(blocked_count, 4);
}

static void cancelling_the_first_job_starts_the_next(void** state) {
  set_pool_size("1");
  block_workers(1);
  for (int i = 0; i < 3; i++)
    assert_ok(queue_work(i, &queue, run_nothing));
  assert_ok(uv_cancel(REQUEST(&jobs[0])));
  assert_ok(uv_cancel(REQUEST(&jobs[1])));
  release_all_and_run();
  assert_event_log("0-ECANCELED 1-ECANCELED 2");
}

static void early_completions_are_deferred(void** state) {
  set_pool_size("1");
  for (int i = 0; i < 3; i++)
    assert_ok(queue_work(i, &queue, run_nothing));
  gy_message_queue_t* messages = &loop->core->messages;
  WAIT_UNTIL((gy_message_queue_drain(messages),
              messages->drained.previous == &jobs[2].node.job.message.link));
  // As if the worker of job 0 had been preempted before it posted the completion.
  list_append(&messages->drained, list_pop(&messages->drained));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("0 1 2");
}

static void shrinking_pool_continues_the_queue(void** state) {
  assert_ok(gyre_pool_init(&pool, 3));
  for (int i = 0; i < 3; i++)
    assert_ok(queue_work(i, &queue, run_until_released));
  wait_for_blocked_count(1);
  assert_ok(gyre_pool_resize(&pool, 1));
  release_all_and_run();
  assert_event_log("0 1 2");
  gyre_pool_figures_t stats;
  assert_ok(gyre_pool_figures(&pool, &stats));
  assert_int_equal(stats.finished, 3);
}

typedef struct {
  gyre_work_t work;
  gyre_serial_queue_t queue;
} client_t;

static void count_empty_queue(gyre_work_t* work, int status) {
  finished_count += status == 0 && gyre_serial_queue_is_empty(&((client_t*)work)->queue);
}

static void many_queues_need_no_allocation_or_thread(void** state) {
  assert_int_equal(sizeof(gyre_serial_queue_t), sizeof(void*));
  client_t* clients = calloc(QUEUE_COUNT, sizeof *clients);
  assert_non_null(clients);
  assert_ok(gyre_pool_init(&pool, 2));
  remaining_thread_count = 0;
  fail_allocations_after(0);
  for (int i = 0; i < QUEUE_COUNT; i++) {
    gyre_work_options_t options = {.pool = &pool, .serial_queue = &clients[i].queue};
    assert_ok(gyre_work_queue(loop, &clients[i].work, &options, run_nothing, count_empty_queue));
  }
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  allow_allocations();
  assert_int_equal(finished_count, QUEUE_COUNT);
  free(clients);
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(jobs_of_another_loop_or_pool_are_rejected),
      POOL_TEST(waiting_jobs_occupy_no_worker),
      POOL_TEST(jobs_advance_while_the_loop_is_not_running),
      POOL_TEST(queues_and_other_jobs_share_a_worker_fairly),
      POOL_TEST(waiting_jobs_end_while_the_first_is_blocked),
      POOL_TEST(cancelling_the_first_job_starts_the_next),
      POOL_TEST(early_completions_are_deferred),
      POOL_TEST(shrinking_pool_continues_the_queue),
      POOL_TEST(many_queues_need_no_allocation_or_thread),
  };
  return RUN_TESTS(tests, argc, argv);
}
