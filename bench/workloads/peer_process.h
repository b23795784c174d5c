/* Runs the remote end of a connection in a child process that uses the same library. The meter
 * includes the child's CPU time. */
#ifndef BENCH_PEER_PROCESS_H
#define BENCH_PEER_PROCESS_H

#include <uv.h>

typedef struct {
  void (*setup)(uv_loop_t* loop);
  void (*before_exit)(void);  // May be NULL.
  void* result;               // `result_size` bytes that are copied to the parent after `setup`.
  size_t result_size;
} PeerProcess;

/** Forks, and returns after `peer->setup` has run in the child. Call it before any other use of the
 * library. */
void start_peer_process(const PeerProcess* peer);

/** Makes the child exit, waits for it, and requires that its exit status is 0. */
void stop_peer_process(void);

#endif
