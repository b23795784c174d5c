/* The peer process exits when it reads EOF from its end of a socket pair, so it cannot outlive its
 * parent. */
#include "workloads/peer_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include "workloads/common.h"

static pid_t peer_pid;
static int control_fd;

static void on_control_read(uv_stream_t* stream, ssize_t length, const uv_buf_t* buffer) {
  const PeerProcess* peer = stream->data;
  REQUIRE(length == UV_EOF);
  if (peer->before_exit != NULL) {
    peer->before_exit();
  }
  _Exit(EXIT_SUCCESS);
}

static void run_peer_process(PeerProcess peer, int fd) {
  uv_pipe_t pipe = {.data = &peer};
  peer.setup(uv_default_loop());
  REQUIRE_OS(write(fd, peer.result, peer.result_size) == (ssize_t)peer.result_size);
  REQUIRE_OK(uv_pipe_init(uv_default_loop(), &pipe, 0));
  REQUIRE_OK(uv_pipe_open(&pipe, fd));
  REQUIRE_OK(uv_read_start((uv_stream_t*)&pipe, allocate_buffer, on_control_read));
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  exit_with_error(__FILE__, __LINE__,
                  "uv_run returned in the peer process before EOF from its parent", 0);
}

void start_peer_process(const PeerProcess* peer) {
  int fds[2];
  REQUIRE_OS(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
  peer_pid = fork();
  REQUIRE_OS(peer_pid >= 0);
  REQUIRE_OS(close(fds[peer_pid == 0 ? 0 : 1]) == 0);
  if (peer_pid == 0) {
    run_peer_process(*peer, fds[1]);
  }
  control_fd = fds[0];
  REQUIRE(recv(control_fd, peer->result, peer->result_size, MSG_WAITALL) ==
          (ssize_t)peer->result_size);
  meter_include_process(peer_pid);
}

void stop_peer_process(void) {
  int status;
  REQUIRE_OS(close(control_fd) == 0);
  REQUIRE_OS(waitpid(peer_pid, &status, 0) == peer_pid);
  REQUIRE(WIFEXITED(status));
  REQUIRE(WEXITSTATUS(status) == EXIT_SUCCESS);
}
