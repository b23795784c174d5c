// Tests gyre_pool_init_ex: the queue limit, worker data and thread options.
// WRAPS: pthread_create __imp__beginthreadex
#include "support/work_fixture.h"

static int init_pool(gyre_pool_options_t options) {
  return gyre_pool_init_ex(&pool, &options);
}

static int queue_plain_job(int index, uv_work_cb work) {
  return gyre_pool_queue(&pool, loop, &requests[index], GYRE_PRIORITY_NORMAL, work, log_completion);
}

static int wait_for_space(int index) {
  return gyre_pool_wait_for_space(&pool, loop, &requests[index], log_completion);
}

// Job 0 runs, and jobs 1 and 2 fill the queue. All of them block.
static void fill_pool(void) {
  assert_ok(init_pool((gyre_pool_options_t){.size = 1, .max_queue_length = 2}));
  assert_ok(queue_plain_job(0, block_until_released));
  wait_for_blocked_count(1);
  assert_ok(queue_plain_job(1, block_until_released));
  assert_ok(queue_work(2, NULL, run_until_released));
}

static void invalid_arguments_are_rejected(void** state) {
  assert_status(gyre_pool_init_ex(NULL, &(gyre_pool_options_t){.size = 1}), UV_EINVAL);
  assert_status(gyre_pool_init_ex(&pool, NULL), UV_EINVAL);
  assert_status(init_pool((gyre_pool_options_t){0}), UV_EINVAL);
  assert_status(init_pool((gyre_pool_options_t){.size = 1, .stack_size = SIZE_MAX}), UV_EINVAL);
  assert_status(wait_for_space(0), UV_EINVAL);
  assert_ok(gyre_pool_init(&pool, 1));
  assert_status(gyre_pool_wait_for_space(NULL, loop, requests, log_completion), UV_EINVAL);
  assert_status(gyre_pool_wait_for_space(&pool, NULL, requests, log_completion), UV_EINVAL);
  assert_status(gyre_pool_wait_for_space(&pool, loop, NULL, log_completion), UV_EINVAL);
  assert_status(gyre_pool_wait_for_space(&pool, loop, requests, NULL), UV_EINVAL);
}

static void full_queue_rejects_jobs_until_one_starts(void** state) {
  fill_pool();
  assert_status(queue_plain_job(3, do_nothing), UV_EAGAIN);
  assert_status(queue_work(3, NULL, run_nothing), UV_EAGAIN);
  assert_ok(wait_for_space(8));
  assert_ok(wait_for_space(9));
  run_loop_for(2);
  assert_event_log("");
  release_jobs(1);
  RUN_UNTIL(finished_count == 3);
  assert_ok(queue_plain_job(3, do_nothing));
  assert_status(queue_plain_job(4, do_nothing), UV_EAGAIN);
  release_all_and_run();
  assert_event_log("0 8 9 1 2 3");
}

static void cancellation_makes_space_and_ends_a_wait(void** state) {
  fill_pool();
  assert_ok(wait_for_space(8));
  assert_ok(wait_for_space(9));
  assert_ok(uv_cancel(REQUEST(&requests[8])));
  assert_ok(uv_cancel(REQUEST(&requests[8])));
  assert_status(queue_plain_job(3, do_nothing), UV_EAGAIN);
  assert_ok(uv_cancel(REQUEST(&requests[1])));
  assert_status(uv_cancel(REQUEST(&requests[9])), UV_EBUSY);
  assert_ok(gyre_work_request_cancel(&jobs[2]));
  assert_ok(queue_plain_job(3, do_nothing));
  assert_ok(queue_plain_job(4, do_nothing));
  release_all_and_run();
  assert_event_log("8-cancelled 9 1-cancelled 2-ECANCELED 0 3 4");
}

static void wait_ends_in_the_next_iteration_if_there_is_space(void** state) {
  for (size_t limit = 0; limit <= 1; limit++) {
    assert_ok(init_pool((gyre_pool_options_t){.size = 1, .max_queue_length = limit}));
    assert_ok(wait_for_space(0));
    assert_int_equal(finished_count, limit);
    assert_status(gyre_pool_close(&pool), UV_EBUSY);
    assert_false(uv_run(loop, UV_RUN_NOWAIT));
    assert_ok(gyre_pool_close(&pool));
  }
}

static void jobs_in_a_serial_queue_count_and_are_explained(void** state) {
  static gyre_serial_queue_t queue;
  assert_ok(init_pool((gyre_pool_options_t){.size = 2, .max_queue_length = 1}));
  assert_ok(queue_work(0, &queue, run_until_released));
  wait_for_blocked_count(1);
  assert_ok(queue_work(1, &queue, run_nothing));
  assert_status(queue_work(2, &queue, run_nothing), UV_EAGAIN);
  assert_ok(wait_for_space(9));

  FILE* file = fopen("report", "w+");
  assert_non_null(file);
  assert_ok(gyre_loop_explain(loop, file));
  assert_ok(fseek(file, 0, SEEK_SET));
  char report[4096] = "";
  assert_true(fread(report, 1, sizeof report - 1, file) > 0);
  assert_ok(fclose(file));
  assert_non_null(strstr(report, "running"));
  const char* waiting = strstr(report, "waiting to run");
  assert_non_null(waiting);
  assert_non_null(strstr(waiting + 1, "waiting to run gyre_pool_wait_for_space"));
  release_all_and_run();
  assert_event_log("0 9 1");
}

// Worker data.

static int start_count;  // Atomic, as is `exit_count`.
static int exit_count;

static void* create_data(gyre_pool_t* owner) {
  ATOMIC_ADD(&start_count, owner == &pool);
  uv_thread_t* thread = malloc(sizeof *thread);
  *thread = uv_thread_self();
  return thread;
}

static void free_data(gyre_pool_t* owner, void* data) {
  ATOMIC_ADD(&exit_count, owner == &pool && gy_os_thread_is_current(*(uv_thread_t*)data));
  free(data);
}

static int init_pool_with_hooks(unsigned size) {
  start_count = exit_count = 0;
  return init_pool((gyre_pool_options_t){
      .size = size, .worker_start_cb = create_data, .worker_exit_cb = free_data});
}

static void store_data_and_block(uv_work_t* request) {
  uv_thread_t* thread = gyre_pool_get_worker_data();
  request->data = thread != NULL && gy_os_thread_is_current(*thread) ? thread : NULL;
  block_until_released(request);
}

static void each_worker_has_its_own_data_from_start_to_exit(void** state) {
  assert_null(gyre_pool_get_worker_data());
  assert_ok(init_pool_with_hooks(2));
  assert_ok(gyre_pool_resize(&pool, 3));
  for (int i = 0; i < 3; i++)
    assert_ok(queue_plain_job(i, store_data_and_block));
  queue_job(3, store_data_and_block);
  wait_for_blocked_count(4);
  for (int i = 0; i < 3; i++)
    assert_non_null(requests[i].data);
  assert_null(requests[3].data);
  assert_null(gyre_pool_get_worker_data());
  release_all_and_run();
  assert_ok(gyre_pool_resize(&pool, 1));
  WAIT_UNTIL(ATOMIC_LOAD(&exit_count) == 2);
  assert_ok(gyre_pool_close(&pool));
  assert_int_equal(start_count, 3);
  assert_int_equal(exit_count, 3);
}

static void failed_init_releases_the_data_of_started_workers(void** state) {
  remaining_thread_count = 2;
  assert_status(init_pool_with_hooks(3), UV_EAGAIN);
  assert_int_equal(start_count, 2);
  assert_int_equal(exit_count, 2);
}

// Thread options.

static char thread_name[64];
static int name_status;

static void read_name_and_fill_stack(uv_work_t* request) {
  volatile char buffer[12 << 20];  // More than the default stack size.
  for (size_t offset = sizeof buffer; offset > 0; offset -= 4096)
    buffer[offset - 1] = 1;
  uv_thread_t self = uv_thread_self();
  name_status = uv_thread_getname(&self, thread_name, sizeof thread_name);
}

static void workers_have_the_name_and_the_stack_size(void** state) {
  char name[] = "database";
  assert_ok(
      init_pool((gyre_pool_options_t){.size = 1, .thread_name = name, .stack_size = 32 << 20}));
  name[0] = '\0';
  assert_ok(queue_plain_job(0, read_name_and_fill_stack));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  if (name_status != UV_ENOSYS)
    assert_string_equal(thread_name, "database");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POOL_TEST(invalid_arguments_are_rejected),
      POOL_TEST(full_queue_rejects_jobs_until_one_starts),
      POOL_TEST(cancellation_makes_space_and_ends_a_wait),
      POOL_TEST(wait_ends_in_the_next_iteration_if_there_is_space),
      POOL_TEST(jobs_in_a_serial_queue_count_and_are_explained),
      POOL_TEST(each_worker_has_its_own_data_from_start_to_exit),
      POOL_TEST(failed_init_releases_the_data_of_started_workers),
      POOL_TEST(workers_have_the_name_and_the_stack_size),
  };
  return RUN_TESTS(tests, argc, argv);
}
