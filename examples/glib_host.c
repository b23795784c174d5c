// Embeds a Gyre loop in a GLib main loop, as in a GTK program. Both loops run on the main thread.
//
// The descriptor from uv_backend_fd becomes readable whenever the Gyre loop has pending work,
// including expired timers and changes made outside uv_run. So GLib only has to poll that
// descriptor. The steps of this example alternate: each runs on one loop, and starts the next on
// the other.
#include <glib-unix.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

enum { STEP_DELAY_MS = 10 };

static GMainLoop* glib_loop;
static uv_timer_t timer;
static uv_work_t job;
static uv_pipe_t reader;
static uv_file pipe_fds[2];

// This callback and its g_unix_fd_add call are the whole integration.
static gboolean run_gyre_loop(gint backend_fd, GIOCondition condition, gpointer loop) {
  (void)backend_fd, (void)condition;
  uv_run(loop, UV_RUN_NOWAIT);
  return G_SOURCE_CONTINUE;
}

static void check_status(int status) {
  if (status < 0) {
    (void)fprintf(stderr, "glib_host: %s\n", uv_strerror(status));
    exit(EXIT_FAILURE);
  }
}

static void allocate_buffer(uv_handle_t* handle, size_t suggested_size, uv_buf_t* buffer) {
  static char bytes[16];
  (void)handle, (void)suggested_size;
  *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void on_read(uv_stream_t* stream, ssize_t read_size, const uv_buf_t* buffer) {
  (void)buffer;
  if (read_size >= 0)
    return;
  puts("Gyre: the pipe has reached EOF");
  uv_close((uv_handle_t*)stream, NULL);
  g_main_loop_quit(glib_loop);
}

static gboolean close_pipe(gpointer unused) {
  (void)unused;
  puts("GLib: closing a pipe");
  close(pipe_fds[1]);
  return G_SOURCE_REMOVE;
}

static void run_job(uv_work_t* request) {
  (void)request;
  uv_sleep(STEP_DELAY_MS);
}

static void on_job_completed(uv_work_t* request, int status) {
  puts("Gyre: the job has completed");
  check_status(status);
  check_status(uv_pipe(pipe_fds, 0, 0));
  check_status(uv_pipe_init(request->loop, &reader, 0));
  check_status(uv_pipe_open(&reader, pipe_fds[0]));
  check_status(uv_read_start((uv_stream_t*)&reader, allocate_buffer, on_read));
  g_timeout_add(STEP_DELAY_MS, close_pipe, NULL);
}

static gboolean queue_job(gpointer loop) {
  puts("GLib: queueing a job");
  check_status(uv_queue_work(loop, &job, run_job, on_job_completed));
  return G_SOURCE_REMOVE;
}

static void on_timer(uv_timer_t* handle) {
  puts("Gyre: the timer has fired");
  uv_close((uv_handle_t*)handle, NULL);
  g_timeout_add(STEP_DELAY_MS, queue_job, handle->loop);
}

static gboolean start_timer(gpointer loop) {
  puts("GLib: starting a timer");
  uv_update_time(loop);  // The loop's cached time does not advance outside uv_run.
  check_status(uv_timer_init(loop, &timer));
  check_status(uv_timer_start(&timer, on_timer, STEP_DELAY_MS, 0));
  return G_SOURCE_REMOVE;
}

int main(void) {
  uv_loop_t loop;
  check_status(uv_loop_init(&loop));
  int backend_fd = uv_backend_fd(&loop);
  check_status(backend_fd);

  glib_loop = g_main_loop_new(NULL, FALSE);
  guint source_id = g_unix_fd_add(backend_fd, G_IO_IN, run_gyre_loop, &loop);
  g_timeout_add(STEP_DELAY_MS, start_timer, &loop);
  g_main_loop_run(glib_loop);

  g_source_remove(source_id);
  g_main_loop_unref(glib_loop);
  uv_run(&loop, UV_RUN_DEFAULT);
  check_status(uv_loop_close(&loop));
  return EXIT_SUCCESS;
}
