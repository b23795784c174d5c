// Runs trees of nested ticks, microtasks, immediates and zero-delay timers on Gyre's queues, as
// node/nestings.js does on those of Node.js. order_test.py describes the input and output formats.
#include <gyre.h>
#include <stdlib.h>

enum { MAX_STEP_COUNT = 1000 };

typedef struct {
  char kind;
  long parent_index;
  gyre_task_t task;
  uv_timer_t timer;
} step_t;

static step_t steps[MAX_STEP_COUNT];
static long step_count;

static void exit_on_error(int status) {
  if (status < 0) {
    (void)fprintf(stderr, "nestings: %s\n", uv_strerror(status));
    exit(EXIT_FAILURE);
  }
}

static void schedule_children(long parent_index);

static void run_step(const step_t* step) {
  printf("%ld ", (long)(step - steps));
  schedule_children(step - steps);
}

static void on_task(gyre_task_t* task) {
  run_step(task->data);
}

static void on_timer(uv_timer_t* timer) {
  uv_close((uv_handle_t*)timer, NULL);
  run_step(timer->data);
}

static int schedule_step(step_t* step) {
  uv_loop_t* loop = uv_default_loop();
  step->task.data = step->timer.data = step;
  switch (step->kind) {
    case 't':
      return gyre_next_tick(loop, &step->task, on_task);
    case 'm':
      return gyre_microtask(loop, &step->task, on_task);
    case 'i':
      return gyre_immediate(loop, &step->task, on_task);
    default:
      uv_timer_init(loop, &step->timer);
      return uv_timer_start(&step->timer, on_timer, 0, 0);
  }
}

static void schedule_children(long parent_index) {
  for (long i = 0; i < step_count; i++) {
    if (steps[i].parent_index == parent_index)
      exit_on_error(schedule_step(&steps[i]));
  }
}

static void on_stat(uv_fs_t* request) {
  uv_fs_req_cleanup(request);
  schedule_children(-1);
}

int main(void) {
  static char line[8 * MAX_STEP_COUNT];
  while (fgets(line, sizeof line, stdin) != NULL) {
    step_count = 0;
    for (char* cursor = line; *cursor != '\0' && step_count < MAX_STEP_COUNT; cursor++) {
      steps[step_count].kind = *cursor;
      steps[step_count++].parent_index = strtol(cursor + 1, &cursor, 10);
    }
    uv_fs_t request;
    exit_on_error(uv_fs_stat(uv_default_loop(), &request, ".", on_stat));
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    putchar('\n');
  }
  return uv_loop_close(uv_default_loop());
}
