"""Results as a table for the terminal: a line for each workload, condition and interface."""

from collections.abc import Sequence

from . import units
from .conditions import CONDITIONS
from .results import Results
from .subjects import INTERFACES, SHARED, STATIC
from .verdict import Verdict
from .workload import Goal, Workload

_HEADINGS = [
    *("workload", "condition", "library", "result", "spread", "CPU/op", "p50", "p99"),
    *("growth", "ratio", "CPU ratio", "p99 ratio", "in loop", "in Gyre", "target", ""),
]
_LEFT_ALIGNED = 3
_NAMES = {SHARED: "Gyre", STATIC: "Gyre static"}


def _cells(verdict: Verdict) -> list[str]:
    judged = verdict.interface in _NAMES
    spread = verdict.spread if verdict.workload.goal in (Goal.RATE, Goal.WALL_TIME) else None
    return [
        _NAMES.get(verdict.interface, verdict.interface),
        verdict.figure,
        "" if spread is None else f"{spread:.0%}",
        *(units.duration(verdict.median(measure)) for measure in ("cpu", "p50", "p99")),
        units.times(verdict.growth),
        *(units.times(verdict.get_ratio(measure)) for measure in (verdict.measure, "cpu", "p99")),
        *(units.format_share(verdict.median(share)) for share in ("loop_share", "library_share")),
        verdict.target_text if judged else "",
        {True: "met", False: "MISSED", None: ""}[verdict.met] if judged else "",
    ]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  ".join(
            cell.ljust(width) if index < _LEFT_ALIGNED else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths))
        ).rstrip()
        for row in rows
    ]


def render(results: Results, workloads: Sequence[Workload]) -> str:
    rows = [_HEADINGS]
    judged = []
    for workload in workloads:
        for condition in CONDITIONS:
            labels = [workload.name, condition.name]
            for interface in INTERFACES:
                verdict = Verdict(results, workload, condition, interface)
                if verdict.ran:
                    rows.append(labels + _cells(verdict))
                    labels = ["", ""]
                    if interface in _NAMES and verdict.met is not None:
                        judged.append(verdict.met)
    failures = [
        f"FAILED {sample.workload}, {sample.condition}, {sample.interface}: {sample.error}"
        for sample in results.samples
        if sample.error is not None
    ]
    too_large = [f"Too large for this machine: {reason}" for reason in results.too_large()]
    summary = f"{sum(judged)} of {len(judged)} targets met."
    setting = "; ".join(results.setting.values())
    return "\n".join([setting, "", *_aligned(rows), "", summary, *too_large, *failures])
