"""gevent on its libuv loop. The scenarios are in gevent_scenarios.py."""

from clients import EXTRA_CONDA_BIN, SOURCES, ClientTest


class GeventTest(ClientTest):
    def run_scenario(self, name: str) -> None:
        self.environment["GEVENT_LOOP"] = "libuv"
        output = self.output_of(EXTRA_CONDA_BIN / "python", SOURCES / "gevent_scenarios.py", name)
        self.assertEqual(output, "gevent.libuv.loop\n")

    def test_serves_tcp(self) -> None:
        self.run_scenario("serve_tcp")

    def test_times_out_a_read(self) -> None:
        self.run_scenario("time_out_read")

    def test_wakes_for_signals_and_threads(self) -> None:
        self.run_scenario("wake_by_signal_and_thread")

    def test_runs_a_subprocess(self) -> None:
        self.run_scenario("run_subprocess")

    def test_continues_after_fork(self) -> None:
        self.run_scenario("fork_process")
