"""Compiles and runs the manual's samples, each in an empty directory.

They are the C blocks of the pages outside docs/api/, and the files docs/samples/*.c, which the API
reference embeds. With SAMPLE arguments, only those files run.
A sample must exit with 0. If a `text` block follows it directly, it must print exactly that.
usage: run_samples.py LIBGYRE_A [SAMPLE.c...]
"""

import difflib
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pages import REFERENCE, ROOT, all_pages, blocks_of, place

SAMPLE_DIRECTORY = ROOT / "docs" / "samples"
HANG_LIMIT_SECONDS = 60
COMPILE = ["cc", "-std=c23", "-Wall", "-Werror", "-pthread", f"-I{ROOT / 'include'}"]
SETTINGS = ("GYRE_", "UV_")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}


@dataclass
class Sample:
    page: Path
    line: int
    code: str
    output: str | None = None


def samples_of(page: Path) -> list[Sample]:
    samples = []
    previous = ""
    for block in blocks_of(page):
        if block.language == "c":
            samples.append(Sample(page, block.line, block.text))
        elif block.language == "text" and block.follows_block and previous == "c":
            samples[-1].output = block.text
        previous = block.language
    return samples


def run(command: list[str], directory: Path) -> str:
    """Returns what the command prints, or raises a SubprocessError."""
    return subprocess.run(
        command, cwd=directory, env=ENVIRONMENT, timeout=HANG_LIMIT_SECONDS, check=True,
        stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
    ).stdout  # fmt: skip


def fault_of(library: Path, sample: Sample) -> str | None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "empty").mkdir()
        origin = f'#line {sample.line + 1} "{sample.page.relative_to(ROOT)}"\n'
        (scratch / "sample.c").write_text(origin + sample.code, "utf-8")
        try:
            run([*COMPILE, "sample.c", str(library), "-ldl", "-o", "sample"], scratch)
            output = run([str(scratch / "sample")], scratch / "empty")
        except subprocess.TimeoutExpired:
            return f"did not end in {HANG_LIMIT_SECONDS} s"
        except subprocess.CalledProcessError as error:
            program = Path(error.cmd[0]).name
            return f"{program} ended with status {error.returncode}\n{error.stdout}{error.stderr}"
    if sample.output is None or sample.output == output:
        return None
    expected, found = sample.output.splitlines(True), output.splitlines(True)
    difference = difflib.unified_diff(expected, found, "page", "program")
    return "prints something else\n" + "".join(difference)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    files = [Path(argument).resolve() for argument in sys.argv[2:]]
    pages = [] if files else [page for page in all_pages() if page.parent != REFERENCE]
    samples = [sample for page in pages for sample in samples_of(page)]
    for path in files or sorted(SAMPLE_DIRECTORY.glob("*.c")):
        samples.append(Sample(path, 0, path.read_text("utf-8")))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(partial(fault_of, Path(sys.argv[1]).resolve()), samples)
    faults = [
        f"{place(sample.page, sample.line)}: {fault}"
        for sample, fault in zip(samples, results)
        if fault
    ]
    if faults or not samples:
        sys.exit("\n".join(faults) or "No samples were found")
    compared = sum(sample.output is not None for sample in samples)
    print(f"{len(samples)} samples ran, and {compared} printed what their page says")


if __name__ == "__main__":
    main()
