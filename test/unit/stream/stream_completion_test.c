// Tests the portable stream code on a mock platform that completes writes asynchronously, as IOCP
// does.
// WRAPS: gy_os_stream_write gy_os_stream_cancel_write
#include "os/stream.h"
#include "support/stream_fixture.h"

static uv_tcp_t tcp;
static int peer;
static gy_write_attempt_t pending_attempt;

ssize_t __real_gy_os_stream_write(uv_stream_t* stream, const gy_write_attempt_t* attempt);
ssize_t __wrap_gy_os_stream_write(uv_stream_t* stream, const gy_write_attempt_t* attempt);

ssize_t __wrap_gy_os_stream_write(uv_stream_t* stream, const gy_write_attempt_t* attempt) {
  assert_null(pending_attempt.request);
  if (attempt->request == NULL)
    return __real_gy_os_stream_write(stream, attempt);
  pending_attempt = *attempt;
  gy_handle_begin_operation(HANDLE(stream));
  return WRITE_PENDING;
}

void __wrap_gy_os_stream_cancel_write(uv_stream_t* stream);

void __wrap_gy_os_stream_cancel_write(uv_stream_t* stream) {
  log_event("interrupt");
}

// Completes `pending_attempt` with `result`: a negative error code, or a byte count, in which case
// that many bytes are sent to the peer.
static void complete_write(ssize_t result) {
  uv_write_t* request = pending_attempt.request;
  assert_non_null(request);
  if (result > 0 && !uv_is_closing(HANDLE(&tcp)))
    assert_int_equal(raw_write(get_handle_fd(&tcp), pending_attempt.bufs->base, (size_t)result),
                     result);
  pending_attempt.request = NULL;
  gy_stream_on_written(request, result);
  gy_handle_end_operation(HANDLE(&tcp));
}

static void queue_two_writes(void) {
  peer = open_tcp(&tcp);
  assert_ok(write_string(&tcp, "first"));
  assert_ok(write_string(&tcp, "second"));
  assert_ptr_equal(pending_attempt.request, &writes[0]);
  assert_int_equal(tcp.write_queue_size, 11);
}

static void writes_are_serialized_and_shutdown_waits(void** state) {
  queue_two_writes();
  assert_status(try_write_string(&tcp, "out of order"), UV_EAGAIN);
  assert_ok(start_shutdown(&tcp));
  run_loop_for(2);
  complete_write(2);
  assert_int_equal(tcp.write_queue_size, 9);
  assert_event_log("");
  complete_write(3);
  assert_int_equal(tcp.write_queue_size, 6);
  run_loop_for(2);
  assert_event_log("write0:ok");
  complete_write(6);
  assert_event_log("write0:ok write1:ok shutdown:ok");
  assert_receives_string(peer, "firstsecond");
  assert_receives_eof(peer);
  assert_ok(uv_run(loop, UV_RUN_NOWAIT));
}

static void pending_write_registers_no_poll_interest(void** state) {
  queue_two_writes();
  uv_run(loop, UV_RUN_NOWAIT);
  assert_int_equal(uv_backend_timeout(loop), -1);
  assert_int_equal(tcp.io_watcher.interest, 0);
  complete_write(UV_ECONNRESET);
  assert_int_equal(tcp.write_queue_size, 0);
  assert_null(pending_attempt.request);
  assert_event_log("write0:ECONNRESET write1:EPIPE");
}

static void cancelled_pending_write_may_still_succeed(void** state) {
  queue_two_writes();
  assert_ok(uv_cancel(REQUEST(&writes[0])));
  assert_ok(uv_cancel(REQUEST(&writes[1])));
  run_until_event_log("interrupt write1:ECANCELED");
  complete_write(5);
  assert_null(pending_attempt.request);
  assert_event_log("interrupt write1:ECANCELED write0:ok");
}

static void cancelled_pending_write_is_not_resubmitted(void** state) {
  queue_two_writes();
  assert_ok(uv_cancel(REQUEST(&writes[0])));
  complete_write(2);
  assert_int_equal(uv_write_nwritten(&writes[0]), 2);
  complete_write(6);
  assert_event_log("interrupt write0:ECANCELED write1:ok");
  assert_receives_string(peer, "fisecond");
}

static void close_and_complete(ssize_t result) {
  queue_two_writes();
  assert_ok(start_shutdown(&tcp));
  uv_close(HANDLE(&tcp), log_close);
  run_loop_for(3);
  assert_true(uv_loop_alive(loop));
  complete_write(result);
  assert_event_log("");
  assert_ok(uv_run(loop, UV_RUN_DEFAULT));
  assert_int_equal(tcp.write_queue_size, 0);
}

static void close_waits_for_a_complete_write(void** state) {
  close_and_complete(5);
  assert_event_log("write0:ok write1:ECANCELED shutdown:ECANCELED close");
}

static void close_waits_for_a_partial_write(void** state) {
  close_and_complete(2);
  assert_event_log("write0:ECANCELED write1:ECANCELED shutdown:ECANCELED close");
}

int main(int argc, char** argv) {
  const struct CMUnitTest tests[] = {
      STREAM_TEST(writes_are_serialized_and_shutdown_waits),
      STREAM_TEST(pending_write_registers_no_poll_interest),
      STREAM_TEST(cancelled_pending_write_may_still_succeed),
      STREAM_TEST(cancelled_pending_write_is_not_resubmitted),
      STREAM_TEST(close_waits_for_a_complete_write),
      STREAM_TEST(close_waits_for_a_partial_write),
  };
  return RUN_TESTS(tests, argc, argv);
}
