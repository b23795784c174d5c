"""The command line."""

import argparse
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from . import ROOT
from .conditions import CONDITIONS
from .subjects import INTERFACES


def _some_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    def convert(text: str) -> list[str]:
        names = text.lower().replace(",", " ").split()
        if not names or not set(names) <= set(known):
            raise argparse.ArgumentTypeError(f"choose from {','.join(known)}")
        return [name for name in known if name in names]

    return convert


def parse() -> argparse.Namespace:
    conditions = [condition.name for condition in CONDITIONS]
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Times Gyre beside libuv, and prints the medians of interleaved runs.",
        epilog="The exit status is 1 if a run fails its checks; a missed target is only shown.",
    )
    add = parser.add_argument
    # fmt: off
    add("patterns", nargs="*", metavar="PATTERN",
        help="a workload's name, or a glob for part of names (default: all)")
    add("-x", "--skip", action="append", default=[], metavar="PATTERN", help="leave these out")
    add("-l", "--list", action="store_true", help="list the workloads and stop")
    add("-c", "--conditions", type=_some_of(conditions), default=conditions, metavar="LIST",
        help=f"some of {','.join(conditions)} (default: all)")
    add("-i", "--interfaces", type=_some_of(INTERFACES), default=INTERFACES, metavar="LIST",
        help=f"some of {','.join(INTERFACES)} (default: all); shared and static are Gyre's")
    add("-r", "--rounds", type=int, default=3, metavar="N", help="runs of each (default: 3)")
    add("-s", "--seconds", type=float, default=0.2, metavar="S",
        help="time budget of a run in C; Node.js and Python get five times that (default: 0.2)")
    add("-o", "--save", type=Path, metavar="FILE",
        help="where to save the results as JSON (default after a run: BUILD/results.json)")
    add("--merge", type=Path, nargs="+", metavar="FILE",
        help="run nothing: pool the samples of saved results instead")
    add("--report", action="store_true",
        help="rewrite the figures of docs/performance.md, and its chart, from these results")
    add("--build", type=Path, default=ROOT / "build/bench", metavar="BUILD",
        help="the build directory (default: build/bench)")
    add("--no-build", action="store_true", help="use the programs as they are")
    add("--build-only", action="store_true", help="build and install what is needed, and stop")
    add("--libuv", type=Path, default=os.environ.get("GYRE_BENCH_LIBUV") or None, metavar="PATH",
        help="the libuv.so.1 to compare with, or its prefix (or set GYRE_BENCH_LIBUV)")
    add("--clients", type=Path, default=os.environ.get("GYRE_BENCH_CLIENTS") or None,
        metavar="PREFIX", help="holds libuv, Node.js and uvloop (or set GYRE_BENCH_CLIENTS)")
    add("--node", type=Path, default=shutil.which("node"), metavar="PATH",
        help="an official build of Node.js, for the whole jobs (default: node from PATH)")
    add("--baseline", type=Path, metavar="PATH",
        help="an earlier Gyre's libuv.so.1, to run on the scheduler's workloads (console only)")
    # fmt: on
    options = parser.parse_intermixed_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 0.001 <= options.seconds <= 3600:
        parser.error("--seconds must be from 0.001 to 3600")
    return options
