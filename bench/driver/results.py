"""The samples of one or more runs of the driver, and their file format."""

import datetime
import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from . import ROOT, BenchError


@dataclass
class Sample:
    """One run. If it failed, or the machine could not hold it, it has the reason and no numbers."""

    workload: str
    condition: str
    interface: str
    numbers: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    too_large: str | None = None
    date: str = field(default_factory=lambda: datetime.date.today().isoformat())

    def value(self, measure: str) -> float | None:
        if not self.numbers:
            return None
        if measure == "rate":
            return self.numbers["operations"] / self.numbers["seconds"]
        if measure == "wall":
            return self.numbers["seconds"] / self.numbers["operations"]
        if measure == "cpu":
            return self.numbers["cpu_seconds"] / self.numbers["operations"]
        return self.numbers.get(measure)


@dataclass
class Results:
    setting: dict[str, str]  # The machine and the versions, which merged results must share.
    samples: list[Sample] = field(default_factory=list)

    def of(self, workload: str, condition: str, interface: str) -> list[Sample]:
        key = (workload, condition, interface)
        return [s for s in self.samples if (s.workload, s.condition, s.interface) == key]

    def values(self, workload: str, condition: str, interface: str, measure: str) -> list[float]:
        values = (sample.value(measure) for sample in self.of(workload, condition, interface))
        return [value for value in values if value is not None]

    def median(self, workload: str, condition: str, interface: str, measure: str) -> float | None:
        values = self.values(workload, condition, interface, measure)
        return median(values) if values else None

    def too_large(self) -> list[str]:
        """The workloads that the machine could not hold, each with the reason."""
        return sorted({f"{s.workload} {s.too_large}" for s in self.samples if s.too_large})

    def merge(self, other: "Results") -> None:
        for name, value in other.setting.items():
            if self.setting.setdefault(name, value) != value:
                raise BenchError(f"cannot merge results of {self.setting[name]} and of {value}")
        self.samples += other.samples

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            data = json.loads(path.read_text())
            return Results(dict(data["setting"]), [Sample(**each) for each in data["samples"]])
        except (ValueError, KeyError, TypeError) as error:
            raise BenchError(f"{path} does not hold benchmark results: {error}") from None


def describe_setting() -> dict[str, str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kernel = ".".join(platform.release().split(".")[:2])
    header = (ROOT / "include/gyre.h").read_text()
    return {
        "machine": f"{model[1] if model else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} CPUs, {memory:.0f} GiB",
        "system": f"{platform.system()} {kernel}, {' '.join(platform.libc_ver())}",
        "gyre": "Gyre " + ".".join(re.findall(r"#define GYRE_VERSION_\w+ (\d+)", header)),
    }
