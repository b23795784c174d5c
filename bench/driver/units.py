"""Numbers as people read them: three significant digits and a unit. None is an empty cell."""

from collections.abc import Sequence


def _scaled(value: float | None, units: Sequence[tuple[float, str]]) -> str:
    if value is None:
        return ""
    rounded = float(f"{value:.3g}")
    scale, unit = next((each for each in units if abs(rounded) >= each[0]), units[-1])
    return f"{rounded / scale:g}{unit}"


def rate(per_second: float | None) -> str:
    return _scaled(per_second, [(1e6, " M/s"), (1e3, " k/s"), (1, "/s")])


def duration(seconds: float | None) -> str:
    return _scaled(seconds, [(1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")])


def size(octets: float | None) -> str:
    return _scaled(octets, [(1, " B")])


def count(number: float | None) -> str:
    return _scaled(number, [(1, "")])


def format_share(fraction: float | None) -> str:
    return "" if fraction is None else f"{fraction:.1%}"


def times(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"{ratio:.{2 if ratio < 9.995 else 1 if ratio < 99.95 else 0}f}×"
