"""Node.js and npm. The scenarios are in node/, and make their own assertions."""

import json
import subprocess

from clients import CONDA_BIN, DROP_IN, PATIENCE_SECONDS, SOURCES, ClientTest, uv_libraries

SCENARIOS = SOURCES / "node"


class NodeTest(ClientTest):
    node_directory = CONDA_BIN

    def setUp(self) -> None:
        super().setUp()
        self.environment.update(
            NODE_OPTIONS=f"--require {json.dumps(str(SCENARIOS / 'record_maps.js'))}",
            npm_config_offline="true",
            npm_config_update_notifier="false",
        )

    def play(self, file: str, scenario: str, processes: int = 1) -> None:
        command = ("node", SCENARIOS / "play.js", file, scenario)
        self.assertEqual(self.output_of(*command, processes=processes), "finished\n")

    def test_the_proof_tells_gyre_from_libuv(self) -> None:
        command = (str(self.node_directory / "node"), "--print", "process.versions.uv")
        subprocess.run(
            command, env=self.environment, capture_output=True, timeout=PATIENCE_SECONDS, check=True
        )
        (maps,) = self.take_recorded_maps()
        self.assertNotIn(DROP_IN, uv_libraries(maps))
        self.assertRegex(maps, r"process.versions.uv: [\d.]+\n")
        self.assertEqual(self.output_of(*command), "1.53.0-gyre\n")

    def test_callback_order(self) -> None:
        self.play("loop", "callbackOrder")

    def test_timers(self) -> None:
        self.play("loop", "timers")

    def test_unref(self) -> None:
        self.play("loop", "unref")

    def test_signal(self) -> None:
        self.play("loop", "signal")

    def test_http_keep_alive_and_chunks(self) -> None:
        self.play("network", "httpKeepAliveAndChunks")

    def test_tcp_echo(self) -> None:
        self.play("network", "tcpEcho")

    def test_connection_refused(self) -> None:
        self.play("network", "connectionRefused")

    def test_dns_lookup(self) -> None:
        self.play("network", "lookup")

    def test_c_ares_query(self) -> None:
        self.play("network", "caresQuery")

    def test_files(self) -> None:
        self.play("pool", "files")

    def test_file_streams(self) -> None:
        self.play("pool", "fileStreams")

    def test_file_watch(self) -> None:
        self.play("pool", "fileWatch")

    def test_pbkdf2(self) -> None:
        self.play("pool", "pbkdf2")

    def test_random_bytes(self) -> None:
        self.play("pool", "randomBytes")

    def test_zlib(self) -> None:
        self.play("pool", "compression")

    def test_child_process(self) -> None:
        self.play("processes", "children")

    def test_child_process_fork(self) -> None:
        self.play("processes", "forkWithSocket", processes=2)

    def test_cluster(self) -> None:
        self.play("processes", "clusterOfTwo", processes=3)

    def test_worker_threads(self) -> None:
        self.play("processes", "workerThreads")

    def test_native_add_on(self) -> None:
        add_on = self.home / "add_on.node"
        options = ["-shared", "-fPIC", f"-I{SOURCES.parents[1]}/include"]
        subprocess.check_call(["cc", *options, SCENARIOS / "add_on.c", "-o", add_on])
        output = self.output_of("node", "--eval", "require('./add_on.node')")
        self.assertEqual(output, "1.53.0-gyre 0\n")

    def test_npx(self) -> None:
        self.assertEqual(self.output_of("npx", "--call", "node --print 6*7", processes=2), "42\n")

    def test_npm_version(self) -> None:
        package = self.node_directory.parent / "lib/node_modules/npm"
        manifest = json.loads((package / "package.json").read_text())
        self.assertEqual(self.output_of("npm", "--version"), manifest["version"] + "\n")

    def test_npm_run(self) -> None:
        (self.home / "package.json").write_text('{"scripts": {"product": "node --print 6*7"}}')
        self.assertEqual(self.output_of("npm", "run", "--silent", "product", processes=2), "42\n")
