// Tests many concurrent jobs: each runs exactly once, and a job that blocks delays no other job.
// WRAPS: pthread_create __imp__beginthreadex
#include "support/pool_fixture.h"
#include "support/random.h"

// A loop that keeps `in_flight_count` requests queued until `remaining_count` reaches 0.
typedef struct {
  uv_loop_t loop;
  uv_work_t requests[200];
  uint64_t run_counts[200];
  size_t in_flight_count;
  uint64_t remaining_count;
} job_generator_t;

static void increment_counter(uv_work_t* request) {
  ++*(uint64_t*)request->data;
}

static void resubmit_job(uv_work_t* request, int status) {
  job_generator_t* generator = request->loop->data;
  if (generator->remaining_count > 0 &&
      uv_queue_work(&generator->loop, request, increment_counter, resubmit_job) == 0)
    generator->remaining_count--;
}

static void run_generator(void* argument) {
  job_generator_t* generator = argument;
  for (size_t i = 0; i < generator->in_flight_count; i++) {
    generator->requests[i] =
        (uv_work_t){.data = &generator->run_counts[i], .loop = &generator->loop};
    resubmit_job(&generator->requests[i], 0);
  }
  uv_run(&generator->loop, UV_RUN_DEFAULT);
}

static void run_generators(const size_t* in_flight_counts, size_t generator_count,
                           uint64_t job_count) {
  static job_generator_t generators[3];
  uv_thread_t threads[COUNT_OF(generators)];
  for (size_t i = 0; i < generator_count; i++) {
    generators[i] = (job_generator_t){.loop.data = &generators[i],
                                      .in_flight_count = in_flight_counts[i],
                                      .remaining_count = job_count};
    assert_ok(uv_loop_init(&generators[i].loop));
    assert_ok(uv_thread_create(&threads[i], run_generator, &generators[i]));
  }
  for (size_t i = 0; i < generator_count; i++) {
    assert_ok(uv_thread_join(&threads[i]));
    assert_ok(uv_loop_close(&generators[i].loop));
    uint64_t run_count = 0;
    for (size_t k = 0; k < in_flight_counts[i]; k++)
      run_count += generators[i].run_counts[k];
    assert_int_equal(run_count, job_count);
  }
}

static void jobs_of_several_loops_run_exactly_once(void** state) {
  run_generators((size_t[]){1, 7, 200}, 3, scale_iteration_count(10000));
}

static void busy_wait(uint64_t duration_ns) {
  for (uint64_t deadline_ns = uv_hrtime() + duration_ns; uv_hrtime() < deadline_ns;)
    cpu_relax();
}

static void busy_wait_one_microsecond(uv_work_t* request) {
  busy_wait(NS_PER_US);
  request->data = request;
}

static void check_and_free_request(uv_work_t* request, int status) {
  assert_ptr_equal(request->data, request);
  count_completion(request, status);
  free(request);
}

static void every_job_of_a_deep_queue_runs(void** state) {
  for (int i = 0; i < 5000; i++)
    assert_ok(uv_queue_work(loop, calloc(1, sizeof(uv_work_t)), busy_wait_one_microsecond,
                            check_and_free_request));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(finished_count, 5000);
}

static void blocking_jobs_get_every_worker_after_many_short_jobs(void** state) {
  for (int round = 0; round < 5; round++) {
    run_generators((size_t[]){round % 2 ? 1 : 200}, 1, 2000);
    blocked_count = 0;
    block_workers(4);
    release_jobs(4);
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
  }
  assert_int_equal(finished_count, 20);
}

// Queues 4 groups of `stride` jobs behind 4 blocked workers. The last job of each group blocks.
static void check_blocking_jobs_overlap(int stride) {
  int job_count = 4 * stride;
  block_workers(4);
  for (int i = 1; i <= job_count; i++)
    queue_job(3 + i, i % stride == 0 ? block_until_released : do_nothing);
  release_jobs(4);
  // 4 of the 8 blocking jobs have been released, so each worker blocks in one of the other 4.
  RUN_UNTIL(ATOMIC_LOAD(&blocked_count) == 8 && finished_count == job_count);
  release_all_and_run();
  assert_int_equal(finished_count, 4 + job_count);
}

static void adjacent_blocking_jobs_in_one_batch_overlap(void** state) {
  check_blocking_jobs_overlap(1);
}

static void blocking_jobs_among_short_jobs_in_one_batch_overlap(void** state) {
  check_blocking_jobs_overlap(BATCH_JOBS_PER_WORKER);
}

static void blocking_jobs_in_different_batches_overlap(void** state) {
  check_blocking_jobs_overlap(4 * BATCH_JOBS_PER_WORKER - 4);
}

static void blocking_jobs_wake_every_idle_worker(void** state) {
  enum { WORKER_COUNT = 16, JOB_COUNT = 4 * WORKER_COUNT };
  set_pool_size("16");
  for (int round = 1; round <= 10; round++) {
    finished_count = 0;
    for (int i = 0; i < JOB_COUNT; i++) {
      uv_work_cb work = i % 4 == 3 ? block_until_released : do_nothing;
      assert_ok(uv_queue_work(loop, &requests[i], work, count_completion));
    }
    wait_for_blocked_count(round * WORKER_COUNT);
    RUN_UNTIL(finished_count == JOB_COUNT - WORKER_COUNT);
    release_jobs(WORKER_COUNT);
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
    assert_int_equal(finished_count, JOB_COUNT);
  }
}

static void new_workers_share_a_filled_batch(void** state) {
  set_pool_size("1");
  block_workers(1);
  for (int i = 1; i <= 4; i++)
    queue_job(i, block_until_released);
  release_jobs(1);
  wait_for_blocked_count(2);
  assert_int_equal(get_batch_length(), 3);
  assert_ok(gyre_pool_resize(gyre_pool_default(), 4));
  wait_for_blocked_count(5);
  release_all_and_run();
  assert_int_equal(finished_count, 5);
}

static void completions_arrive_although_every_worker_then_blocks(void** state) {
  enum { SHORT_JOB_COUNT = 200, JOB_COUNT = SHORT_JOB_COUNT + 12 };
  for (int round = 0; round < 10; round++) {
    finished_count = 0;
    for (int i = 0; i < JOB_COUNT; i++) {
      uv_work_cb work = i < SHORT_JOB_COUNT ? busy_wait_one_microsecond : block_until_released;
      assert_ok(uv_queue_work(loop, &requests[i], work, count_completion));
    }
    RUN_UNTIL(finished_count == SHORT_JOB_COUNT);
    release_jobs(JOB_COUNT - SHORT_JOB_COUNT);
    assert_false(uv_run(loop, UV_RUN_DEFAULT));
    assert_int_equal(finished_count, JOB_COUNT);
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(jobs_of_several_loops_run_exactly_once),
      POOL_TEST(every_job_of_a_deep_queue_runs),
      POOL_TEST(blocking_jobs_get_every_worker_after_many_short_jobs),
      POOL_TEST(adjacent_blocking_jobs_in_one_batch_overlap),
      POOL_TEST(blocking_jobs_among_short_jobs_in_one_batch_overlap),
      POOL_TEST(blocking_jobs_in_different_batches_overlap),
      POOL_TEST(blocking_jobs_wake_every_idle_worker),
      POOL_TEST(new_workers_share_a_filled_batch),
      POOL_TEST(completions_arrive_although_every_worker_then_blocks),
  };
  return RUN_TESTS(tests, argc, argv);
}
