"""luv on LuaJIT, which closes its loop from inside a callback when a script calls os.exit."""

from clients import EXTRA_CONDA_BIN, SOURCES, ClientTest


class LuvTest(ClientTest):
    def assert_exits_from(self, callback_name: str) -> None:
        self.environment["LUA_CPATH"] = f"{EXTRA_CONDA_BIN.parent}/lib/lua/5.1/?.so"
        output = self.output_of(EXTRA_CONDA_BIN / "luajit", SOURCES / "luv_exit.lua", callback_name)
        self.assertEqual(output, f"exiting from {callback_name}\n")

    def test_exits_from_timer_and_idle_callbacks(self) -> None:
        self.assert_exits_from("timer")
        self.assert_exits_from("idle")

    def test_exits_from_stream_callbacks(self) -> None:
        self.assert_exits_from("read")
        self.assert_exits_from("write")

    def test_exits_from_async_and_file_callbacks(self) -> None:
        self.assert_exits_from("async")
        self.assert_exits_from("stat")

    def test_exits_from_signal_and_process_callbacks(self) -> None:
        self.assert_exits_from("signal")
        self.assert_exits_from("child_exit")
