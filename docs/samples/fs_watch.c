/* Watches the working directory, creates a subdirectory, and prints the event. */
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static void check_result(int result) {
  if (result < 0) {
    fprintf(stderr, "%s\n", uv_strerror(result));
    exit(1);
  }
}

static void on_event(uv_fs_event_t* watcher, const char* name, int events, int status) {
  check_result(status);
  printf("%s: %s\n", events & UV_RENAME ? "rename" : "change", name != NULL ? name : "(unknown)");
  uv_close((uv_handle_t*)watcher, NULL);
}

int main(void) {
  uv_loop_t* loop = uv_default_loop();
  uv_fs_event_t watcher;
  uv_fs_event_init(loop, &watcher);
  check_result(uv_fs_event_start(&watcher, on_event, ".", 0));

  uv_fs_t request;
  check_result(uv_fs_mkdir(NULL, &request, "output", 0777, NULL));
  uv_fs_req_cleanup(&request);

  uv_run(loop, UV_RUN_DEFAULT);
  return uv_loop_close(loop) != 0;
}
