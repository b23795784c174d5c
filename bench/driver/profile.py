"""Measures with perf which share of a whole job's CPU time is spent in the event loop library."""

import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import BenchError
from .run import run
from .subjects import Subject, is_loop_library
from .workload import Workload

# libc has no frame pointers, so its caller is found by unwinding a copy of the top of the stack.
_RECORD_OPTIONS = ["--quiet", "--no-buildid", "-e", "cpu-clock", "-F", "2000", "-m", "2048"]
_RECORD_OPTIONS += ["--call-graph", "dwarf,2048"]
_SCRIPT_OPTIONS = ["--no-inline", "--no-demangle", "-F", "pid,ip,sym,dso"]
_FRAME = re.compile(r"^\s+[0-9a-f]+ (.*) \((.*)\)$", re.MULTILINE)
_MAX_TRUNCATED_SHARE = 0.02
_KERNEL = "[kernel.kallsyms]"
_SYSTEM_CODE = re.compile(r"\[kernel\.kallsyms\]|\[vdso\]|.*/libc\.so\.6")


@dataclass
class Profile:
    """Counts of CPU samples, from all threads of one process."""

    sample_count: int = 0
    kernel_sample_count: int = 0
    truncated_sample_count: int = 0  # Samples whose stack ends in libc, with no caller.
    # Samples whose innermost frame outside the kernel and libc is in the library.
    loop_sample_count: int = 0
    # Samples whose innermost frame of all is in the library, by function.
    library_functions: Counter[str] = field(default_factory=Counter)

    def add_sample(self, frames: list[tuple[str, str]]) -> None:
        """`frames` holds a function and its file for each frame, innermost first."""
        self.sample_count += 1
        if not frames:
            return
        function, path = frames[0]
        self.kernel_sample_count += path == _KERNEL
        if is_loop_library(path):
            self.library_functions[function] += 1
        caller = next((path for _, path in frames if not _SYSTEM_CODE.fullmatch(path)), None)
        if caller is None:
            self.truncated_sample_count += frames[-1][1] != _KERNEL
        else:
            self.loop_sample_count += is_loop_library(caller)

    def compute_shares(self) -> dict[str, float]:
        return {
            "loop_share": self.loop_sample_count / self.sample_count,
            "library_share": self.library_functions.total() / self.sample_count,
        }

    def format_top_functions(self) -> str:
        functions = self.library_functions.most_common(5)
        return ", ".join(f"{name} {count / self.sample_count:.2%}" for name, count in functions)


def record_profile(workload: Workload, subject: Subject, scratch: Path) -> Profile:
    """Runs the job once under perf. `subject` must load the library as a shared object."""
    perf = shutil.which("perf")
    if perf is None:
        raise BenchError("perf is not in PATH")
    data_path = scratch / "perf.data"
    profiler = (perf, "record", *_RECORD_OPTIONS, "-o", str(data_path), "--")
    findings = run(workload, replace(subject, profiler=profiler), 0.001, scratch)
    pid = f"{findings.numbers['last_job_pid']:.0f}"
    script_command = [perf, "script", *_SCRIPT_OPTIONS, "--pid", pid, "-i", str(data_path)]
    script = subprocess.run(script_command, capture_output=True, text=True, check=False)
    data_path.unlink()
    if script.returncode:
        raise BenchError(f"perf script failed: {script.stderr.strip()}")
    profile = Profile()
    for sample in script.stdout.strip().split("\n\n"):
        profile.add_sample(_FRAME.findall(sample))
    if profile.kernel_sample_count == 0:
        raise BenchError("perf took no kernel samples: set kernel.perf_event_paranoid to 1")
    if profile.truncated_sample_count > _MAX_TRUNCATED_SHARE * profile.sample_count:
        raise BenchError(f"perf could not unwind {profile.truncated_sample_count} stacks past libc")
    return profile
