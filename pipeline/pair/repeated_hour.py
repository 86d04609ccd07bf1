"""Settles times in the hour that repeats when daylight saving ends.

A log that does not step back in that hour is read as early as it can be. So a doubtful time is either right or
an hour early, and any other log of the attempt that gives the later time decides.
"""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from schemas.halves import TIMED_FACTS, Half

_SAME_EVENT = 60  # seconds between two logs' lines about one event


def later_reading(half: Half) -> Half | None:
    """The half as it would be had it begun in the second of the two hours, if it can have."""
    hour = half.doubtful_hour
    return _in_second_hour(half, half.started) if hour and hour[0] <= half.started < hour[1] else None


def settled(half: Half, witnesses: list[tuple[Half, float]]) -> Half:
    """The half with the times that its attempt's other halves show. Each comes with how far its clock is ahead."""
    if not half.doubtful_hour:
        return half
    begin, end = half.doubtful_hour
    accounts = [[time - ahead for time in _times(other)] for other, ahead in witnesses]
    for time in sorted(_times(half)):
        if begin <= time < end and any(_near(told, time + end - begin) and not _near(told, time) for told in accounts):
            return _in_second_hour(half, time)
    # No other log tells of the fault, but most attempts end soon after theirs.
    for time in sorted(fault.time for fault in half.faults):
        ends_soon = begin <= time < end and 0 <= half.last - (time + end - begin) < end - begin
        if ends_soon and not any(_near(told, time) for told in accounts):
            return _in_second_hour(half, time)
    return half


def _times(half: Half) -> set[float]:
    return {half.started, half.last, *(time for time, _ in half.lines)}


def _near(times: list[float], time: float) -> bool:
    return any(abs(other - time) <= _SAME_EVENT for other in times)


def _in_second_hour(half: Half, since: float) -> Half:
    assert half.doubtful_hour
    begin, end = half.doubtful_hour

    return replace(
        _with_times(half, lambda time: time + end - begin if since <= time < end else time), doubtful_hour=None
    )


def moved(half: Half, seconds: float) -> Half:
    """The half with all its times later by so much."""
    return _with_times(half, lambda time: time + seconds)


def _with_times(half: Half, move: Callable[[float], float]) -> Half:
    facts: Any = dict(half.facts)
    return replace(
        half,
        started=move(half.started),
        last=max(map(move, _times(half))),
        disconnected_since=half.disconnected_since and move(half.disconnected_since),
        faults=tuple(replace(fault, time=move(fault.time)) for fault in half.faults),
        lines=tuple((move(time), text) for time, text in half.lines),
        facts=facts | {name: move(facts[name]) for name in TIMED_FACTS if name in facts},
    )
