"""Which of a worker's partitions stand back while it works through a backlog."""

from collections.abc import Mapping
from math import inf

from pipeline.drivers.stream.partition import STUCK, Partition

IN_STEP = 5  # seconds of the broker's time by which one partition of raw logs may be ahead of another
LATE = 20  # seconds for which input may wait before it counts as a backlog


def note_of(behind_since: float | None) -> str:
    """What a worker publishes with a raw partition's offset, so that the others keep in step with it."""
    return str(round(1000 * behind_since)) if behind_since else ""


class OtherWorkers:
    """How far they are through their raw logs. A note that stays the same is a dead or stuck one's."""

    def __init__(self) -> None:
        self._first_read: dict[str, float] = {}

    def read(self, notes: list[str], now: float) -> None:
        self._first_read = {note: self._first_read.get(note, now) for note in notes if note.isdecimal()}

    def slowest(self, now: float) -> float:
        return min((int(note) / 1000 for note, read in self._first_read.items() if now < read + STUCK), default=inf)


def out_of_turn(behind: Mapping[Partition, float], elsewhere: float, now: float) -> set[Partition]:
    """`behind` has each partition with unread input, and when Kafka got the record that it is at.

    Raw logs are read in step, or an attempt's sides would wait long for each other, and a storm be seen in part. What
    is live never waits for another worker, whose slowest partition is at `elsewhere`. All raw logs wait while a later
    step is behind, which has one partition against their many.
    """
    raw = {one: since for one, since in behind.items() if one.step == "assemble"}
    if any(one not in raw and now - since > LATE for one, since in behind.items()):
        return set(raw)
    slowest = min(raw.values(), default=0)
    return {one for one, since in raw.items() if since > slowest + IN_STEP or elsewhere + IN_STEP < since < now - LATE}
