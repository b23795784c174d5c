"""Runs a client through gyre-run, in a home of its own, and proves which library it loaded.

A process that stays is examined in /proc. One that ends by itself leaves a copy of its
/proc/PID/maps in the directory $MAPS_DIR.
"""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, Callable, Union

SOURCES = Path(__file__).resolve().parent
BUILD_DIR = Path(os.environ["BUILD_DIR"]).resolve()
CONDA_BIN = Path(os.environ["CLIENTS_PREFIX"]) / "bin"
EXTRA_CONDA_BIN = Path(os.environ["EXTRA_CLIENTS_PREFIX"]) / "bin"
DROP_IN = str(BUILD_DIR / "lib/gyre/libuv.so.1")
PATIENCE_SECONDS = 60

Argument = Union[str, Path]


def uv_libraries(maps: str) -> set[str]:
    """Returns the paths of the mapped files that go by libuv's name."""
    return set(re.findall(r" (/.*/libuv[-.][^/\n]*)$", maps, re.MULTILINE))


def maps_of(pid: int) -> str:
    return Path(f"/proc/{pid}/maps").read_text()


class ClientTest(unittest.TestCase):
    """A test fails unless it has shown some process to be on Gyre."""

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.home = Path(directory.name).resolve()
        self.maps_dir = self.home / "maps"
        self.maps_dir.mkdir()
        self.proofs = 0
        # Nothing is inherited, so no setting of the user's can send a client elsewhere.
        self.environment = {
            "PATH": f"{CONDA_BIN}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "MAPS_DIR": str(self.maps_dir),
        }

    def tearDown(self) -> None:
        self.assertGreater(self.proofs, 0, "no process was shown to be on Gyre")

    def assert_on_gyre(self, maps: str) -> None:
        self.assertEqual(uv_libraries(maps), {DROP_IN})
        self.proofs += 1

    def take_recorded_maps(self) -> list[str]:
        copies = []
        for file in self.maps_dir.iterdir():
            copies.append(file.read_text())
            file.unlink()
        return copies

    def start(self, *command: Argument, **options: Any) -> "subprocess.Popen[str]":
        """Starts a process group that does not outlive the test. `options` are Popen's."""
        options.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen(
            [BUILD_DIR / "bin/gyre-run", *command],
            cwd=self.home,
            env=self.environment,
            text=True,
            start_new_session=True,
            **options,
        )
        self.addCleanup(end_group, process)
        return process

    def output_of(self, *command: Argument, processes: int = 1) -> str:
        """Runs a command, which must succeed and leave the maps of so many processes on Gyre."""
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
        self.assertEqual(process.returncode, 0, output + errors)
        recorded = self.take_recorded_maps()
        self.assertEqual(len(recorded), processes)
        for maps in recorded:
            self.assert_on_gyre(maps)
        return output

    def wait_until(self, condition: Callable[[], object], describe: Callable[[], str]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                self.fail(f"gave up waiting: {describe()}")
            time.sleep(0.01)


def end_group(process: "subprocess.Popen[str]") -> None:
    with process:  # Closes its pipes and reaps it.
        if process.returncode is None:  # Not reaped, so the number is still its own.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
