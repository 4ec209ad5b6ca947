"""Time one operation beside one peer, after checking that their outputs agree."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

SIZES = ("small", "large")
# Each side is repeated for about this long, and its shortest time counts.
MIN_TOTAL_SECONDS = 0.5


@dataclass(frozen=True)
class Case:
    """Two implementations of one operation, bound to the same input.

    A module of cases exports `CASES`, which maps each operation's name to a function from a
    size in `SIZES` to a list of cases, one per peer.
    """

    peer_name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    check: Callable[[Any, Any], None]  # raises unless our output and the peer's agree


def time_case(case: Case) -> tuple[float, float]:
    """Return the peer's seconds and ours. The calls that are checked also warm both sides up."""
    case.check(case.ours(), case.peer())
    return _measure_min_time(case.peer), _measure_min_time(case.ours)


def _measure_min_time(operation: Callable[[], Any]) -> float:
    durations: list[float] = []
    while sum(durations) < MIN_TOTAL_SECONDS:
        start = perf_counter()
        operation()
        durations.append(perf_counter() - start)
    return min(durations)
