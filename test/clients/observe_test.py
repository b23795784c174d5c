"""gyre-run --trace and --watchdog, on a Node.js program that knows nothing of them."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from clients import PATIENCE_SECONDS, SOURCES, ClientTest

LIMIT_MS = 50
PHASES = {"timers", "pending", "idle", "prepare", "wait", "poll", "check", "close"}


@dataclass(frozen=True)
class Span:
    track: int
    category: str
    name: str
    began: int  # Nanoseconds.
    ended: int

    def holds(self, other: "Span") -> bool:
        return self.track == other.track and self.began <= other.began <= other.ended <= self.ended


class Trace:
    def __init__(self, file: Path) -> None:
        events = json.loads(file.read_text())
        self.processes = {event["pid"] for event in events}
        self.marks = [event["name"] for event in events if event["ph"] == "i"]
        self.tracks = {e["tid"]: e["args"]["name"] for e in events if e["ph"] == "M"}
        self.spans = [
            Span(e["tid"], e["cat"], e["name"], began, began + round(e["dur"] * 1000))
            for e in events
            if e["ph"] == "X"
            for began in [round(e["ts"] * 1000)]
        ]

    def find(self, category: str, pattern: str = "") -> list[Span]:
        return [s for s in self.spans if s.category == category and re.search(pattern, s.name)]

    def phases_around(self, span: Span) -> list[str]:
        return [phase.name for phase in self.find("phase") if phase.holds(span)]


class ObserveTest(ClientTest):
    def assert_nested(self, trace: Trace) -> None:
        """A viewer needs two spans of a track to be apart, or one inside the other."""
        for track in trace.tracks:
            spans = [span for span in trace.spans if span.track == track]
            open_spans: list[Span] = []
            for span in sorted(spans, key=lambda span: (span.began, -span.ended)):
                while open_spans and open_spans[-1].ended <= span.began:
                    open_spans.pop()
                self.assertTrue(not open_spans or open_spans[-1].holds(span), (open_spans, span))
                open_spans.append(span)

    def assert_runs_in(self, trace: Trace, function: str, phase: str) -> None:
        calls = trace.find("callback", function)
        self.assertTrue(calls, f"{function} is not in {({s.name for s in trace.spans})}")
        for call in calls:
            self.assertEqual(trace.phases_around(call), [phase], call)

    def assert_shows_the_program(self, trace: Trace) -> None:
        self.assertEqual(trace.marks, ["trace started"])
        phases = {span.name for span in trace.find("phase")}
        self.assertLessEqual({"timers", "wait", "poll", "check", "close"}, phases)
        self.assertLessEqual(phases, PHASES)
        self.assert_runs_in(trace, "node::Environment::RunTimers", "timers")
        self.assert_runs_in(trace, "node::Environment::CheckImmediate", "check")
        blocked = max(span.ended - span.began for span in trace.find("callback", "RunTimers"))
        self.assertGreaterEqual(blocked, LIMIT_MS * 10**6)

        jobs = trace.find("job")
        for job in jobs:
            self.assertRegex(trace.tracks[job.track], r"^(worker [1-4]|overflow worker)$")
        self.assertTrue(trace.find("job", "stat"), jobs)
        self.assertGreaterEqual(len({job.name for job in jobs}), 2)
        self.assert_nested(trace)

    def test_trace_and_watchdog(self) -> None:
        file, reports = self.home / "my trace.json", self.home / "reports"
        file.write_text("left from an earlier run")
        options = ("--trace", file.name, "--watchdog", str(LIMIT_MS))
        program = ("-r", SOURCES / "node/record_maps.js", SOURCES / "node/observed.js", reports)
        with reports.open("w") as errors:
            node = self.start(*options, "node", *program, stdout=subprocess.PIPE, stderr=errors)
        output, _ = node.communicate(timeout=PATIENCE_SECONDS)
        self.assertEqual(node.returncode, 0, reports.read_text())
        for maps in self.take_recorded_maps():
            self.assert_on_gyre(maps)

        self.assertRegex(
            reports.read_text(),
            r"gyre: node::Environment::RunTimers\S* has blocked the loop for \d+ ms, in the timers",
        )
        trace = Trace(file)
        self.assertEqual(trace.processes, {node.pid})
        self.assert_shows_the_program(trace)

        childs_file = file.with_name(f"{file.name}.{int(output)}")
        self.assertEqual(set(self.home.glob("my trace*")), {file, childs_file})
        childs_trace = Trace(childs_file)
        self.assertEqual(childs_trace.processes, {int(output)})
        self.assert_runs_in(childs_trace, "node::Environment::CheckImmediate", "check")
        self.assert_nested(childs_trace)
