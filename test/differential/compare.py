"""Runs the trace program on Gyre's drop-in and on libuv, and fails if their traces differ."""

import argparse
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, Optional

SEEDS_PER_RUN = 250
CONTEXT_LINES = 25
HANG_SECONDS = 120


class Library(NamedTuple):
    name: str
    path: Path
    version: str


def command_for(program: Path, seeds: range) -> list[str]:
    return [str(program), str(seeds.start), str(len(seeds))]


def trace_of(program: Path, library: Library, seeds: range) -> list[str]:
    """Returns the trace. If the program fails, the last line says so."""
    environment = {**os.environ, "LD_LIBRARY_PATH": str(library.path.parent), "LD_PRELOAD": ""}
    try:
        run = subprocess.run(command_for(program, seeds), env=environment, timeout=HANG_SECONDS,
                             stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, failure = run.stdout, f"ended with status {run.returncode}" * (run.returncode != 0)
    except subprocess.TimeoutExpired as hang:
        output, failure = hang.stdout or b"", "hung"
    lines = output.decode(errors="replace").splitlines()
    if lines[:2] != [str(library.path), library.version]:
        sys.exit(f"wanted {library.path} {library.version}, but got {lines[:2]} {failure}")
    return lines[2:] + [f"[{library.name} {failure}]"] * bool(failure)


def describe_difference(ours: list[str], theirs: list[str]) -> Optional[str]:
    start = 0
    for at, (our_line, their_line) in enumerate(zip_longest(ours, theirs, fillvalue="[the end]")):
        if our_line != their_line:
            before = ours[max(start, at - CONTEXT_LINES):at]
            context = "".join(f"        {line}\n" for line in before)
            return (f"{ours[start]} differs at line {at - start + 1}:\n"
                    f"{context}Gyre:   {our_line}\nlibuv:  {their_line}")
        if our_line.startswith("seed "):
            start = at
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("gyre", type=Path, help="the drop-in's libuv.so.1")
    parser.add_argument("libuv", type=Path, help="libuv 1.52.1's libuv.so.1")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000, help="how many seeds")
    options = parser.parse_args()
    if options.first < 0 or options.count < 1:
        parser.error("--first must be at least 0, and --count at least 1")
    program = options.program.absolute()
    libraries = [Library("Gyre", options.gyre.absolute(), "1.53.0-gyre"),
                 Library("libuv", options.libuv.absolute(), "1.52.1")]

    all_seeds = range(options.first, options.first + options.count)
    line_count = 0
    with ThreadPoolExecutor() as threads:
        for at in range(0, len(all_seeds), SEEDS_PER_RUN):
            seeds = all_seeds[at:at + SEEDS_PER_RUN]
            runs = [threads.submit(trace_of, program, library, seeds) for library in libraries]
            ours, theirs = (run.result() for run in runs)
            if ours != theirs:
                sys.exit(f"{describe_difference(ours, theirs)}\nFor a whole trace: LD_LIBRARY_PATH="
                         f"DIRECTORY {shlex.quote(str(program))} SEED 1")
            if sum(line.startswith("seed ") for line in ours) != len(seeds):
                sys.exit(f"the traces from seed {seeds.start} on are incomplete")
            line_count += len(ours)
    for library in libraries:
        print(f"{library.name}: {library.version} from {library.path}")
    print(f"{len(all_seeds)} scenarios gave the same {line_count} lines on both")


if __name__ == "__main__":
    main()
