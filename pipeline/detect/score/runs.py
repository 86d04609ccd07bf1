"""Cuts failures into the stretches of time that a fault could cover."""

from collections.abc import Iterator

from pipeline.detect.observe.failures import Failure

Row = tuple[Failure, float, int, int]  # with what it costs now, and the successes before it and until it


def runs(failures: list[Failure], gap: float) -> Iterator[list[Failure]]:
    """The failures, which are in order of time, cut wherever none follows for longer than `gap`."""
    start = 0
    for end in range(1, len(failures) + 1):
        if end == len(failures) or failures[end].time - failures[end - 1].time > gap:
            yield failures[start:end]
            start = end


def best_stretch(rows: list[Row], per_failure: float, per_success: float) -> list[Failure]:
    """The stretch that saves most, where it pays so much for each failure and each success in it."""
    best, found = 0.0, slice(0)
    total, start, opening = 0.0, 0, float("-inf")
    for index, (_, price, before, until) in enumerate(rows):
        if (here := per_success * before - total) > opening:
            start, opening = index, here
        total += price - per_failure
        if (value := opening + total - per_success * until) > best:
            best, found = value, slice(start, index + 1)
    return [row[0] for row in rows[found]]
