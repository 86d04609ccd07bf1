"""Which of a worker's partitions stand back while it works through a backlog."""

from collections.abc import Mapping

from pipeline.drivers.stream.partition import Partition

IN_STEP = 5  # seconds of the broker's time by which one partition of raw logs may be ahead of another
LATE = 20  # seconds for which a later step's input may wait


def out_of_turn(behind: Mapping[Partition, float], now: float) -> set[Partition]:
    """`behind` has each partition with a backlog, and when Kafka got the record that it is at.

    Raw logs are read in step, or an attempt's sides would wait long for each other. They all wait while a later step
    is behind, which has one partition against their many.
    """
    raw = {one: since for one, since in behind.items() if one.step == "assemble"}
    if any(one not in raw and now - since > LATE for one, since in behind.items()):
        return set(raw)
    slowest = min(raw.values(), default=0)
    return {one for one, since in raw.items() if since > slowest + IN_STEP}
