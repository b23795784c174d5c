"""ttyd on loopback. Its libwebsockets reads `io_watcher.fd` of each uv_poll_t."""

import http.client
import json
import re
import signal
import socket
import struct
from io import BufferedRWPair

from clients import EXTRA_CONDA_BIN, ClientTest, maps_of

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 60
BINARY_FRAME, CLOSE_FRAME = 0x82, 0x88
# The first byte of a ttyd message.
INPUT, OUTPUT, RESIZE = b"0", b"0", b"1"

HANDSHAKE = (
    f"GET /ws HTTP/1.1\r\nHost: {HOST}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: tty\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
).encode()


def send_message(stream: BufferedRWPair, payload: bytes) -> None:
    """Sends fewer than 126 bytes in one frame, whose mask is all zeros."""
    stream.write(struct.pack("BB4x", BINARY_FRAME, 0x80 | len(payload)) + payload)
    stream.flush()


def read_frame(stream: BufferedRWPair) -> tuple[int, bytes]:
    frame_type, size = stream.read(2)
    if size >= 126:
        size = int.from_bytes(stream.read(2 if size == 126 else 8), "big")
    return frame_type, stream.read(size)


def read_output_until(stream: BufferedRWPair, expected: bytes) -> bytes:
    output = b""
    while expected not in output:
        frame_type, payload = read_frame(stream)
        assert frame_type != CLOSE_FRAME, f"closed before {expected!r}, after {output[-200:]!r}"
        if payload.startswith(OUTPUT):
            output += payload[1:]
    return output


class TtydTest(ClientTest):
    def setUp(self) -> None:
        super().setUp()
        log_path = self.home / "log"
        with log_path.open("w") as log:
            self.server = self.start(
                *(EXTRA_CONDA_BIN / "ttyd", "--interface", HOST, "--port", "0", "--writable"),
                *("sh", "-c", "read line; stty size; seq $line; echo done; read line"),
                stdout=log,
                stderr=log,
            )
        pattern = re.compile(r"Listening on port: (\d+)\n")
        self.wait_until(lambda: pattern.search(log_path.read_text()), log_path.read_text)
        self.port = int(pattern.findall(log_path.read_text())[0])
        self.assert_on_gyre(maps_of(self.server.pid))

    def open_terminal(self) -> BufferedRWPair:
        with socket.create_connection((HOST, self.port), TIMEOUT_SECONDS) as connection:
            stream = connection.makefile("rwb")
        self.addCleanup(stream.close)
        stream.write(HANDSHAKE)
        stream.flush()
        self.assertIn(b" 101 ", stream.readline())
        http.client.parse_headers(stream)
        send_message(stream, json.dumps({"columns": 80, "rows": 24}).encode())
        return stream

    def test_serves_its_page_and_exits_on_sigterm(self) -> None:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=TIMEOUT_SECONDS)
        self.addCleanup(connection.close)
        connection.request("GET", "/")
        response = connection.getresponse()
        self.assertEqual(response.status, 200)
        self.assertIn(b"</html>", response.read())
        self.server.send_signal(signal.SIGTERM)
        self.assertEqual(self.server.wait(TIMEOUT_SECONDS), 0)

    def test_relays_a_terminal_until_its_process_exits(self) -> None:
        line_count = 20000
        stream = self.open_terminal()
        send_message(stream, RESIZE + json.dumps({"columns": 132, "rows": 30}).encode())
        send_message(stream, INPUT + b"%d\r" % line_count)
        lines = read_output_until(stream, b"done\r\n").decode().splitlines()
        expected_numbers = [str(number) for number in range(1, line_count + 1)]
        self.assertEqual(lines, [str(line_count), "30 132", *expected_numbers, "done"])
        send_message(stream, INPUT + b"\r")
        while read_frame(stream)[0] != CLOSE_FRAME:
            pass
