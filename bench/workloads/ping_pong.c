/* Two loops on two threads wake each other alternately, through adapter.h. An operation is one
 * round trip. */
#include <pthread.h>

#include "adapters/adapter.h"
#include "harness/latency.h"
#include "harness/meter.h"
#include "workloads/workloads.h"

/* `padding` keeps the counters off the cache lines that the other thread reads (false sharing). */
typedef struct __attribute__((aligned(128))) {
  Loop* loop;
  Wakeup wakeup;
  char padding[128];
  uint64_t received_count;
  int64_t latency_token;
  bool should_stop;  // Atomic.
} Endpoint;

static Endpoint initiator;
static Endpoint responder;

static void send_ping(void) {
  initiator.latency_token = latency_begin_sample();
  wakeup_send(responder.loop, &responder.wakeup);
}

static void on_ping(void) {
  if (__atomic_load_n(&responder.should_stop, __ATOMIC_ACQUIRE)) {
    wakeup_close(responder.loop, &responder.wakeup);
    return;
  }
  responder.received_count++;
  wakeup_send(initiator.loop, &initiator.wakeup);
}

static void on_pong(void) {
  initiator.received_count++;
  latency_end_sample(initiator.latency_token);
  if (!meter_count_operations(1)) {
    __atomic_store_n(&responder.should_stop, true, __ATOMIC_RELEASE);
    wakeup_close(initiator.loop, &initiator.wakeup);
  }
  send_ping();
}

void on_wakeup_received(Wakeup* wakeup) {
  if (wakeup == &initiator.wakeup) {
    on_pong();
  } else {
    on_ping();
  }
}

static void* run_responder(void* unused) {
  loop_run(responder.loop);
  return NULL;
}

void measure_async_ping_pong(size_t unused) {
  initiator.loop = loop_open(true);
  responder.loop = loop_open(true);
  wakeup_open(initiator.loop, &initiator.wakeup);
  wakeup_open(responder.loop, &responder.wakeup);
  pthread_t thread;
  REQUIRE_OK(-pthread_create(&thread, NULL, run_responder, NULL));

  meter_start();
  send_ping();
  loop_run(initiator.loop);

  REQUIRE_OK(-pthread_join(thread, NULL));
  REQUIRE(initiator.received_count == responder.received_count);
  loop_close(initiator.loop);
  loop_close(responder.loop);
}
