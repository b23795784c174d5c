// Tests of gyre_loop_post_task.
#include "support/harness.h"

enum { SENDER_COUNT = 4, TASKS_PER_SENDER = 2000 };

static gyre_task_t tasks[3];
static uv_async_t async;

static int set_up(void** state) {
  static const char* const names[] = {"a", "b", "c"};
  for (size_t i = 0; i < COUNT_OF(tasks); i++)
    tasks[i] = (gyre_task_t){.data = (void*)names[i]};
  return harness_setup(state);
}

#define POST_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, harness_teardown)

static void log_task(gyre_task_t* task) {
  log_event("%s", (const char*)task->data);
}

// Posts every task, the first with `first_callback`.
static void post_all_tasks(gyre_task_cb first_callback) {
  for (size_t i = 0; i < COUNT_OF(tasks); i++)
    assert_ok(gyre_loop_post_task(loop, &tasks[i], i == 0 ? first_callback : log_task));
}

static void post_rejects_invalid_arguments(void** state) {
  static uv_loop_t zeroed_loop;
  assert_status(gyre_loop_post_task(NULL, tasks, log_task), UV_EINVAL);
  assert_status(gyre_loop_post_task(loop, NULL, log_task), UV_EINVAL);
  assert_status(gyre_loop_post_task(loop, tasks, NULL), UV_EINVAL);
  assert_status(gyre_loop_post_task(&zeroed_loop, tasks, log_task), UV_EINVAL);
  assert_false(uv_loop_alive(loop));
}

static void posted_tasks_run_in_order_without_allocation(void** state) {
  fail_allocations_after(0);
  post_all_tasks(log_task);
  assert_ptr_equal(tasks[0].loop, loop);
  assert_true(uv_loop_alive(loop));
  assert_event_log("");
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  allow_allocations();
  assert_event_log("a b c");
}

static void queued_task_is_rejected_by_every_queue(void** state) {
  assert_ok(gyre_loop_post_task(loop, &tasks[0], log_task));
  assert_ok(gyre_immediate(loop, &tasks[1], log_task));
  assert_status(gyre_loop_post_task(loop, &tasks[0], log_task), UV_EALREADY);
  assert_status(gyre_loop_post_task(loop, &tasks[1], log_task), UV_EALREADY);
  assert_status(gyre_next_tick(loop, &tasks[0], log_task), UV_EALREADY);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("a b");
}

static void close_fails_until_posted_tasks_have_run(void** state) {
  uv_loop_t target_loop;
  assert_ok(uv_loop_init(&target_loop));
  assert_ok(gyre_loop_post_task(&target_loop, &tasks[0], log_task));
  assert_status(uv_loop_close(&target_loop), UV_EBUSY);
  assert_ok(gyre_loop_post_task(&target_loop, &tasks[1], log_task));
  assert_false(uv_run(&target_loop, UV_RUN_DEFAULT));
  assert_event_log("a b");
  assert_ok(uv_loop_close(&target_loop));
}

static void post_to_closed_loop_leaves_the_task_reusable(void** state) {
  uv_loop_t target_loop;
  assert_ok(uv_loop_init(&target_loop));
  assert_ok(uv_loop_close(&target_loop));
  assert_status(gyre_loop_post_task(&target_loop, tasks, log_task), UV_EINVAL);
  assert_null(tasks[0].loop);
  assert_status(gyre_task_cancel(tasks), UV_ENOENT);
  assert_ok(uv_loop_init(&target_loop));
  assert_ok(gyre_loop_post_task(&target_loop, tasks, log_task));
  assert_false(uv_run(&target_loop, UV_RUN_DEFAULT));
  assert_event_log("a");
  assert_ok(uv_loop_close(&target_loop));
}

static void cancel_removes_only_that_task(void** state) {
  post_all_tasks(log_task);
  assert_ok(gyre_task_cancel(&tasks[1]));
  assert_status(gyre_task_cancel(&tasks[1]), UV_ENOENT);
  assert_ok(gyre_loop_post_task(loop, &tasks[1], log_task));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("a c b");
}

static void loop_closes_once_its_only_task_is_cancelled(void** state) {
  uv_loop_t target_loop;
  assert_ok(uv_loop_init(&target_loop));
  assert_ok(gyre_loop_post_task(&target_loop, tasks, log_task));
  assert_ok(gyre_task_cancel(tasks));
  assert_false(uv_loop_alive(&target_loop));
  assert_ok(uv_loop_close(&target_loop));
  assert_event_log("");
}

static void cancel_second_task(gyre_task_t* task) {
  log_task(task);
  assert_status(gyre_task_cancel(task), UV_ENOENT);
  assert_ok(gyre_task_cancel(&tasks[1]));
}

static void callback_cancels_a_task_of_its_batch(void** state) {
  post_all_tasks(cancel_second_task);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("a c");
}

static void post_again_then_cancel(gyre_task_t* task) {
  log_task(task);
  assert_ok(gyre_loop_post_task(loop, task, log_task));
  assert_ok(gyre_task_cancel(&tasks[1]));  // Drains the reposted task while the batch is running.
}

static void reposted_task_runs_in_the_next_iteration(void** state) {
  post_all_tasks(post_again_then_cancel);
  assert_true(uv_run(loop, UV_RUN_ONCE));
  assert_event_log("a c");
  assert_false(uv_run(loop, UV_RUN_ONCE));
  assert_event_log("a c a");
}

static void queue_as_tick(gyre_task_t* task) {
  log_task(task);
  assert_ok(gyre_next_tick(loop, task, log_task));
}

static void ticks_run_between_posted_tasks(void** state) {
  post_all_tasks(queue_as_tick);
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("a a b c");
}

static void explain_lists_a_posted_task(void** state) {
  char report[1024] = "";
  FILE* stream = fopen("report", "w+");
  assert_non_null(stream);
  assert_ok(gyre_loop_post_task(loop, tasks, log_task));
  assert_ok(gyre_loop_explain(loop, stream));
  assert_int_equal(fseek(stream, 0, SEEK_SET), 0);
  assert_true(fread(report, 1, sizeof report - 1, stream) > 0);
  assert_int_equal(fclose(stream), 0);
  assert_non_null(strstr(report, "posted task"));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("a");
}

static void post_from_job(uv_work_t* request) {
  uv_sleep(2);  // Lets the loop fall asleep.
  for (size_t i = 0; i < COUNT_OF(tasks); i++)
    gyre_loop_post_task(request->loop, &tasks[i], log_task);
}

static void log_completion(uv_work_t* request, int status) {
  log_event("completion");
}

static void tasks_of_a_job_precede_its_completion(void** state) {
  uv_work_t request;
  assert_ok(uv_queue_work(loop, &request, post_from_job, log_completion));
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("a b c completion");
}

typedef struct {
  uv_thread_t thread;
  uv_loop_t* target_loop;
  gyre_task_t tasks[TASKS_PER_SENDER];
  int accepted_count;
  int received_count;
} sender_t;

static sender_t senders[SENDER_COUNT];
static int total_received_count;

static void receive_task(gyre_task_t* task) {
  sender_t* sender = task->data;
  assert_ptr_equal(task, &sender->tasks[sender->received_count]);
  sender->received_count++;
  total_received_count++;
}

static void post_until_rejected(void* argument) {
  sender_t* sender = argument;
  for (; sender->accepted_count < TASKS_PER_SENDER; sender->accepted_count++) {
    gyre_task_t* task = &sender->tasks[sender->accepted_count];
    *task = (gyre_task_t){.data = sender};
    if (gyre_loop_post_task(sender->target_loop, task, receive_task) < 0)
      return;
  }
}

static void start_senders(uv_loop_t* target_loop) {
  total_received_count = 0;
  for (sender_t* sender = senders; sender < senders + SENDER_COUNT; sender++) {
    sender->target_loop = target_loop;
    sender->accepted_count = sender->received_count = 0;
    assert_ok(uv_thread_create(&sender->thread, post_until_rejected, sender));
  }
}

static void join_senders(void) {
  for (sender_t* sender = senders; sender < senders + SENDER_COUNT; sender++) {
    assert_ok(uv_thread_join(&sender->thread));
    assert_int_equal(sender->received_count, sender->accepted_count);
  }
}

static void tasks_run_in_order_for_each_sender(void** state) {
  assert_ok(uv_async_init(loop, &async, NULL));
  start_senders(loop);
  while (total_received_count < SENDER_COUNT * TASKS_PER_SENDER)
    assert_true(uv_run(loop, UV_RUN_ONCE));
  join_senders();
}

static void every_task_accepted_during_close_runs(void** state) {
  for (int round = 0; round < 20; round++) {
    uv_loop_t target_loop;
    assert_ok(uv_loop_init(&target_loop));
    start_senders(&target_loop);
    do
      uv_run(&target_loop, UV_RUN_DEFAULT);
    while (uv_loop_close(&target_loop) == UV_EBUSY);
    join_senders();
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      POST_TEST(post_rejects_invalid_arguments),
      POST_TEST(posted_tasks_run_in_order_without_allocation),
      POST_TEST(queued_task_is_rejected_by_every_queue),
      POST_TEST(close_fails_until_posted_tasks_have_run),
      POST_TEST(post_to_closed_loop_leaves_the_task_reusable),
      POST_TEST(cancel_removes_only_that_task),
      POST_TEST(loop_closes_once_its_only_task_is_cancelled),
      POST_TEST(callback_cancels_a_task_of_its_batch),
      POST_TEST(reposted_task_runs_in_the_next_iteration),
      POST_TEST(ticks_run_between_posted_tasks),
      POST_TEST(explain_lists_a_posted_task),
      POST_TEST(tasks_of_a_job_precede_its_completion),
      POST_TEST(tasks_run_in_order_for_each_sender),
      POST_TEST(every_task_accepted_during_close_runs),
  };
  return RUN_TESTS(tests, argc, argv);
}
