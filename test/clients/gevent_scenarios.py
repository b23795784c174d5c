"""Runs the gevent scenario that argv[1] names, and prints the module of the loop that ran it."""

import os
import signal
import sys
from pathlib import Path

import gevent
import gevent.os
from gevent import socket, subprocess
from gevent.event import Event
from gevent.server import StreamServer

CLIENT_COUNT = 20
PAYLOAD_SIZE = 1 << 20


def echo_input(connection: socket.socket, _address: object) -> None:
    while data := connection.recv(65536):
        connection.sendall(data)


def check_echo(port: int) -> None:
    payload = os.urandom(PAYLOAD_SIZE)
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", port))
        # Two greenlets wait on one descriptor, so gevent changes its poll handle's events.
        sender = gevent.spawn(connection.sendall, payload)
        with connection.makefile("rb") as reader:
            assert reader.read(PAYLOAD_SIZE) == payload
        sender.get()


def serve_tcp() -> None:
    server = StreamServer(("127.0.0.1", 0), echo_input)
    server.start()
    clients = [gevent.spawn(check_echo, server.server_port) for _ in range(CLIENT_COUNT)]
    gevent.joinall(clients, raise_error=True)
    server.stop()


def time_out_read() -> None:
    reader, writer = socket.socketpair()
    assert gevent.with_timeout(0.02, reader.recv, 1, timeout_value=None) is None
    gevent.spawn_later(0.01, writer.close)
    assert reader.recv(1) == b""


def wake_by_signal_and_thread() -> None:
    received = Event()
    gevent.signal_handler(signal.SIGUSR1, received.set)
    assert gevent.get_hub().threadpool.apply(sum, ([1, 2],)) == 3
    gevent.spawn_later(0.01, os.kill, os.getpid(), signal.SIGUSR1)
    assert received.wait(timeout=60)


def run_subprocess() -> None:
    result = subprocess.run(["sh", "-c", "tr a-z A-Z; exit 3"], input=b"text", capture_output=True)
    assert (result.returncode, result.stdout) == (3, b"TEXT")


def fork_process() -> None:
    time_out_read()
    # gevent's own child watcher can miss an exit, on libuv too.
    pid = gevent.os.fork_gevent()
    time_out_read()
    if pid == 0:
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    Path(os.environ["MAPS_DIR"], str(os.getpid())).write_text(Path("/proc/self/maps").read_text())
    print(type(gevent.get_hub().loop).__module__)
