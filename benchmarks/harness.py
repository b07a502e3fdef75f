"""What every benchmark shares."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple


class Measurement(NamedTuple):
    work: str
    ours: str
    peer: str
    figure: str
    target: str
    met: bool | None


def measure_best_time(function: Callable[[], object], repeat: int = 3) -> float:
    times = []
    for _ in range(repeat):
        start_time = perf_counter()
        function()
        times.append(perf_counter() - start_time)
    return min(times)


def format_duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def compare_speed(
    work: str, ours_seconds: float, peer_name: str, peer_seconds: float, target_ratio: float
) -> Measurement:
    ratio = peer_seconds / ours_seconds
    peer = f"{peer_name} {format_duration(peer_seconds)}"
    return Measurement(
        work,
        format_duration(ours_seconds),
        peer,
        f"{ratio:.1f}×",
        f"{target_ratio:g}×",
        ratio >= target_ratio,
    )


def compare_with_limit(work: str, seconds: float, target_seconds: float) -> Measurement:
    return Measurement(
        work,
        format_duration(seconds),
        "",
        "",
        format_duration(target_seconds),
        seconds <= target_seconds,
    )


def make_skipped(work: str, reason: str) -> Measurement:
    return Measurement(work, "skipped", reason, "", "", None)
