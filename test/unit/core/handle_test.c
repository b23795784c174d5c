// Tests of the functions that are common to all handle types and all request types.
#include "support/fs_fixture.h"

static uv_timer_t timers[4];
static uv_tcp_t tcp;
static uv_udp_t udp;
static uv_pipe_t pipe_handle;

static int get_timer_index(const void* timer) {
  return (int)((const uv_timer_t*)timer - timers);
}

static void init_timers(void) {
  for (size_t i = 0; i < COUNT_OF(timers); i++)
    assert_ok(uv_timer_init(loop, &timers[i]));
}

static void fail_on_expiry(uv_timer_t* timer) {
  fail();
}

static void log_timer_close(uv_handle_t* handle) {
  assert_true(uv_is_closing(handle));
  log_event("closed-%d", get_timer_index(handle));
}

static void types_have_names_and_sizes(void** state) {
#define CHECK_HANDLE_TYPE(constant, name)                         \
  assert_string_equal(uv_handle_type_name(UV_##constant), #name); \
  assert_int_equal(uv_handle_size(UV_##constant), sizeof(uv_##name##_t));
#define CHECK_REQUEST_TYPE(constant, name)                     \
  assert_string_equal(uv_req_type_name(UV_##constant), #name); \
  assert_int_equal(uv_req_size(UV_##constant), sizeof(uv_##name##_t));
  UV_HANDLE_TYPE_MAP(CHECK_HANDLE_TYPE);
  UV_REQ_TYPE_MAP(CHECK_REQUEST_TYPE);
  assert_string_equal(uv_handle_type_name(UV_NAMED_PIPE), "pipe");
  assert_string_equal(uv_handle_type_name(UV_FILE), "file");
  assert_true(uv_handle_size(UV_FILE) == SIZE_MAX);
  assert_int_equal(uv_loop_size(), sizeof(uv_loop_t));
}

static void unknown_types_have_no_name_or_size(void** state) {
  const int handle_types[] = {-1, UV_UNKNOWN_HANDLE, UV_HANDLE_TYPE_MAX, 1000};
  const int request_types[] = {-1, UV_UNKNOWN_REQ, UV_REQ_TYPE_MAX, 1000};
  for (size_t i = 0; i < COUNT_OF(handle_types); i++) {
    assert_null(uv_handle_type_name((uv_handle_type)handle_types[i]));
    assert_null(uv_req_type_name((uv_req_type)request_types[i]));
    assert_true(uv_handle_size((uv_handle_type)handle_types[i]) == SIZE_MAX);
    assert_true(uv_req_size((uv_req_type)request_types[i]) == SIZE_MAX);
  }
}

static void library_preserves_the_data_member(void** state) {
  uv_handle_t* handle = HANDLE(&timers[0]);
  uv_handle_set_data(handle, &tcp);
  init_timers();
  assert_int_equal(uv_handle_get_type(handle), UV_TIMER);
  assert_ptr_equal(uv_handle_get_loop(handle), loop);
  close_all_handles(loop);
  assert_ptr_equal(uv_handle_get_data(handle), &tcp);
  assert_ptr_equal(handle->data, &tcp);

  uv_shutdown_t request = {.type = UV_SHUTDOWN};
  uv_req_set_data(REQUEST(&request), &udp);
  assert_ptr_equal(request.data, &udp);
  assert_ptr_equal(uv_req_get_data(REQUEST(&request)), &udp);
  assert_int_equal(uv_req_get_type(REQUEST(&request)), UV_SHUTDOWN);
  assert_status(uv_cancel(REQUEST(&request)), UV_EINVAL);
}

static void ref_and_unref_are_idempotent(void** state) {
  uv_handle_t* handle = HANDLE(&timers[0]);
  init_timers();
  assert_true(uv_has_ref(handle));
  assert_false(uv_is_active(handle));
  assert_false(uv_loop_alive(loop));
  assert_ok(uv_timer_start(&timers[0], fail_on_expiry, 3600000, 0));
  uv_ref(handle);
  uv_unref(handle);
  assert_false(uv_has_ref(handle));
  assert_true(uv_is_active(handle));
  assert_false(uv_loop_alive(loop));
  uv_unref(handle);
  uv_ref(handle);
  assert_true(uv_has_ref(handle));
  assert_true(uv_loop_alive(loop));
  assert_int_equal(loop->active_handles, 1);
}

static void close_stops_the_handle_and_defers_the_callback(void** state) {
  uv_handle_t* handle = HANDLE(&timers[0]);
  init_timers();
  assert_ok(uv_timer_start(&timers[0], fail_on_expiry, 0, 0));
  uv_unref(handle);
  assert_false(uv_is_closing(handle));
  uv_close(handle, log_timer_close);
  uv_close(handle, NULL);
  assert_true(uv_is_closing(handle));
  assert_false(uv_is_active(handle));
  assert_true(uv_loop_alive(loop));
  assert_event_log("");
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  uv_close(handle, log_timer_close);
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  assert_event_log("closed-0");
}

static void close_last_timer(uv_handle_t* handle) {
  log_timer_close(handle);
  uv_close(HANDLE(&timers[3]), log_timer_close);
}

static void close_callbacks_run_in_lifo_order_and_nested_close_is_deferred(void** state) {
  init_timers();
  uv_close(HANDLE(&timers[1]), log_timer_close);
  uv_close(HANDLE(&timers[0]), close_last_timer);
  uv_close(HANDLE(&timers[2]), log_timer_close);
  assert_true(uv_run(loop, UV_RUN_NOWAIT));
  assert_event_log("closed-2 closed-0 closed-1");
  assert_false(uv_run(loop, UV_RUN_NOWAIT));
  assert_event_log("closed-2 closed-0 closed-1 closed-3");
}

static void free_handle(uv_handle_t* handle) {
  log_event("freed");
  memset(handle, 0xA5, uv_handle_size(handle->type));
  free(handle);
}

static void close_callback_may_free_the_handle(void** state) {
  for (int i = 0; i < 3; i++) {
    uv_udp_t* handle = malloc(sizeof *handle);
    assert_ok(uv_udp_init_ex(loop, handle, AF_INET));
    uv_close(HANDLE(handle), free_handle);
  }
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  assert_event_log("freed freed freed");
}

static void log_visit(uv_handle_t* handle, void* prefix) {
  log_event("%s%d%s", (const char*)prefix, get_timer_index(handle),
            uv_is_closing(handle) ? "-closing" : "");
}

static void walk_visits_in_order_until_the_close_callback(void** state) {
  init_timers();
  uv_close(HANDLE(&timers[1]), NULL);
  uv_walk(loop, log_visit, "a");
  assert_false(uv_run(loop, UV_RUN_DEFAULT));
  uv_walk(loop, log_visit, "b");
  assert_event_log("a0 a1-closing a2 a3 b0 b2 b3");
}

static void visit_and_modify_handles(uv_handle_t* handle, void* prefix) {
  log_visit(handle, prefix);
  if (get_timer_index(handle) > 0)
    return;
  uv_close(HANDLE(&timers[1]), NULL);
  assert_ok(uv_timer_init(loop, &timers[2]));
}

static void walk_skips_handles_initialized_during_the_walk(void** state) {
  assert_ok(uv_timer_init(loop, &timers[0]));
  assert_ok(uv_timer_init(loop, &timers[1]));
  uv_walk(loop, visit_and_modify_handles, "");
  assert_event_log("0 1-closing");
}

static const char* capture_output(void (*print)(uv_loop_t*, FILE*), uv_loop_t* target) {
  FILE* stream = fopen("output", "wb");
  assert_non_null(stream);
  print(target, stream);
  assert_ok(fclose(stream));
  return read_file("output");
}

static void print_handles_shows_flags_type_and_address(void** state) {
  char expected[200];
  assert_ok(uv_tcp_init(loop, &tcp));
  assert_ok(uv_timer_init(loop, &timers[0]));
  assert_ok(uv_timer_start(&timers[0], fail_on_expiry, 3600000, 0));
  uv_unref(HANDLE(&timers[0]));
  (void)snprintf(expected, sizeof expected, "[R--] tcp      %p\n[-A-] timer    %p\n", (void*)&tcp,
                 (void*)timers);
  assert_string_equal(capture_output(uv_print_all_handles, loop), expected);
  assert_string_equal(capture_output(uv_print_active_handles, loop), strchr(expected, '\n') + 1);

  assert_ok(uv_udp_init(uv_default_loop(), &udp));
  assert_memory_equal(capture_output(uv_print_all_handles, NULL), "[R--] udp ", 10);
  close_all_handles(uv_default_loop());
  assert_ok(uv_loop_close(uv_default_loop()));
}

static void fileno_requires_an_open_descriptor(void** state) {
  uv_os_fd_t fd;
  uv_file fds[2];
  init_timers();
  assert_ok(uv_tcp_init(loop, &tcp));
  assert_ok(uv_udp_init(loop, &udp));
  assert_ok(uv_pipe_init(loop, &pipe_handle, 0));
  assert_status(uv_fileno(HANDLE(&timers[0]), &fd), UV_EINVAL);
  assert_status(uv_fileno(HANDLE(&tcp), &fd), UV_EBADF);
  assert_status(uv_fileno(HANDLE(&udp), &fd), UV_EBADF);
  assert_status(uv_fileno(HANDLE(&pipe_handle), &fd), UV_EBADF);

  assert_ok(uv_pipe(fds, 0, 0));
  assert_ok(uv_pipe_open(&pipe_handle, fds[0]));
  assert_ok(uv_fileno(HANDLE(&pipe_handle), &fd));
  assert_true(fd == uv_get_osfhandle(fds[0]));
  assert_status(uv_fileno(HANDLE(&pipe_handle), NULL), UV_EINVAL);
  uv_close(HANDLE(&pipe_handle), NULL);
  assert_status(uv_fileno(HANDLE(&pipe_handle), &fd), UV_EBADF);
  close_file(fds[1]);
}

typedef int (*buffer_size_accessor_t)(uv_handle_t* handle, int* size);

// Linux reports twice the requested size.
static void assert_buffer_size(buffer_size_accessor_t accessor, uv_handle_t* handle,
                               int requested_size) {
  int size = 0;
  assert_ok(accessor(handle, &size));
  assert_in_range(size, requested_size, 2 * requested_size);
}

static void send_and_receive_buffer_sizes_are_independent(void** state) {
  uv_handle_t* sockets[] = {HANDLE(&tcp), HANDLE(&udp)};
  assert_ok(uv_tcp_init_ex(loop, &tcp, AF_INET));
  assert_ok(uv_udp_init_ex(loop, &udp, AF_INET));
  for (size_t i = 0; i < COUNT_OF(sockets); i++) {
    assert_ok(uv_send_buffer_size(sockets[i], &(int){8192}));
    assert_ok(uv_recv_buffer_size(sockets[i], &(int){32768}));
    assert_buffer_size(uv_send_buffer_size, sockets[i], 8192);
    assert_buffer_size(uv_recv_buffer_size, sockets[i], 32768);
  }
}

static void buffer_size_requires_an_open_socket(void** state) {
  const buffer_size_accessor_t accessors[] = {uv_send_buffer_size, uv_recv_buffer_size};
  init_timers();
  assert_ok(uv_tcp_init(loop, &tcp));
  assert_ok(uv_udp_init_ex(loop, &udp, AF_INET));
  uv_close(HANDLE(&udp), NULL);
  for (size_t i = 0; i < COUNT_OF(accessors); i++) {
    assert_status(accessors[i](HANDLE(&timers[0]), &(int){0}), UV_ENOTSUP);
    assert_status(accessors[i](HANDLE(&tcp), &(int){0}), UV_EBADF);
    assert_status(accessors[i](HANDLE(&udp), &(int){4096}), UV_EBADF);
    assert_status(accessors[i](HANDLE(&tcp), &(int){-1}), UV_EINVAL);
    assert_status(accessors[i](HANDLE(&tcp), NULL), UV_EINVAL);
    assert_status(accessors[i](NULL, &(int){0}), UV_EINVAL);
  }
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      TEST(types_have_names_and_sizes),
      TEST(unknown_types_have_no_name_or_size),
      TEST(library_preserves_the_data_member),
      TEST(ref_and_unref_are_idempotent),
      TEST(close_stops_the_handle_and_defers_the_callback),
      TEST(close_callbacks_run_in_lifo_order_and_nested_close_is_deferred),
      TEST(close_callback_may_free_the_handle),
      TEST(walk_visits_in_order_until_the_close_callback),
      TEST(walk_skips_handles_initialized_during_the_walk),
      TEST(print_handles_shows_flags_type_and_address),
      TEST(fileno_requires_an_open_descriptor),
      TEST(send_and_receive_buffer_sizes_are_independent),
      TEST(buffer_size_requires_an_open_socket),
  };
  return RUN_TESTS(tests, argc, argv);
}
