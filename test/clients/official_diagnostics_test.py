"""gyre-run --explain-on and --stats, on an official build of Node.js."""

import signal
import subprocess

from clients import PATIENCE_SECONDS, SOURCES
from official_node_test import OfficialNodeFixture

NODE = ("node", "--require", SOURCES / "node/record_maps.js", "--eval")
SERVE_UNTIL_STDIN_ENDS = """
const server = net.createServer().listen(0, '127.0.0.1', () => console.log(server.address().port));
process.stdin.resume().on('end', () => server.close());
"""
RUN_JOBS = """
for (let i = 0; i < 5; i++) crypto.subtle.digest('SHA-256', new Uint8Array(1 << 20));
for (let i = 0; i < 7; i++) fs.stat('.', () => {});
process.exitCode = 3;
"""


class OfficialDiagnosticsTest(OfficialNodeFixture):
    def assert_exited_on_gyre(self, node: "subprocess.Popen[str]", expected_status: int) -> None:
        self.assertEqual(node.returncode, expected_status)
        (maps,) = self.take_recorded_maps()
        self.assert_on_gyre(maps)

    def test_explain_on_lists_a_listening_socket(self) -> None:
        report = self.home / "report"
        command = ("--explain-on", "sigusr2", *NODE, SERVE_UNTIL_STDIN_ENDS)
        with report.open("w") as stderr:
            node = self.start(
                *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr
            )
        assert node.stdout is not None
        expected = f"listening on 127.0.0.1:{int(node.stdout.readline())}"
        self.assertEqual(report.read_text(), "")
        node.send_signal(signal.SIGUSR2)
        self.wait_until(lambda: expected in report.read_text(), report.read_text)
        self.assertIn(f"gyre: loops of process {node.pid}", report.read_text())

        node.communicate(timeout=PATIENCE_SECONDS)
        self.assert_exited_on_gyre(node, 0)

    def test_stats_prints_the_loop_and_the_pool_at_exit(self) -> None:
        node = self.start("--stats", *NODE, RUN_JOBS, stderr=subprocess.PIPE)
        _, report = node.communicate(timeout=PATIENCE_SECONDS)
        self.assert_exited_on_gyre(node, 3)
        self.assertEqual(report.count(f"gyre: statistics of process {node.pid}"), 1)
        self.assertRegex(report, r"lag: p50 .*, p99 ")
        self.assertRegex(report, r"\n +poll +[\d.]+ \w+ +\d+%\n")
        self.assertRegex(report, r"\n +work +5 ")
        self.assertRegex(report, r"\n +file +7 ")
