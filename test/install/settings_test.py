"""GYRE_TRACE and GYRE_WATCHDOG, on observed.c."""

import json
import os
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from installs import ENVIRONMENT, SOURCES, Argument, InstallTest, output_of, run

REPORT = r"gyre: slow_timer has blocked the loop for \d+ ms, in the timers phase\n"
EVENTS = {"slow_timer", "pool_job", "timers"}


def names_in(trace: Path) -> set[str]:
    return {event["name"] for event in json.loads(trace.read_text())}


def writers_of(trace: Path) -> set[int]:
    return {event["pid"] for event in json.loads(trace.read_text())}


class SettingsTest(InstallTest):
    program: Path

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        source = SOURCES / "observed.c", f"-I{cls.install.include}/gyre"
        run_path = f"-Wl,-rpath,{cls.install.drop_in.parent}"
        cls.program = cls.compile("observed", *source, cls.install.drop_in, run_path)

    def setUp(self) -> None:
        self.trace = self.scratch / self.id() / "trace.json"
        self.trace.parent.mkdir()

    def traces(self) -> set[str]:
        return set(os.listdir(self.trace.parent))

    def run_traced(self, *arguments: Argument) -> int:
        return int(output_of(self.program, *arguments, GYRE_TRACE=str(self.trace)).split()[0])

    def errors_with(self, **variables: str) -> str:
        result = run(self.program, **variables)
        self.assertEqual((result.status, len(result.output.split())), (0, 2))
        return result.errors

    def test_a_second_process_adds_its_number_to_the_name(self) -> None:
        first, second = self.run_traced(), self.run_traced()
        self.assertEqual(self.traces(), {"trace.json", f"trace.json.{second}"})
        for trace, process in (self.trace, first), (Path(f"{self.trace}.{second}"), second):
            self.assertLess(EVENTS, names_in(trace))
            self.assertEqual(writers_of(trace), {process})

    def test_a_forked_child_writes_nothing(self) -> None:
        parent = self.run_traced("fork")
        self.assertEqual(self.traces(), {"trace.json"})
        self.assertEqual(writers_of(self.trace), {parent})
        self.assertLess(EVENTS, names_in(self.trace))
        self.assertNotIn("later_timer", names_in(self.trace))

    def test_a_killed_process_leaves_a_whole_trace(self) -> None:
        environment = {**ENVIRONMENT, "GYRE_TRACE": str(self.trace)}
        command: list[Argument] = [self.program, "endless"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
            try:
                while not self.trace.exists() or "later_timer" not in self.trace.read_text():
                    self.assertIsNone(process.poll())
                    time.sleep(0.01)
                # SIGKILL can cut a write short at a page, and a stop cannot.
                process.send_signal(signal.SIGSTOP)
                os.waitpid(process.pid, os.WUNTRACED)
            finally:
                process.kill()
        self.assertEqual(process.returncode, -signal.SIGKILL)
        self.assertLess({*EVENTS, "later_timer"}, names_in(self.trace))

    def test_the_watchdog_names_the_slow_callback(self) -> None:
        for limit in "10", " 10\r\n", "+010":
            self.assertRegex(self.errors_with(GYRE_WATCHDOG=limit), REPORT)
        for limit in "", "0", "600000", "9" * 30:
            self.assertEqual(self.errors_with(GYRE_WATCHDOG=limit), "")

    def test_junk_is_named_and_ignored(self) -> None:
        for limit in "soon", "10ms", "-1", "1.5", " ":
            self.assertEqual(
                self.errors_with(GYRE_WATCHDOG=limit),
                "gyre: ignoring GYRE_WATCHDOG: not a non-negative integer (milliseconds)\n",
            )
        errors = self.errors_with(GYRE_TRACE=f"{self.trace}/below", GYRE_WATCHDOG="10")
        self.assertRegex(errors, "^gyre: ignoring GYRE_TRACE: no such file or directory\n")
        self.assertRegex(errors, REPORT)
        self.assertEqual(self.errors_with(GYRE_TRACE=""), "")
        self.assertEqual(self.traces(), set())

    def test_nothing_is_made_beside_a_directory_or_special_file(self) -> None:
        os.mkfifo(self.trace)
        (self.trace.parent / "directory").mkdir()
        for name in "trace.json", "directory":
            errors = self.errors_with(GYRE_TRACE=str(self.trace.parent / name))
            self.assertEqual(errors, "gyre: ignoring GYRE_TRACE: not a regular file\n")
        self.assertEqual(self.traces(), {"trace.json", "directory"})

    def test_through_gyre_run(self) -> None:
        self.trace.write_text("an old trace")
        result = run(self.install.gyre_run, "--trace", self.trace, "--watchdog=10", self.program)
        self.assertRegex(result.errors, REPORT)
        self.assertEqual(self.traces(), {"trace.json"})
        self.assertLess(EVENTS, names_in(self.trace))

    def test_a_program_with_privileges_ignores_both(self) -> None:
        # Set-group-ID, in a directory that only this user can enter.
        groups = {65534} if os.getuid() == 0 else set(os.getgroups()) - {os.getgid()}
        if not groups:
            self.skipTest("this user has no second group")
        program = Path(shutil.copy(self.program, self.scratch / "other_group"))
        try:
            os.chown(program, -1, min(groups))
        except OSError as error:
            self.skipTest(f"the file cannot be given to another group: {error}")
        program.chmod(0o2750)
        result = run(program, GYRE_TRACE=str(self.trace), GYRE_WATCHDOG="10")
        if result.output.split()[1] == "0":
            self.skipTest("the system ignores the set-group-ID bit here")
        self.assertEqual((result.status, result.errors, self.traces()), (0, "", set()))


if __name__ == "__main__":
    unittest.main()
