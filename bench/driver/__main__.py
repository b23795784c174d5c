"""Builds, measures or merges, prints, and publishes."""

import argparse
import signal
import sys
from collections.abc import Sequence

from . import BenchError, catalog, console, options, report, schedule, subjects
from .conditions import CONDITIONS
from .results import Results, describe_setting
from .workload import Workload


def _measure(chosen: argparse.Namespace, workloads: Sequence[Workload]) -> Results | None:
    if not chosen.no_build:
        subjects.build(chosen.build)
    available = subjects.Subjects(
        chosen.build, chosen.libuv, chosen.clients, chosen.baseline, chosen.node
    )
    conditions = [condition for condition in CONDITIONS if condition.name in chosen.conditions]
    contests = schedule.plan(workloads, conditions, chosen.interfaces, available)
    if chosen.build_only:
        return None
    results = Results(describe_setting())
    try:
        schedule.Runner(results, available, chosen.rounds, chosen.seconds).run_all(contests)
    except KeyboardInterrupt:
        print(console.render(results, workloads))
        raise
    finally:
        results.save(chosen.save or chosen.build / "results.json")
    return results


def _merge(chosen: argparse.Namespace) -> Results:
    results = Results({})
    for path in chosen.merge:
        results.merge(Results.load(path))
    if chosen.save:
        results.save(chosen.save)
    return results


def main() -> int:
    chosen = options.parse()
    workloads = catalog.select(chosen.patterns, chosen.skip)
    if chosen.list:
        print("\n".join(f"{workload.name:26}{workload.title}" for workload in workloads))
        return 0
    results = _merge(chosen) if chosen.merge else _measure(chosen, workloads)
    if results is None:
        return 0
    print(console.render(results, workloads))
    if chosen.report:
        report.write(results, workloads)
    return int(any(sample.error is not None for sample in results.samples))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (BenchError, OSError) as failure:
        sys.exit(f"scripts/bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
