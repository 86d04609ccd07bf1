"""Cuts failures into the stretches of time that a fault could cover."""

from collections.abc import Iterator

from pipeline.detect.observe.failures import Failure


def runs(failures: list[Failure], gap: float) -> Iterator[list[Failure]]:
    """The failures, which are in order of time, cut wherever none follows for longer than `gap`."""
    start = 0
    for end in range(1, len(failures) + 1):
        if end == len(failures) or failures[end].time - failures[end - 1].time > gap:
            yield failures[start:end]
            start = end


def best_stretch(gains: list[float], before: list[int], until: list[int], price: float) -> slice:
    """The stretch with the most gain, less `price` for each of the `until[last] - before[first]` successes in it."""
    best, found = 0.0, slice(0)
    total, start, opening = 0.0, 0, float("-inf")
    for index, gain in enumerate(gains):
        if (here := price * before[index] - total) > opening:
            start, opening = index, here
        total += gain
        if (value := opening + total - price * until[index]) > best:
            best, found = value, slice(start, index + 1)
    return found
